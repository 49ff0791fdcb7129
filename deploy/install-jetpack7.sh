#!/usr/bin/env bash
# Installs or updates the rig on a Jetson with JetPack 7.
set -euo pipefail

if ! grep -qs '^# R3[89] ' /etc/nv_tegra_release; then
    echo "This is not JetPack 7, by /etc/nv_tegra_release; use another installer in deploy/." >&2
    exit 1
fi
exec "$(dirname "$0")/install-common.sh" jetpack7 rig,jetson,hub python3-libnvinfer nvidia-l4t-gstreamer
