#!/bin/sh
# Drives the simulated board from real Home Assistant Core, which it installs into .venv-ha.
# core.py uses Home Assistant's internal interfaces, so the version is pinned.
set -eu
cd "$(dirname "$0")/../.."
packages="homeassistant==2026.12.2 paho-mqtt==2.1.0 aiohasupervisor==0.11.0"

if ! unshare -rn ip link set lo up; then
    echo "This test needs Linux with unshare, ip and user namespaces, to stay on loopback." >&2
    exit 1
fi
for installer in micromamba mamba conda; do
    if [ ! -x .venv-ha/bin/python ] && command -v $installer >/dev/null; then
        $installer create -q -y -p "$PWD/.venv-ha" --override-channels -c conda-forge python=3.14 pip
    fi
done
if [ ! -x .venv-ha/bin/python ]; then
    echo "Install micromamba, or run python3.14 -m venv .venv-ha (3.14.2 or newer)." >&2
    exit 1
fi
if [ "$(cat .venv-ha/ready 2>/dev/null)" != "$packages" ]; then
    # shellcheck disable=SC2086
    .venv-ha/bin/python -m pip install -q $packages
    echo "$packages" >.venv-ha/ready
fi
# The simulator fetches umqtt.simple once, which it cannot do from inside the namespace.
.venv/bin/python -c 'from actonce_host import resources; resources.umqtt_folder()'
exec unshare -rn sh -c 'ip link set lo up && exec "$@"' - \
    .venv/bin/pytest host_tests/home_assistant/check.py "$@"
