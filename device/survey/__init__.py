"""Count wildflowers in top-view photos, and keep the records of a survey.

`Model` counts a photo, and `Survey` is a folder of photos with their counts::

    import survey

    result = survey.Model.load().count("plot.jpg", area_m2=1)
    print(result.counts)

    with survey.Survey.open("my-survey") as s:
        s.add_photos("card/", site="Dommel", plot="1")
        visits = s.visits().to_pandas()

The names in `__all__` are the public API, which `docs/python.md` describes. The
subpackages are internal, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from survey.errors import NotAssessed, SurveyError

if TYPE_CHECKING:
    from survey.api.model import Model
    from survey.api.result import Result
    from survey.api.survey import Survey
    from survey.api.table import Table
    from survey.records.status import Status
    from survey.reports.publication import Publication
    from survey.workflows.recounting import RecountChanges
    from survey.workflows.results import Detection

__all__ = [
    "Detection",
    "Model",
    "NotAssessed",
    "Publication",
    "RecountChanges",
    "Result",
    "Status",
    "Survey",
    "SurveyError",
    "Table",
]

# These are imported on first use, so that `import survey` stays quick.
_MODULE_OF = {
    "Detection": "survey.workflows.results",
    "Model": "survey.api.model",
    "Publication": "survey.reports.publication",
    "RecountChanges": "survey.workflows.recounting",
    "Result": "survey.api.result",
    "Status": "survey.records.status",
    "Survey": "survey.api.survey",
    "Table": "survey.api.table",
}

# Type checkers do not see this function, so they still report a misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'survey' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
