"""Times a JPEG, file to counts, for us, the paper's recipe and SAHI in one run.

    python benchmarks/counting.py [--backend cpu] [--device cpu] [--paper-runs 1] [--sahi peer/bin/python]

Each contender runs alone, in a process of its own, after one warm-up. Ours is the starter model at 7.5
million pixels per m². The paper's recipe is its inference code: `fasterrcnn_resnet50_fpn_v2` with 49
species on 15 equal tiles, one at a time. Its weights are untrained; trained or not, it classifies up to 1,000
proposals a tile. `peer_sahi.py` describes SAHI's setup.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, product
from pathlib import Path
from typing import Any

SPARSE = {"daisy": 18, "dandelion": 9, "tulip": 3, "rose": 2, "sunflower": 1}
CROWDED = {"daisy": 400, "dandelion": 200, "tulip": 50, "rose": 44, "sunflower": 10}
PHOTOS = {
    "30 MP, 33 flowers": (SPARSE, (6720, 4480)),
    "30 MP, 704 flowers": (CROWDED, (6720, 4480)),
    "12 MP, 33 flowers": (SPARSE, (4056, 3040)),
    "12 MP, 704 flowers": (CROWDED, (4056, 3040)),
    "500 px, 3 flowers": ({"daisy": 3}, (500, 375)),
}


def write_photo(name: str, path: Path) -> None:
    from survey.demo.meadow import render, scatter

    counts, size = PHOTOS[name]
    path.write_bytes(render(scatter(counts, 11, size), 11, size).jpeg())


def ours(backend: str) -> Callable[[Path], int]:
    from survey.counting.footprint import Footprint
    from survey.counting.photo import Photo
    from survey.models.backends import load_model
    from survey.models.file import STARTER, ModelFile

    counter = load_model(ModelFile.load(STARTER), backend).counter
    return lambda path: len(counter.count(Photo.open(path), Footprint()))


def paper(device: str) -> Callable[[Path], int]:
    import torch
    from PIL import Image
    from torchvision.models.detection import fasterrcnn_resnet50_fpn_v2
    from torchvision.transforms.functional import to_tensor

    network = fasterrcnn_resnet50_fpn_v2(num_classes=50).eval().to(device)

    @torch.inference_mode()
    def count(path: Path) -> int:
        image, total = Image.open(path).convert("RGB"), 0
        xs, ys = ([side * i // max(1, side // 1333) for i in range(max(1, side // 1333) + 1)] for side in image.size)
        for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys)):
            (found,) = network([to_tensor(image.crop((left, top, right, bottom))).to(device)])
            total += int((found["scores"] > 0.6).sum())
        return total

    return count


def measure(contender: Callable[[str], Any], option: str, warm_up: Path, paths: list[Path], runs: int) -> Any:
    count = contender(option)
    count(warm_up)
    results = []
    for path in paths:
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            total = count(path)
            seconds.append(time.perf_counter() - start)
        results.append((statistics.median(seconds), total))
    return results, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--device", default="cpu", help="For the paper's recipe.")
    parser.add_argument("--paper-runs", type=int, default=1)
    parser.add_argument("--sahi", help="The Python of an environment with SAHI.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(len(PHOTOS))]
        for name, path in zip(PHOTOS, paths, strict=True):
            apart(write_photo, name, path)
        own, own_gb = apart(measure, ours, options.backend, paths[0], paths, 5)
        theirs, their_gb = apart(measure, paper, options.device, paths[-1], paths, options.paper_runs)
        peers = {"Paper's recipe": [seconds for seconds, _ in theirs]}
        if options.sahi:
            sahi = json.loads(subprocess.check_output([options.sahi, Path(__file__).with_name("peer_sahi.py"), *paths]))
            peers[f"SAHI, YOLO26n ({sahi['setup']})"] = sahi["seconds"]
    print(f"| Photo | Counted | Ours | {' | '.join(peers)} |\n|---|---|---|{'---|' * len(peers)}")
    for name, (seconds, total), *others in zip(PHOTOS, own, *peers.values(), strict=True):
        print(
            f"| {name} | {total} | {seconds:.3f} s |",
            *(f"{other:.3g} s ({other / seconds:.1f}×) |" for other in others),
        )
    print(f"Peak memory: ours {own_gb:.2f} GiB, the paper's recipe {their_gb:.2f} GiB")


if __name__ == "__main__":
    main()
