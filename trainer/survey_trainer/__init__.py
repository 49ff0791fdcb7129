"""Trains and scores models on labelled photos.

>>> import survey_trainer
>>> card = survey_trainer.fit("labelled-photos/", out="runs/meadow")
>>> survey_trainer.evaluate("labelled-photos/", model="runs/meadow").scores["ap50"]
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survey_trainer.api import Evaluation, evaluate, fit

__all__ = ["Evaluation", "evaluate", "fit"]


def __getattr__(name: str) -> Any:
    """Loads the library on first use, so that the commands start quickly."""
    if name in __all__:
        from survey_trainer import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
