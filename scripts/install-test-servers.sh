#!/usr/bin/env bash
# Puts Postgres and Redis into a temporary folder, unless they are installed, and prints the folder whose
# bin/ holds them. It needs no root and changes nothing else on the machine.
set -euo pipefail

programs=(initdb postgres pg_dump pg_restore createdb redis-server)
prefix="${TMPDIR:-/tmp}/forgetd-test-servers-$(id -u)"
mkdir -p -m 755 "$prefix"
[ -O "$prefix" ] || { echo "$prefix belongs to another user; set TMPDIR." >&2; exit 1; }

works() {
  for program in "${programs[@]}"; do
    "$prefix/bin/$program" --version >/dev/null 2>&1 || return 1
  done
}

# A wrapper rather than a link, because Postgres finds its data files from its own path.
expose() { # PROGRAM [LIBRARY_PATH]
  mkdir -p "$prefix/bin"
  printf '#!/bin/sh\n%sexec "%s" "$@"\n' "${2:+LD_LIBRARY_PATH=\"$2\" }" "$1" >"$prefix/bin/$(basename "$1")"
  chmod 755 "$prefix/bin/$(basename "$1")"
}

from_this_machine() {
  local PATH="$PATH" folder program
  for folder in /usr/lib/postgresql/*/bin; do PATH="$folder:$PATH"; done
  for program in "${programs[@]}"; do
    command -v "$program" >/dev/null || return 1
    expose "$(command -v "$program")"
  done
}

from_conda_forge() {
  local conda program
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  rm -rf "$prefix/conda"
  "$conda" create --quiet --yes --prefix "$prefix/conda" --override-channels --channel conda-forge \
    postgresql redis-server || return 1
  for program in "${programs[@]}"; do expose "$prefix/conda/bin/$program"; done
}

from_debian() {
  command -v apt-get >/dev/null || return 1
  local apt="$prefix/apt" root="$prefix/debian" server package libraries
  rm -rf "$apt" "$root"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial"
  local private=(-qq -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o Debug::NoLocking=1)
  apt-get "${private[@]}" update || return 1
  server=$(apt-cache "${private[@]:1}" depends postgresql | grep -Eom1 'postgresql-[0-9]+') || return 1
  apt-get "${private[@]}" install --download-only --reinstall --no-install-recommends --yes \
    "$server" "${server/-/-client-}" redis-server redis-tools || return 1
  for package in "$apt"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  libraries=$(printf '%s:' "$root"/usr/lib/*-linux-gnu* "$root"/lib/*-linux-gnu*)
  for package in "$root"/usr/lib/postgresql/*/bin/{initdb,postgres,pg_dump,pg_restore,createdb} "$root/usr/bin/redis-server"; do
    expose "$package" "${libraries%:}"
  done
}

umask 022 # As root, the tests run Postgres as `nobody`.
for source in true from_this_machine from_conda_forge from_debian; do
  if "$source" >&2 && works; then
    echo "$prefix"
    exit
  fi
done
echo "Could not get Postgres and Redis. Install them, or install micromamba, and run this again." >&2
exit 1
