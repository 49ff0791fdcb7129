"""What only the publisher of an archive can say."""

import re
from dataclasses import dataclass

from survey.errors import SurveyError

LICENCES = {
    "CC0": (
        "Public Domain (CC0 1.0)",
        "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
    ),
    "CC-BY": (
        "Creative Commons Attribution (CC-BY 4.0) License",
        "http://creativecommons.org/licenses/by/4.0/legalcode",
    ),
    "CC-BY-NC": (
        "Creative Commons Attribution Non Commercial (CC-BY-NC 4.0) License",
        "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
    ),
}
"""The three that GBIF accepts, each with its name and address."""


@dataclass(frozen=True, slots=True)
class Publication:
    title: str = ""
    creator: str = ""
    """A person as "Surname, Given name"; without a comma, an organisation."""
    contact: str = ""
    """An email address."""
    licence: str = ""
    description: str = ""
    country_code: str = ""
    blur_degrees: float | None = 0.1
    """The grid to which sensitive sites are blurred. None publishes every site exactly."""

    def require_complete(self) -> None:
        needed = ("title", "creator", "contact", "licence")
        if missing := [
            f"--{name}" for name in needed if not getattr(self, name).strip(" ,")
        ]:
            raise SurveyError(
                f"an archive must say whose it is and how it may be used; give {', '.join(missing)}"
            )
        if self.licence not in LICENCES:
            raise SurveyError(
                f"the licence is {self.licence!r}; GBIF accepts {', '.join(LICENCES)}"
            )
        if not re.fullmatch(r"[^@\s]+@[^@\s]+", self.contact):
            raise SurveyError(f"the contact is {self.contact!r}; give an email address")
        if not re.fullmatch(r"([A-Za-z]{2})?", self.country_code):
            raise SurveyError(
                f"the country is {self.country_code!r}; give its two-letter code, such as NL"
            )
