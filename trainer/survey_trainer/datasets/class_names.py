"""This module finds the file of class names that applies to each YOLO label file."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from survey.names import species_key
from survey_trainer.datasets.formats.yolo import (
    YoloIndex,
    is_yolo_index,
    read_yolo_index,
)
from survey_trainer.datasets.paths import folder_similarity
from survey_trainer.datasets.problems import collect_problem


class ClassNames:
    """This class holds the YOLO indexes among some files, and picks between them."""

    def __init__(self, files: Iterable[Path], problems: list[str]) -> None:
        self.indexes: dict[Path, YoloIndex] = {}
        self._by_folder: dict[Path, list[Path]] = defaultdict(list)
        for file in filter(is_yolo_index, files):
            with collect_problem(problems, file):
                index = read_yolo_index(file)
                if index.names:
                    self.indexes[file] = index
                    self._by_folder[file.parent].append(file)

        for siblings in self._by_folder.values():
            for first, second in combinations(siblings, 2):
                if _disagree(self.indexes[first], self.indexes[second]):
                    problems.append(
                        f"{first} and {second} name the classes differently; remove one"
                    )

    def for_label_file(self, file: Path) -> dict[int, str]:
        """Return the names beside a label file, a level up, or else nearest to it."""
        for folder in (file.parent, file.parent.parent):
            if folder in self._by_folder:
                return self.indexes[self._by_folder[folder][0]].names
        nearest = max(self.indexes, key=lambda path: folder_similarity(path, file))
        return self.indexes[nearest].names


def _disagree(first: YoloIndex, second: YoloIndex) -> bool:
    """Tell whether two indexes give one class number to different species."""
    return any(
        species_key(first.names[number]) != species_key(second.names[number])
        for number in first.names.keys() & second.names.keys()
    )
