"""A dataset's folder: which files are labels, which photo each is about, and which split it lies in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from survey.imaging.photo import find_files, is_photo
from survey.names import species_key
from survey_trainer.datasets import formats
from survey_trainer.datasets.formats import Annotation, YoloIndex, reporting
from survey_trainer.datasets.model import RUN_ID_NAME, VALIDATION_NAME, Split
from survey_trainer.datasets.paths import Parts, parts_key, photo_key, stem_key
from survey_trainer.datasets.split_lists import SPLIT_WORDS, SplitLists

_BY_KIND = (
    "images",
    "labels",
    "annotations",
    "jpegimages",
    "photos",
    "img",
    "imgs",
    "xml",
    "xmls",
)
_YOLO_FOLDER = re.compile(r"labels|obj_\w+_data", re.IGNORECASE)
_ONLY_A_SPLIT = re.compile(r"(?:obj_)?([a-z]+)[ _-]?(?:\d*|data|set|images|labels)")


class Layout:
    def __init__(self, path: Path, problems: list[str]) -> None:
        """`path` is a folder, or one COCO, CVAT or `data.yaml` file with its photos beside or below it."""
        self.root = path if path.is_dir() else path.parent
        self.problems = problems
        files = find_files(self.root)
        # A run that was written inside the dataset repeats some of its labels.
        repeats = {
            file.with_name(VALIDATION_NAME)
            for file in files
            if file.name == RUN_ID_NAME
        }
        self.files = [file for file in files if file not in repeats]
        self.photos = [file for file in self.files if is_photo(file)]
        if path.is_file() and not _holds_names(path):
            self.files = [path]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[Parts, list[Path]] = defaultdict(list)
        for photo in self.photos:
            self._by_stem[stem_key(photo.name)].append(photo)
            self._by_place[_place(photo)].append(photo)
        self.lists = SplitLists(self.root, self.files, problems)
        self._chosen = path
        for file in self.files:
            word = file.name.lower().removesuffix(".txt")
            if file.suffix and word in SPLIT_WORDS and word not in self._by_stem:
                self.lists.add_list(file, SPLIT_WORDS[word])

    def annotations(self) -> list[Annotation]:
        annotations, yolo_files = [], []
        for file in self.files:
            with reporting(self.problems, file):
                if file.suffix.lower() == ".xml":
                    annotations += formats.read_xml(file, self.problems)
                elif file.suffix.lower() == ".json":
                    annotations += formats.read_coco(file, self.problems)
                elif self._is_yolo(file):
                    yolo_files.append(file)
        return annotations + self._yolo_annotations(yolo_files)

    def photo_of(self, annotation: Annotation) -> Path | None:
        for name in annotation.photo_names:
            named = annotation.source.parent / name.replace("\\", "/")
            if is_photo(named) and named.is_file():
                return named
            if (beside := self._by_place.get(_place(named))) and (
                not annotation.split_hint or named.name != name
            ):
                return _nearest(beside, named, annotation.split_hint)
            # Cameras reuse file names, so a namesake in another split's folder is another photo.
            own, namesakes = (
                self._folder_split(annotation.source),
                self._by_stem.get(stem_key(name), []),
            )
            if candidates := [
                photo
                for photo in namesakes
                if not own or self._folder_split(photo) in (own, None)
            ]:
                return _nearest(candidates, named, annotation.split_hint)
        return None

    def split_of(self, annotation: Annotation, photo: Path) -> Split | None:
        words = re.findall("[a-z]+", annotation.split_hint.lower())
        hinted = next(
            (SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None
        )
        by_place = self._folder_split(annotation.source) or self._folder_split(photo)
        return (
            hinted or self.lists.stated(photo) or by_place or self.lists.listed(photo)
        )

    def _folder_split(self, file: Path) -> Split | None:
        folders = (
            file.relative_to(self.root).parts[:-1]
            if file.is_relative_to(self.root)
            else ()
        )
        return next(filter(None, map(split_named, folders)), None)

    def _is_yolo(self, file: Path) -> bool:
        if file.suffix.lower() != ".txt" or _holds_names(file):
            return False
        in_label_folder = any(
            map(_YOLO_FOLDER.fullmatch, file.relative_to(self.root).parts[:-1])
        )
        return in_label_folder or stem_key(file.name) in self._by_stem

    def _yolo_annotations(self, files: list[Path]) -> list[Annotation]:
        if not files:
            return []
        # One split's folder may be given, with the class names a level up.
        above = [
            file
            for file in self.root.absolute().parent.glob("[!.]*")
            if _holds_names(file) and file.is_file()
        ]
        known_problems = len(self.problems)
        names = self._read_names(self.files) or self._read_names(above)
        if not names:
            if len(self.problems) == known_problems:
                self.problems.append(
                    f"{files[0]}: YOLO labels need a data.yaml, classes.txt or obj.names file"
                )
            return []
        for file, index in names.items():
            if file not in above and (
                file == self._chosen or self._chosen not in names
            ):
                self.lists.add_index(file, index)
        annotations, by_folder = [], {file.parent: file for file in reversed(names)}
        for file in files:
            if file not in self.lists.list_files:
                with reporting(self.problems, file):
                    nearest = by_folder.get(file.parent) or by_folder.get(
                        file.parent.parent
                    )
                    nearest = nearest or max(
                        names, key=lambda path: _closeness(path, file)
                    )
                    annotations.append(
                        formats.read_yolo(file, names[nearest].names, self.problems)
                    )
        return annotations

    def _read_names(self, files: Iterable[Path]) -> dict[Path, YoloIndex]:
        found = {}
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for file in filter(_holds_names, files):
            with reporting(self.problems, file):
                if (index := formats.read_yolo_index(file)).names:
                    found[file] = index
                    by_folder[file.parent].append(file)
        for one, other in (
            pair for beside in by_folder.values() for pair in combinations(beside, 2)
        ):
            first, second = found[one].names, found[other].names
            if any(
                species_key(first[n]) != species_key(second[n])
                for n in first.keys() & second.keys()
            ):
                self.problems.append(
                    f"{one} and {other} name the classes differently; remove one"
                )
        return found


def split_named(folder: str) -> Split | None:
    match = _ONLY_A_SPLIT.fullmatch(folder.lower())
    return SPLIT_WORDS.get(match[1]) if match else None


def _place(file: Path) -> Parts:
    """The same for a photo and its label file, whether they lie together or in twin folders."""
    *folders, stem = photo_key(str(file))
    return (*(folder for folder in folders if folder not in _BY_KIND), stem)


def _holds_names(file: Path) -> bool:
    return (
        file.suffix.lower() in (".yaml", ".yml", ".names")
        or file.name.lower() == "classes.txt"
    )


def _closeness(path: Path, to: Path) -> tuple[int, int]:
    folders, wanted = set(parts_key(str(path))[:-1]), set(parts_key(str(to))[:-1])
    return len(folders & wanted), -len(folders - wanted)


def _nearest(candidates: list[Path], named: Path, hint: str) -> Path:
    """Cameras reuse file names, so the photo that shares most folder names with its label wins."""
    if len(candidates) == 1:
        return candidates[0]

    def rank(photo: Path) -> tuple[object, ...]:
        in_hinted_folder = photo.parent.name.lower() in re.split(
            r"[\W_]+", hint.lower()
        )
        return (
            in_hinted_folder,
            _closeness(photo, named),
            photo.suffix.lower() == named.suffix.lower(),
        )

    best, second = sorted(candidates, key=rank, reverse=True)[:2]
    if rank(best) == rank(second):
        raise ValueError(f"it could be about {best} or {second}; rename or remove one")
    return best
