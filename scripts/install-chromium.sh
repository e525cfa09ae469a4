#!/usr/bin/env bash
# Prints the path of a Chromium for the console's tests: this machine's, or Debian's when run as root.
# Otherwise Playwright downloads its own, and nothing is printed.
set -euo pipefail

find_it() { command -v chromium || command -v chromium-browser || command -v google-chrome; }

find_it && exit
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  { apt-get -qq update && apt-get -qq install --yes --no-install-recommends chromium fonts-dejavu-core; } >&2 \
    && find_it && exit
fi
"${PYTHON:-python3}" -m playwright install --only-shell chromium >&2
