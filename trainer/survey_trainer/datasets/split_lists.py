"""Splits that a dataset writes down: the paths in `data.yaml`, VOC's ImageSets and Darknet's `train.txt`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from survey.imaging.photo import is_photo
from survey.importing.text import read_text
from survey_trainer.datasets.formats import YoloIndex, reporting
from survey_trainer.datasets.model import SPLITS, Finding, Split
from survey_trainer.datasets.paths import Parts, parts_key, photo_key, tails

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class SplitLists:
    def __init__(self, root: Path, files: Sequence[Path], problems: list[str]) -> None:
        self.root, self.problems = root, problems
        self.list_files: set[Path] = set()
        self.not_found: list[Finding] = []
        folders = {
            folder
            for parent in {file.parent for file in files}
            for folder in (parent, *parent.parents)
        }
        lists = [file for file in files if file.suffix.lower() == ".txt"]
        self._existing = {
            parts_key(str(path)): path for path in [*sorted(folders), *lists]
        }
        self._stated: dict[Path, set[Split]] = defaultdict(set)
        self._listed: dict[Parts, Split] = {}

    def add_index(self, file: Path, index: YoloIndex) -> None:
        """A path that leads nowhere is no error: Roboflow names a test folder even where there is none."""
        found: dict[Path, set[Split]] = defaultdict(set)
        for word, places in index.places.items():
            for place in places:
                if path := self._find(place, file.parent):
                    found[path].add(SPLIT_WORDS[word])
                else:
                    self.not_found.append(
                        Finding("split not found", file, f"{word}: {place} is not here")
                    )
        for path, splits in found.items():
            if path.is_dir():
                self._stated[path] |= splits
            elif len(splits) == 1:
                self.add_list(path, *splits)

    def add_list(self, file: Path, split: Split) -> None:
        """A photo in several lists takes the most held-out."""
        self.list_files.add(file)
        with reporting(self.problems, file):
            for line in {
                line.strip(' \t"') for line in read_text(file).splitlines()
            } - {""}:
                for tail in tails(
                    photo_key(
                        line
                        if is_photo(Path(line.replace("\\", "/")))
                        else f"{line}.jpg"
                    )
                ):
                    self._listed[tail] = max(
                        split, self._listed.get(tail, split), key=SPLITS.index
                    )

    def stated(self, photo: Path) -> Split | None:
        """That of the nearest folder that `data.yaml` names. A folder that it names for two splits is in neither."""
        splits = next(
            (
                self._stated[folder]
                for folder in photo.parents
                if folder in self._stated
            ),
            set(),
        )
        return min(splits) if len(splits) == 1 else None

    def listed(self, photo: Path) -> Split | None:
        return next(
            filter(None, map(self._listed.get, tails(photo_key(str(photo))))), None
        )

    def _find(self, place: str, beside: Path) -> Path | None:
        bases = [parts_key(str(folder)) for folder in (beside, self.root)]
        keys = (base + tail for tail in tails(parts_key(place)) for base in bases)
        return next(filter(None, map(self._existing.get, keys)), None)
