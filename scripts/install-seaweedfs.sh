#!/usr/bin/env bash
# Puts conda-forge's SeaweedFS, the S3 server of the tests, into a temporary folder unless it is installed,
# and prints the folder whose bin/ holds it.
set -euo pipefail

prefix="${TMPDIR:-/tmp}/forgetd-test-seaweedfs-$(id -u)"
mkdir -p -m 755 "$prefix"
[ -O "$prefix" ] || { echo "$prefix belongs to another user; set TMPDIR." >&2; exit 1; }

if ! "$prefix/bin/weed" version >/dev/null 2>&1; then
  if ! weed=$(command -v weed); then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || exit 3
    rm -rf "$prefix/conda"
    "$conda" create --quiet --yes --prefix "$prefix/conda" --override-channels --channel conda-forge seaweedfs >&2
    weed="$prefix/conda/bin/weed"
  fi
  mkdir -p "$prefix/bin"
  ln -sf "$weed" "$prefix/bin/weed"
fi
echo "$prefix"
