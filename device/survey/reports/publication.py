"""The details of a Darwin Core Archive that only its publisher can give."""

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
"""These are the three licences that GBIF accepts, each with its title and URL."""
BLUR_DEGREES = (1, 0.1, 0.01, 0.001)


@dataclass(frozen=True, slots=True)
class Publication:
    """Who publishes an archive, on what terms, and how much it is blurred."""

    title: str = ""
    creator: str = ""
    """A person is written "Surname, Given name". Anything else is an organisation."""
    contact: str = ""
    """This is an email address."""
    licence: str = ""
    description: str = ""
    country_code: str = ""
    blur_degrees: float | None = 0.1
    """Sensitive sites are blurred to a grid of this size. With None, no site is."""

    def require_complete(self) -> None:
        """Raise an error if a detail is missing or malformed."""
        needed = ("title", "creator", "contact", "licence")
        missing = [
            f"--{name}" for name in needed if not getattr(self, name).strip(" ,")
        ]
        if missing:
            raise SurveyError(
                "an archive must say whose it is and how it may be used; "
                f"give {', '.join(missing)}"
            )
        if self.licence not in LICENCES:
            raise SurveyError(
                f"the licence is {self.licence!r}; GBIF accepts {', '.join(LICENCES)}"
            )
        if not re.fullmatch(r"[^@\s]+@[^@\s]+", self.contact):
            raise SurveyError(f"the contact is {self.contact!r}; give an email address")
        if not re.fullmatch(r"([A-Za-z]{2})?", self.country_code):
            raise SurveyError(
                f"the country is {self.country_code!r}; "
                "give its two-letter code, such as NL"
            )
        if self.blur_degrees is not None and self.blur_degrees not in BLUR_DEGREES:
            raise SurveyError(
                f"blur_degrees is {self.blur_degrees!r}; choose from "
                f"{', '.join(map(str, BLUR_DEGREES))}, or None for exact positions"
            )
