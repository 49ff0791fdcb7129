#!/usr/bin/env bash
# Installs or updates the rig on 64-bit Raspberry Pi OS.
set -euo pipefail

if [ ! -e /etc/rpi-issue ] || [ "$(dpkg --print-architecture)" != arm64 ]; then
    echo "This is not 64-bit Raspberry Pi OS; use another installer in deploy/." >&2
    exit 1
fi
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
exec "$(dirname "$0")/install-common.sh" "raspberrypi-$release" rig,hub python3-picamera2 python3-lgpio
