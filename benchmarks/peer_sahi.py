"""This script times SAHI with YOLO26n, for `counting.py --sahi`.

It runs in an environment of its own:

    python -m venv peer
    peer/bin/pip install sahi ultralytics onnx onnxslim onnxruntime openvino

It tries each runtime and slice size on the first photo, and keeps the fastest. The
photo is reduced to 7.5 million pixels in the JPEG decoder where it can be, or else by
OpenCV, as ours is. SAHI's extra whole-frame pass is off. The weights are untrained, so
SAHI has no boxes to merge, which favours it.
"""

import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path


def counter(runtime: str, slice_px: int) -> Callable[[Path], int]:
    """Return a function that counts a photo with SAHI."""
    import cv2
    import numpy as np
    from PIL import Image
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction
    from ultralytics import YOLO

    weights = f"{slice_px}.pt"
    YOLO("yolo26n.yaml").save(weights)
    exported = YOLO(weights).export(format=runtime, imgsz=slice_px)
    model = AutoDetectionModel.from_pretrained(
        "ultralytics",
        model_path=str(exported),
        image_size=slice_px,
        device="cpu",
        task="detect",
    )

    def count(path: Path) -> int:
        image = Image.open(path)
        scale = min(1, math.sqrt(7.53e6 / (image.width * image.height)))
        size = (round(image.width * scale), round(image.height * scale))
        image.draft("RGB", size)
        if image.size != size:
            image = cv2.resize(np.asarray(image), size)
        found = get_sliced_prediction(
            image, model, slice_px, slice_px, perform_standard_pred=False, verbose=0
        )
        return len(found.object_prediction_list)

    return count


def median_seconds(count: Callable[[Path], int], path: Path, runs: int) -> float:
    """Return the median time of several runs, after one run to warm up."""
    seconds = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        count(path)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


if __name__ == "__main__":
    paths = [Path(name).absolute() for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        os.chdir(folder)
        # These settings keep both libraries from sending usage reports.
        os.environ |= {
            "YOLO_OFFLINE": "true",
            "YOLO_AUTOINSTALL": "false",
            "YOLO_VERBOSE": "false",
            "YOLO_CONFIG_DIR": folder,
        }
        sys.modules["openvino_telemetry"] = None
        tried = {
            f"{runtime}, {px} px": counter(runtime, px)
            for runtime, px in product(("onnx", "openvino"), (640, 1280))
        }
        best = min(tried, key=lambda name: median_seconds(tried[name], paths[0], 2))
        times = [median_seconds(tried[best], path, 5) for path in paths]
    print(json.dumps({"setup": best, "seconds": times}))
