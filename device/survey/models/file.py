"""The model file: a zip of the card, the ONNX graphs, their weights and a self-test."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from survey.errors import SurveyError
from survey.models.card import ModelCard, parse_card

BUILT_IN = Path(__file__).with_name("finder.wfm")
"""The model that ships with the package, which finds flowers and names none."""
MAX_MODEL_BYTES = 1 << 30

Stage = Literal["features", "classify"]
Precision = Literal["float32", "float16"]
STAGES: tuple[Stage, ...] = ("features", "classify")
PRECISIONS: tuple[Precision, ...] = ("float32", "float16")


@dataclass(frozen=True, slots=True)
class ModelFile:
    path: Path
    id: str
    """The file's SHA-256."""
    card: ModelCard
    members: Mapping[str, bytes]

    @classmethod
    def load(cls, path: Path) -> "ModelFile":
        if path.is_dir() or path.stat().st_size > MAX_MODEL_BYTES:
            raise SurveyError(
                f"{path} is not a model file of at most 1 GiB from survey-export onnx"
            )
        return cls.parse(path.read_bytes(), path)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> "ModelFile":
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                unpacked_bytes = sum(member.file_size for member in archive.infolist())
                if unpacked_bytes > MAX_MODEL_BYTES:
                    raise SurveyError(f"{path} unpacks to more than the limit of 1 GiB")
                card = parse_card(archive.read("card.json"), path)
                members = {name: archive.read(name) for name in archive.namelist()}
        except (
            zipfile.BadZipFile,
            zlib.error,
            KeyError,
            ValueError,
            RuntimeError,
            EOFError,
        ) as error:
            raise SurveyError(
                f"{path} is damaged, or not a model file from survey-export onnx "
                f"({error})"
            ) from error
        return cls(path, hashlib.sha256(data).hexdigest(), card, members)

    def member(self, name: str) -> bytes:
        if name not in self.members:
            raise SurveyError(f"{self.path} is damaged: it lacks {name}")
        return self.members[name]

    def graph(self, stage: Stage, precision: Precision) -> bytes:
        """A complete ONNX model. Joining two protobuf messages merges them."""
        nodes = self.member(f"{stage}.{precision}.onnx")
        return nodes + self.member(f"{stage}.weights.onnx")


def is_model_file(path: Path) -> bool:
    """Whether a path names a model file, and not a checkpoint or a run's folder."""
    return path.suffix == ".wfm" or zipfile.is_zipfile(path)


def pack(card: ModelCard, members: Mapping[str, bytes]) -> bytes:
    """Writes a model file. The same contents give the same bytes, and so one id."""
    members = {**members, "card.json": card.model_dump_json(indent=1).encode()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
