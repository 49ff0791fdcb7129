"""This module opens an XML label file, and hands it to the VOC or the CVAT parser."""

from pathlib import Path

from defusedxml import ElementTree

from survey.importing.text import read_text, require_modest_xml
from survey_trainer.datasets.formats.annotation import Annotation
from survey_trainer.datasets.formats.cvat import read_cvat
from survey_trainer.datasets.formats.voc import read_voc


def read_xml(path: Path, problems: list[str]) -> list[Annotation]:
    """Read a Pascal VOC or CVAT file. An empty file marks a photo without flowers."""
    # The file is decoded here, and not by the XML parser, because editors change the
    # encoding and leave its declaration as it was.
    text = read_text(path).lstrip()
    if not text:
        return [Annotation(path, [path.name])]
    require_modest_xml(path, text)
    root = ElementTree.fromstring(text)
    for element in root.iter():
        without_namespace = element.tag.rpartition("}")[2]
        element.tag = without_namespace.lower()
    if root.tag == "annotation":
        return [read_voc(path, root, problems)]
    return read_cvat(path, root, problems)
