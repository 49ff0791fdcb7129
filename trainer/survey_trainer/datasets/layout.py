"""This module finds a dataset's label files, and the photo and split of each."""

import re
from collections import defaultdict
from pathlib import Path

from survey.imaging.photo import find_files, is_photo
from survey_trainer.datasets.class_names import ClassNames
from survey_trainer.datasets.formats.annotation import Annotation
from survey_trainer.datasets.formats.coco import read_coco
from survey_trainer.datasets.formats.xml_file import read_xml
from survey_trainer.datasets.formats.yolo import is_yolo_index, read_yolo
from survey_trainer.datasets.model import RUN_ID_NAME, VALIDATION_NAME, Split
from survey_trainer.datasets.paths import Parts, folder_similarity, photo_key, stem_key
from survey_trainer.datasets.problems import collect_problem
from survey_trainer.datasets.split_lists import (
    SPLIT_WORDS,
    SplitLists,
    split_mentioned_in,
    split_of_folder_name,
)

# Folders with these names only keep photos and label files apart.
_FILE_TYPE_FOLDERS = (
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


class Layout:
    """A layout knows the files of one dataset, and how they belong together.

    `path` is a folder, or one COCO, CVAT or `data.yaml` file whose photos are beside or
    below it. Whatever cannot be read is added to `problems`.
    """

    def __init__(self, path: Path, problems: list[str]) -> None:
        self.path = path
        self.root = path if path.is_dir() else path.parent
        self.problems = problems
        self.files = _dataset_files(self.root)
        self.photos = [file for file in self.files if is_photo(file)]
        if path.is_file() and not is_yolo_index(path):
            self.files = [path]

        self._photos_by_stem: dict[str, list[Path]] = defaultdict(list)
        self._photos_by_location: dict[Parts, list[Path]] = defaultdict(list)
        for photo in self.photos:
            self._photos_by_stem[stem_key(photo.name)].append(photo)
            self._photos_by_location[_location_key(photo)].append(photo)

        self.split_lists = SplitLists(self.root, self.files, problems)
        for file in self.files:
            # `train.txt` lists photos, unless it holds the labels of a `train.jpg`.
            word = file.name.lower().removesuffix(".txt")
            if file.suffix and word in SPLIT_WORDS and word not in self._photos_by_stem:
                self.split_lists.add_list(file, SPLIT_WORDS[word])

    def annotations(self) -> list[Annotation]:
        """Read every label file, in whichever format it is."""
        annotations = []
        yolo_files = []
        for file in self.files:
            with collect_problem(self.problems, file):
                if file.suffix.lower() == ".xml":
                    annotations += read_xml(file, self.problems)
                elif file.suffix.lower() == ".json":
                    annotations += read_coco(file, self.problems)
                elif self._is_yolo_label_file(file):
                    yolo_files.append(file)
        if yolo_files:
            annotations += self._read_yolo_files(yolo_files)
        return annotations

    def photo_of(self, annotation: Annotation) -> Path | None:
        """Find an annotation's photo. Raise ValueError if two fit equally well."""
        for name in annotation.photo_names:
            stated = annotation.source.parent / name.replace("\\", "/")
            if is_photo(stated) and stated.is_file():
                return stated

            candidates = self._photos_by_location.get(_location_key(stated))
            # A COCO or CVAT file that gives a bare name may mean a photo in the folder
            # of its split, so its own location does not settle the matter.
            bare_name = stated.name == name
            if not candidates or (annotation.split_hint and bare_name):
                candidates = self._photos_named(name, annotation.source)
            if candidates:
                return _best_match(candidates, stated, annotation.split_hint)
        return None

    def split_of(self, annotation: Annotation, photo: Path) -> Split | None:
        """Return the split that the dataset gives a photo, if it gives one."""
        return (
            split_mentioned_in(annotation.split_hint)
            or self.split_lists.split_from_index(photo)
            or self._split_from_folders(annotation.source)
            or self._split_from_folders(photo)
            or self.split_lists.split_from_lists(photo)
        )

    def _photos_named(self, name: str, label_file: Path) -> list[Path]:
        """Return the photos of that name, in any folder but another split's.

        Cameras reuse file names, so one in another split's folder is another photo.
        """
        photos = self._photos_by_stem.get(stem_key(name), [])
        split = self._split_from_folders(label_file)
        if split is None:
            return photos
        return [
            photo
            for photo in photos
            if self._split_from_folders(photo) in (split, None)
        ]

    def _split_from_folders(self, file: Path) -> Split | None:
        """Return the split of the outermost folder under the root that names one."""
        if not file.is_relative_to(self.root):
            return None
        for folder in file.relative_to(self.root).parts[:-1]:
            if split := split_of_folder_name(folder):
                return split
        return None

    def _is_yolo_label_file(self, file: Path) -> bool:
        if file.suffix.lower() != ".txt" or is_yolo_index(file):
            return False
        folders = file.relative_to(self.root).parts[:-1]
        in_label_folder = any(_YOLO_FOLDER.fullmatch(folder) for folder in folders)
        return in_label_folder or stem_key(file.name) in self._photos_by_stem

    def _read_yolo_files(self, files: list[Path]) -> list[Annotation]:
        earlier_problems = len(self.problems)
        class_names = ClassNames(self.files, self.problems)
        if class_names.indexes:
            self._add_splits_of(class_names)
        else:
            # The root may be one split's folder, with the class names a level up.
            above = self.root.absolute().parent.glob("[!.]*")
            indexes = [file for file in above if is_yolo_index(file) and file.is_file()]
            class_names = ClassNames(indexes, self.problems)
        if not class_names.indexes:
            if len(self.problems) == earlier_problems:
                self.problems.append(
                    f"{files[0]}: YOLO labels need a data.yaml, classes.txt or "
                    "obj.names file"
                )
            return []

        annotations = []
        for file in files:
            if file not in self.split_lists.list_files:
                with collect_problem(self.problems, file):
                    species = class_names.for_label_file(file)
                    annotations.append(read_yolo(file, species, self.problems))
        return annotations

    def _add_splits_of(self, class_names: ClassNames) -> None:
        """Take the splits from the index that the user named, or else from all."""
        indexes = class_names.indexes
        if self.path in indexes:
            indexes = {self.path: indexes[self.path]}
        for file, index in indexes.items():
            self.split_lists.add_index(file, index)


def _dataset_files(root: Path) -> list[Path]:
    """List the files under a folder, without the labels that a training run wrote.

    A run inside the dataset's folder repeats the labels of its validation photos.
    """
    files = find_files(root)
    run_labels = {
        file.with_name(VALIDATION_NAME) for file in files if file.name == RUN_ID_NAME
    }
    return [file for file in files if file not in run_labels]


def _location_key(file: Path) -> Parts:
    """Return a key that `x/images/a.jpg`, `x/labels/a.txt` and `x/a.xml` all share."""
    *folders, stem = photo_key(str(file))
    return (*(folder for folder in folders if folder not in _FILE_TYPE_FOLDERS), stem)


def _best_match(candidates: list[Path], stated: Path, split_hint: str) -> Path:
    """Choose, of photos with one name, the one whose path is most like `stated`."""
    if len(candidates) == 1:
        return candidates[0]
    hinted_folders = re.split(r"[\W_]+", split_hint.lower())

    def rank(photo: Path) -> tuple[object, ...]:
        in_hinted_folder = photo.parent.name.lower() in hinted_folders
        same_suffix = photo.suffix.lower() == stated.suffix.lower()
        return in_hinted_folder, folder_similarity(photo, stated), same_suffix

    best, second = sorted(candidates, key=rank, reverse=True)[:2]
    if rank(best) == rank(second):
        raise ValueError(f"it could be about {best} or {second}; rename or remove one")
    return best
