#!/usr/bin/env bash
# What the installers share: install-common.sh PINS EXTRAS [APT_PACKAGE...]
# Running it again updates the program, and keeps the survey and its settings.
set -euo pipefail
umask 022

deploy=$(cd "$(dirname "$0")" && pwd)
pins=$deploy/pins/${1:?run the installer for your board instead}.txt
extras=$2
shift 2
venv=/opt/wildflower-survey
home=/var/lib/survey
default_button_pin=15

fail() {
    echo "$1" >&2
    exit 1
}

install_packages() {
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        alsa-utils gphoto2 gpsd gpsd-clients python3-venv sudo v4l-utils \
        python3-gi gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-base gstreamer1.0-plugins-good "$@"
    ldconfig # Not all of NVIDIA's packages run it.
}

add_user() {
    id survey >/dev/null 2>&1 || useradd --system --user-group --home-dir "$home" --shell /usr/sbin/nologin survey
    install -d -o survey -g survey "$home"
    for group in audio dialout gpio plugdev render video; do
        groupadd --system --force "$group"
        usermod --append --groups "$group" survey
    done
    install -m 644 "$deploy/99-survey.rules" /etc/udev/rules.d/
    udevadm control --reload-rules
    udevadm trigger --subsystem-match=gpio --subsystem-match=usb
}

install_program() {
    # TensorRT, picamera2 and GStreamer's bindings are the system's own: pip's do not work on these boards.
    /usr/bin/python3 -m venv --system-site-packages "$venv"
    "$venv/bin/pip" install --upgrade pip
    # Built from a copy, so that root leaves no files in the checkout.
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    cp -r "$deploy"/../{pyproject.toml,README.md,device,trainer,export} "$copy"
    "$venv/bin/pip" install --constraint "$pins" "${copy}[$extras]"
    install -m 755 "$deploy/survey.sh" /usr/local/bin/survey
}

# Without a terminal, capture keeps running only if it has a trigger.
ensure_trigger() {
    settings=$(/usr/local/bin/survey rig show)
    if ! grep -Eq '"(button_pin|interval_s|mavlink)": ([1-9]|0\.|"[^"])' <<<"$settings"; then
        /usr/local/bin/survey rig set button_pin "$default_button_pin"
        echo "The trigger is a button on header pin $default_button_pin; docs/rigs.md shows the wiring."
    fi
}

start_services() {
    install -m 644 "$deploy/survey-capture.service" "$deploy/survey-sync.service" /etc/systemd/system/
    systemctl daemon-reload
    systemctl enable --now gpsd.socket
    systemctl enable survey-capture.service survey-sync.service
    systemctl restart survey-capture.service survey-sync.service
}

[ "$(id -u)" = 0 ] || fail "Run the installer with sudo."
[ -e "$pins" ] || fail "This release is not supported: there is no $pins."
install_packages "$@"
add_user
install_program
cd "$home"
ensure_trigger
start_services
echo "Installed. To follow it: journalctl --follow --unit survey-capture"
