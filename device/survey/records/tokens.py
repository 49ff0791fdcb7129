"""Who may use this copy's server. Only the tokens' hashes are stored."""

import secrets
from dataclasses import dataclass
from typing import Literal

from survey.errors import SurveyError
from survey.records.folder import SurveyFolder, sha256

Role = Literal["rig", "person"]


@dataclass(frozen=True, slots=True)
class Holder:
    name: str
    role: Role


def issue_token(survey: SurveyFolder, holder: Holder) -> str:
    token = secrets.token_urlsafe(24)
    with survey.db.transaction():
        survey.db.execute(
            "INSERT INTO tokens VALUES (?, ?, ?)",
            [sha256(token.encode()), holder.name, holder.role],
        )
    return token


def holder_of(survey: SurveyFolder, token: str) -> Holder | None:
    rows = survey.db.execute(
        "SELECT name, role FROM tokens WHERE hash = ?", [sha256(token.encode())]
    ).fetchall()
    return Holder(*rows[0]) if rows else None


def holders(survey: SurveyFolder) -> list[Holder]:
    return [
        Holder(*row)
        for row in survey.db.execute(
            "SELECT DISTINCT name, role FROM tokens ORDER BY name"
        )
    ]


def revoke(survey: SurveyFolder, name: str) -> None:
    with survey.db.transaction():
        if not survey.db.execute("DELETE FROM tokens WHERE name = ?", [name]).rowcount:
            raise SurveyError(
                f"nobody named {name} has a token; `survey hub list` shows who has"
            )
