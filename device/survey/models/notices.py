"""What must be said beside the counts of a trial model.

A trial model's counts are provisional: those of any other model replace them, and
they are not published until a person has reviewed them. The built-in finder is one.
"""

from collections.abc import Iterable, Sequence

from survey.names import UNKNOWN_FLOWER

FINDER_NAME = "built-in finder"
FINDER_NOTICE = (
    "The built-in finder counts every flower as an unknown flower until species are "
    "taught, and its counts have not been checked on this meadow."
)
TRIAL_NOTICE = (
    "The starter model is for trying the tool: do not use its counts as survey results."
)
"""For a trial model with species, as in surveys that the first release counted."""
SHORT_NAMES = {FINDER_NOTICE: FINDER_NAME, TRIAL_NOTICE: "starter model"}


def notice_for(trial_only: bool, species: Sequence[str]) -> str | None:
    """The notice for a model with these species, or None if it needs none."""
    if not trial_only:
        return None
    return FINDER_NOTICE if tuple(species) == (UNKNOWN_FLOWER,) else TRIAL_NOTICE


def joined_notices(notices: Iterable[str | None]) -> str | None:
    """Each of the notices once, as one text, or None if there is none."""
    return " ".join(sorted({notice for notice in notices if notice})) or None
