#!/usr/bin/env bash
# Installs or updates the rig on a Jetson with JetPack 6.1 or a later 6, which have TensorRT 10.3.
set -euo pipefail

if ! grep -qs '^# R36 (release), REVISION: [4-9]' /etc/nv_tegra_release; then
    echo "This is not JetPack 6.1 or a later 6, by /etc/nv_tegra_release; upgrade, or use another installer." >&2
    exit 1
fi
# TensorRT does not load without the two DLA libraries, even on a board with no DLA, and apt does not bring them.
exec "$(dirname "$0")/install-common.sh" jetpack6 rig,jetson,hub \
    python3-libnvinfer nvidia-l4t-dla-compiler libcudla-12-6 nvidia-l4t-gstreamer
