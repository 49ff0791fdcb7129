"""This module reads the splits that a dataset gives itself.

They are in the names of its folders and label files, the paths in `data.yaml`, VOC's
ImageSets, or Darknet's `train.txt`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from survey.imaging.photo import is_photo
from survey.importing.text import read_text
from survey_trainer.datasets.formats.yolo import YoloIndex
from survey_trainer.datasets.model import SPLITS, Finding, Split
from survey_trainer.datasets.paths import Parts, parts_key, photo_key, tails
from survey_trainer.datasets.problems import collect_problem

SPLIT_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "test": "test",
    "testing": "test",
}
_SPLIT_FOLDER = re.compile(r"(?:obj_)?([a-z]+)[ _-]?(?:\d*|data|set|images|labels)")


def split_of_folder_name(name: str) -> Split | None:
    """Return the split of a folder called `test`, `val2017` or `obj_train_data`."""
    match = _SPLIT_FOLDER.fullmatch(name.lower())
    return SPLIT_WORDS.get(match[1]) if match else None


def split_mentioned_in(text: str) -> Split | None:
    """Return the first split that a text such as `instances_train` has as a word."""
    for word in re.findall("[a-z]+", text.lower()):
        if word in SPLIT_WORDS:
            return SPLIT_WORDS[word]
    return None


class SplitLists:
    """This class gathers the splits that `data.yaml` and lists of photos assign."""

    def __init__(self, root: Path, files: Sequence[Path], problems: list[str]) -> None:
        self.root = root
        self.problems = problems
        self.list_files: set[Path] = set()
        self.not_found: list[Finding] = []
        self._folder_splits: dict[Path, set[Split]] = defaultdict(set)
        self._photo_splits: dict[Parts, Split] = {}

        folders: set[Path] = set()
        for parent in {file.parent for file in files}:
            folders.update([parent, *parent.parents])
        text_files = [file for file in files if file.suffix.lower() == ".txt"]
        self._existing_paths = {
            parts_key(str(path)): path for path in [*sorted(folders), *text_files]
        }

    def add_index(self, file: Path, index: YoloIndex) -> None:
        """Take in the folders and lists that a `data.yaml` names for each split.

        A path that does not exist is a finding and not an error, because Roboflow
        names a test folder even where there is none.
        """
        found: dict[Path, set[Split]] = defaultdict(set)
        for word, stated_paths in index.split_paths.items():
            for stated_path in stated_paths:
                path = self._resolve(stated_path, file.parent)
                if path:
                    found[path].add(SPLIT_WORDS[word])
                else:
                    detail = f"{word}: {stated_path} is not here"
                    self.not_found.append(Finding("split not found", file, detail))
        for path, splits in found.items():
            if path.is_dir():
                self._folder_splits[path] |= splits
            elif len(splits) == 1:
                (split,) = splits
                self.add_list(path, split)

    def add_list(self, file: Path, split: Split) -> None:
        """Take in a file that lists the photos of one split, one to a line.

        For a photo in several lists, test wins over valid, and valid over train.
        """
        self.list_files.add(file)
        with collect_problem(self.problems, file):
            names = {line.strip(' \t"') for line in read_text(file).splitlines()}
            for name in names - {""}:
                # VOC lists names without a suffix, and those may hold a dot.
                if not is_photo(Path(name.replace("\\", "/"))):
                    name += ".jpg"
                for tail in tails(photo_key(name)):
                    earlier = self._photo_splits.get(tail, split)
                    self._photo_splits[tail] = max(split, earlier, key=SPLITS.index)

    def split_from_index(self, photo: Path) -> Split | None:
        """Return the split of the nearest folder above a photo that `data.yaml` names.

        A folder that is named for two splits is in neither.
        """
        for folder in photo.parents:
            if folder in self._folder_splits:
                splits = list(self._folder_splits[folder])
                return splits[0] if len(splits) == 1 else None
        return None

    def split_from_lists(self, photo: Path) -> Split | None:
        """Return the split of the listed path that matches most of a photo's own."""
        for tail in tails(photo_key(str(photo))):
            if tail in self._photo_splits:
                return self._photo_splits[tail]
        return None

    def _resolve(self, stated_path: str, index_folder: Path) -> Path | None:
        """Find the longest ending of a path that exists beside the index or root."""
        bases = [parts_key(str(index_folder)), parts_key(str(self.root))]
        for tail in tails(parts_key(stated_path)):
            for base in bases:
                if base + tail in self._existing_paths:
                    return self._existing_paths[base + tail]
        return None
