"""A dataset's folder: which files are labels, which photo each is about, and which split it lies in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path, PureWindowsPath

from survey.counting.photo import find_files, is_photo
from survey.names import species_key
from survey.text import read_text
from survey_trainer.datasets import formats
from survey_trainer.datasets.formats import Sheet, reporting
from survey_trainer.datasets.model import RUN_ID_NAME, VALIDATION_NAME, Split

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_YOLO_FOLDER = re.compile(r"labels|obj_\w+_data", re.IGNORECASE)
_ONLY_A_SPLIT = re.compile(r"(?:obj_)?([a-z]+)[ _-]?(?:\d*|data|set|images|labels)")


class Layout:
    def __init__(self, path: Path, problems: list[str]) -> None:
        """`path` is a folder, or one COCO, CVAT or `data.yaml` file with its photos beside or below it."""
        self.root = path if path.is_dir() else path.parent
        self.problems = problems
        files = find_files(self.root)
        # A run that was written inside the dataset repeats some of its labels.
        repeats = {file.with_name(VALIDATION_NAME) for file in files if file.name == RUN_ID_NAME}
        self.files = [file for file in files if file not in repeats]
        self.photos = [file for file in self.files if is_photo(file)]
        if path.is_file() and not _holds_names(path):
            self.files = [path]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for photo in self.photos:
            self._by_stem[stem_key(photo.name)].append(photo)
        self._listed = self._read_split_lists()

    def sheets(self) -> list[Sheet]:
        sheets, yolo_files = [], []
        for file in self.files:
            with reporting(self.problems, file):
                if file.suffix.lower() == ".xml":
                    sheets += formats.read_xml(file, self.problems)
                elif file.suffix.lower() == ".json":
                    sheets += formats.read_coco(file, self.problems)
                elif self._is_yolo(file):
                    yolo_files.append(file)
        return sheets + self._yolo_sheets(yolo_files)

    def photo_of(self, sheet: Sheet) -> Path | None:
        for name in sheet.photo_names:
            named = sheet.source.parent / name.replace("\\", "/")
            if is_photo(named) and named.is_file():
                return named
            # Cameras reuse file names, so a namesake in another split's folder is another photo.
            own, namesakes = self._folder_split(sheet.source), self._by_stem.get(stem_key(name), [])
            if candidates := [photo for photo in namesakes if not own or self._folder_split(photo) in (own, None)]:
                return _nearest(candidates, named, sheet.split_hint)
        return None

    def split_of(self, sheet: Sheet, photo: Path) -> Split | None:
        words = re.findall("[a-z]+", sheet.split_hint.lower())
        hinted = next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)
        by_place = hinted or self._folder_split(sheet.source) or self._folder_split(photo)
        return by_place or self._listed.get(stem_key(photo.name))

    def _folder_split(self, file: Path) -> Split | None:
        folders = file.relative_to(self.root).parts[:-1] if file.is_relative_to(self.root) else ()
        return next(filter(None, map(split_named, folders)), None)

    def _read_split_lists(self) -> dict[str, Split]:
        """VOC's ImageSets and Darknet's train.txt. A photo in several lists takes the most held-out."""
        listed: dict[str, Split] = {}
        for word, split in SPLIT_WORDS.items():
            for file in self.files:
                if file.name.lower() == f"{word}.txt" and word not in self._by_stem:
                    with reporting(self.problems, file):
                        lines = map(str.strip, read_text(file).splitlines())
                        listed |= {stem_key(n if is_photo(Path(n)) else f"{n}.jpg"): split for n in lines}
        return listed

    def _is_yolo(self, file: Path) -> bool:
        if file.suffix.lower() != ".txt" or _holds_names(file):
            return False
        in_label_folder = any(map(_YOLO_FOLDER.fullmatch, file.relative_to(self.root).parts[:-1]))
        return in_label_folder or stem_key(file.name) in self._by_stem

    def _yolo_sheets(self, files: list[Path]) -> list[Sheet]:
        if not files:
            return []
        # One split's folder may be given, with the class names a level up.
        above = [file for file in self.root.absolute().parent.glob("*") if file.is_file()]
        known_problems = len(self.problems)
        names = self._read_names(self.files) or self._read_names(above)
        if not names:
            if len(self.problems) == known_problems:
                self.problems.append(f"{files[0]}: YOLO labels need a data.yaml, classes.txt or obj.names file")
            return []
        sheets = []
        for file in files:
            with reporting(self.problems, file):
                nearest = max(names, key=lambda path: _closeness(path, file))
                sheets.append(formats.read_yolo(file, names[nearest], self.problems))
        return sheets

    def _read_names(self, files: Iterable[Path]) -> dict[Path, dict[int, str]]:
        names = {}
        for file in filter(_holds_names, files):
            with reporting(self.problems, file):
                names[file] = formats.read_yolo_names(file)
        for one, other in combinations(names, 2):
            both = names[one].keys() & names[other].keys() if one.parent == other.parent else ()
            if any(species_key(str(names[one][n])) != species_key(str(names[other][n])) for n in both):
                self.problems.append(f"{one} and {other} name the classes differently; remove one")
        return {file: found for file, found in names.items() if found}


def split_named(folder: str) -> Split | None:
    match = _ONLY_A_SPLIT.fullmatch(folder.lower())
    return SPLIT_WORDS.get(match[1]) if match else None


def stem_key(name: str) -> str:
    return unicodedata.normalize("NFC", PureWindowsPath(name).stem).casefold()


def _holds_names(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml", ".names") or file.name.lower() == "classes.txt"


def _closeness(path: Path, to: Path) -> tuple[int, int]:
    folders, wanted = set(path.parts[:-1]), set(to.parts[:-1])
    return len(folders & wanted), -len(folders - wanted)


def _nearest(candidates: list[Path], named: Path, hint: str) -> Path:
    """Cameras reuse file names, so the photo that shares most folder names with its label wins."""
    if len(candidates) == 1:
        return candidates[0]

    def rank(photo: Path) -> tuple[object, ...]:
        in_hinted_folder = photo.parent.name in re.split(r"[\W_]+", hint)
        return in_hinted_folder, _closeness(photo, named), photo.suffix.lower() == named.suffix.lower()

    best, second = sorted(candidates, key=rank, reverse=True)[:2]
    if rank(best) == rank(second):
        raise ValueError(f"it could be about {best} or {second}; rename or remove one")
    return best
