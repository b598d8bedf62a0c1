#!/bin/sh
# Takes MicroPython 1.29 and Mosquitto from PATH, or else installs them into .programs.
set -eu
PATH="$PWD/.programs/bin:$PWD/.programs/sbin:$PATH:/usr/sbin"
missing=""
micropython -c 'import sys; sys.exit(sys.implementation.version[:2] != (1, 29))' 2>/dev/null ||
    missing="micropython=1.29"
command -v mosquitto >/dev/null && command -v mosquitto_passwd >/dev/null ||
    missing="$missing mosquitto"
[ -n "$missing" ] || exit 0
[ -d .programs/conda-meta ] && verb=install || verb=create
for installer in micromamba mamba conda; do
    # shellcheck disable=SC2086
    if command -v $installer >/dev/null &&
        $installer $verb -q -y -p "$PWD/.programs" --override-channels -c conda-forge $missing; then
        exit 0
    fi
done
echo "Put MicroPython 1.29 (unix port) and Mosquitto on PATH, or install micromamba, which fetches both." >&2
exit 1
