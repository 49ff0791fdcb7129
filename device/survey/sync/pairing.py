"""Pairing gives a rig all it needs to reach and trust a hub, in one pasted code."""

import base64
import ipaddress
from pathlib import Path

from pydantic import BaseModel

from survey.durable import write_durably
from survey.errors import SurveyError

PREFIX = "survey-pair:"
FILE_NAME = "pairing.json"


class Pairing(BaseModel):
    """This is a hub's address, its certificate's SHA-256, and the rig's token."""

    url: str
    fingerprint: str
    token: str
    survey_ids: list[str] = []
    """These are the ids that the hub's survey had when the code was made."""

    def as_code(self) -> str:
        encoded = base64.urlsafe_b64encode(self.model_dump_json().encode())
        return PREFIX + encoded.decode().rstrip("=")

    @classmethod
    def from_code(cls, code: str) -> "Pairing":
        """Read a code, which may have been wrapped over several lines."""
        encoded = "".join(code.split()).removeprefix(PREFIX)
        try:
            # The code has no padding, and the decoder ignores any that is spare.
            return cls.model_validate_json(base64.urlsafe_b64decode(encoded + "=="))
        except ValueError as error:
            raise SurveyError(
                "the pairing code is incomplete; copy all of it from `survey hub pair`"
            ) from error

    def save(self, folder: Path) -> None:
        write_durably(folder / FILE_NAME, self.model_dump_json().encode(), private=True)

    @staticmethod
    def forget(folder: Path) -> None:
        """Delete a survey folder's pairing."""
        (folder / FILE_NAME).unlink()

    @classmethod
    def load(cls, folder: Path) -> "Pairing | None":
        """Return a survey folder's pairing, or None if it has not been paired."""
        path = folder / FILE_NAME
        if not path.exists():
            return None
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValueError as error:
            raise SurveyError(f"{path} is damaged; pair the rig again") from error


def is_loopback(host: str) -> bool:
    """Tell whether a host name or address means this same computer."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
