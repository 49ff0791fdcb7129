"""Sounds that tell a saved frame from a retake without looking."""

import io
import shutil
import subprocess
import sys
import wave
from threading import Thread

import numpy as np

RATE_HZ = 22050
TUNES = {
    "saved": [(880, 0.09), (1320, 0.16)],
    "retake": [(330, 0.2), (0, 0.06), (330, 0.2), (0, 0.06), (262, 0.3)],
    "problem": [(988, 0.18), (494, 0.18)] * 3,
    "plot": [(660, 0.08)],
}
"""Hertz and seconds."""


def as_wav(tune: str) -> bytes:
    notes = [
        np.sin(2 * np.pi * hertz * np.arange(RATE_HZ * seconds) / RATE_HZ)
        for hertz, seconds in TUNES[tune]
    ]
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes((np.concatenate(notes) * 28000).astype("<i2").tobytes())
    return buffer.getvalue()


def play(tune: str) -> None:
    """Through ALSA, without waiting; or else the terminal's bell."""
    if player := shutil.which("aplay"):
        Thread(
            target=lambda: subprocess.run(
                [player, "-q"], input=as_wav(tune), capture_output=True
            ),
            daemon=True,
        ).start()
    elif sys.stderr.isatty():
        print(
            "\a" * (1 if tune in ("saved", "plot") else 3),
            end="",
            file=sys.stderr,
            flush=True,
        )
