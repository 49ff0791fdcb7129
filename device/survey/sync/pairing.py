"""Pairing: one code that gives a rig the hub's address, its certificate's fingerprint, and a token."""

import base64
import ipaddress
from pathlib import Path

from pydantic import BaseModel

from survey.durable import write_durably
from survey.errors import SurveyError

PREFIX = "survey-pair:"


class Pairing(BaseModel):
    url: str
    fingerprint: str
    token: str

    def as_code(self) -> str:
        return PREFIX + base64.urlsafe_b64encode(
            self.model_dump_json().encode()
        ).decode().rstrip("=")

    @classmethod
    def from_code(cls, code: str) -> "Pairing":
        try:
            return cls.model_validate_json(
                base64.urlsafe_b64decode(
                    "".join(code.split()).removeprefix(PREFIX) + "=="
                )
            )
        except ValueError as error:
            raise SurveyError(
                "the pairing code is incomplete; copy all of it from `survey hub pair`"
            ) from error

    def save(self, folder: Path) -> None:
        write_durably(
            folder / "pairing.json", self.model_dump_json().encode(), private=True
        )

    @classmethod
    def load(cls, folder: Path) -> "Pairing | None":
        path = folder / "pairing.json"
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValueError as error:
            raise SurveyError(f"{path} is damaged; pair the rig again") from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
