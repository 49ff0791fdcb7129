"""These sounds tell a saved frame from a retake, without a look at the screen."""

import io
import shutil
import subprocess
import sys
import wave
from threading import Thread

import numpy as np

RATE_HZ = 22050
AMPLITUDE = 28000
TUNES = {
    "saved": [(880, 0.09), (1320, 0.16)],
    "retake": [(330, 0.2), (0, 0.06), (330, 0.2), (0, 0.06), (262, 0.3)],
    "problem": [(988, 0.18), (494, 0.18)] * 3,
    "plot": [(660, 0.08)],
}
"""Each note is a pitch in hertz and a length in seconds. A pitch of 0 is a rest."""


def as_wav(tune: str) -> bytes:
    """Return the tune as a 16-bit mono WAV file."""
    notes = [
        np.sin(2 * np.pi * hertz * np.arange(RATE_HZ * seconds) / RATE_HZ)
        for hertz, seconds in TUNES[tune]
    ]
    samples = (np.concatenate(notes) * AMPLITUDE).astype("<i2")
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(RATE_HZ)
        file.writeframes(samples.tobytes())
    return buffer.getvalue()


def play(tune: str) -> None:
    """Play the tune in the background with ALSA, or else ring the terminal's bell."""
    player = shutil.which("aplay")
    if player:
        Thread(target=_play_with, args=(player, tune), daemon=True).start()
    elif sys.stderr.isatty():
        bells = "\a" if tune in ("saved", "plot") else "\a\a\a"
        print(bells, end="", file=sys.stderr, flush=True)


def _play_with(player: str, tune: str) -> None:
    subprocess.run([player, "-q"], input=as_wav(tune), capture_output=True)
