#!/bin/sh
# The panel's test needs Chromium: the one on PATH, Debian's if we may install it, or Playwright's.
for name in chromium chromium-browser google-chrome; do
    command -v $name >/dev/null && exit 0
done
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium >/dev/null
else
    .venv/bin/playwright install chromium
fi || { echo "Install Chromium, and put it on PATH." >&2; exit 1; }
