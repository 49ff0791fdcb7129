"""The scientific names under which a Darwin Core Archive publishes the labels."""

import re
from dataclasses import dataclass

from survey.names import UNNAMED, species_name
from survey.records.entries import Species

KINGDOM = "Plantae"
_BINOMIAL = re.compile(r"[A-Z][a-z]+ (× ?)?[a-z-]{3,}")


@dataclass(frozen=True, slots=True)
class Taxon:
    """The scientific name and rank that a survey's label is published as."""

    name: str
    rank: str | None
    label: str
    facts: Species


def taxon_of(label: str, facts: Species) -> Taxon:
    """Return the most precise taxon that is certain for a label.

    A working name such as "yellow composite" must not be published as a scientific
    name. It is published as its family if that is known, and else as the kingdom.
    """
    if facts.scientific_name:
        name = facts.scientific_name
    elif label not in UNNAMED and _BINOMIAL.fullmatch(species_name(label)):
        name = species_name(label)
    else:
        name = facts.family or KINGDOM
    return Taxon(name, _rank(name, facts), label, facts)


def _rank(name: str, facts: Species) -> str | None:
    if name == KINGDOM:
        return "kingdom"
    if name == facts.family or name.endswith("aceae"):
        return "family"
    if name.isalpha():
        return "genus"
    if _BINOMIAL.fullmatch(name):
        return "species"
    return None
