"""Photos decoded once and kept on disk, so that a training crop costs one read."""

import hashlib
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from survey.errors import SurveyError
from survey.geometry import Floats, Pixels, Rect, Size
from survey.ground.footprint import working_size
from survey_trainer.datasets.model import BadLabels, LabelledPhoto


@dataclass(frozen=True, slots=True)
class PhotoCache:
    folder: Path
    pixels_per_m2: float

    def fill(self, photos: Sequence[LabelledPhoto]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        wanted = {self._file(photo): photo for photo in photos}
        missing = [photo for file, photo in wanted.items() if not file.exists()]
        needed = sum(3 * self._size(photo).pixels for photo in missing)
        free = shutil.disk_usage(self.folder).free
        if needed > free * 0.95:
            raise SurveyError(
                f"{self.folder}: the decoded photos need {needed / 1e9:.1f} GB, and "
                f"{free / 1e9:.1f} GB is free; give --out a folder on a larger disk"
            )
        with ThreadPoolExecutor(8) as pool:
            results = pool.map(self._store, missing)
            shown = track(
                results,
                "Decoding photos",
                len(missing),
                console=Console(stderr=True),
                transient=True,
            )
            problems = [problem for problem in shown if problem]
        if problems:
            raise BadLabels(problems)

    def view(self, photo: LabelledPhoto) -> tuple[Pixels, Floats]:
        """The photo's region, mapped from disk, and its boxes within that."""
        scale = self._size(photo).xyxy / photo.size.xyxy
        region = Rect(*np.rint(np.array(photo.rect) * scale).astype(int).tolist())
        pixels = np.load(self._file(photo), mmap_mode="r")
        return region.crop(pixels), photo.boxes * scale - region.offset

    def _size(self, photo: LabelledPhoto) -> Size:
        return working_size(photo.size, photo.footprint, self.pixels_per_m2)

    def _file(self, photo: LabelledPhoto) -> Path:
        stat = photo.path.stat()
        key = (
            f"{photo.path.resolve()} {stat.st_size} {stat.st_mtime_ns} "
            f"{self._size(photo)} {photo.footprint.corners}"
        )
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npy"

    def _store(self, photo: LabelledPhoto) -> str | None:
        """Decodes a photo into the cache. Returns what went wrong, if anything did."""
        try:
            pixels = photo.decode(self._size(photo))
        except SurveyError as error:
            return str(error)
        partial = self._file(photo).with_suffix(".part.npy")
        np.save(partial, pixels)
        partial.replace(self._file(photo))
        return None
