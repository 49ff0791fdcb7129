"""This module words the findings that several checks make."""

from typing import SupportsIndex

from survey_trainer.datasets.model import Finding, LabelledPhoto


def box_finding(
    kind: str, photo: LabelledPhoto, index: SupportsIndex, detail: str
) -> Finding:
    """Make a finding about one box. Its text is the box's species and then `detail`."""
    box = tuple(photo.boxes[index].tolist())
    return Finding(kind, photo.path, f"{photo.names[index]} {detail}", box)


def copy_finding(photo: LabelledPhoto, original: LabelledPhoto) -> Finding:
    """Make the finding that one photo is a copy of another."""
    if photo.split == original.split:
        return Finding("same photo twice", photo.path, f"is also {original.path}")
    detail = f"({photo.split}) is also {original.path} ({original.split})"
    return Finding("same photo in two splits", photo.path, detail)
