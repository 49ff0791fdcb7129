"""Tokens say who may use this copy's server. Only their hashes are stored."""

import secrets
from dataclasses import dataclass
from typing import Literal

from survey.errors import SurveyError
from survey.records.folder import SurveyFolder, sha256

Role = Literal["rig", "person"]


@dataclass(frozen=True, slots=True)
class Holder:
    """A holder is the rig or the person that a token was issued to."""

    name: str
    role: Role


def issue_token(survey: SurveyFolder, holder: Holder) -> str:
    """Make a new token and return it. It cannot be read back later."""
    token = secrets.token_urlsafe(24)
    with survey.db.transaction():
        survey.db.execute(
            "INSERT INTO tokens VALUES (?, ?, ?)",
            [sha256(token.encode()), holder.name, holder.role],
        )
    return token


def holder_of(survey: SurveyFolder, token: str) -> Holder | None:
    sql = "SELECT name, role FROM tokens WHERE hash = ?"
    rows = survey.db.execute(sql, [sha256(token.encode())]).fetchall()
    return Holder(*rows[0]) if rows else None


def holders(survey: SurveyFolder) -> list[Holder]:
    sql = "SELECT DISTINCT name, role FROM tokens ORDER BY name"
    return [Holder(*row) for row in survey.db.execute(sql)]


def revoke(survey: SurveyFolder, name: str) -> None:
    """Delete every token that was issued under this name."""
    with survey.db.transaction():
        deleted = survey.db.execute("DELETE FROM tokens WHERE name = ?", [name])
        if deleted.rowcount == 0:
            raise SurveyError(
                f"nobody named {name} has a token; `survey hub list` shows who has"
            )
