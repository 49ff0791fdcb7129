"""This module collects a dataset's problems, so that all can be reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import yaml

from survey.errors import SurveyError

_PARSING_ERRORS = (
    ValueError,
    TypeError,
    AttributeError,
    OSError,
    ExpatError,
    ParseError,
    yaml.YAMLError,
)


@contextmanager
def collect_problem(problems: list[str], where: object) -> Iterator[None]:
    """Catch a parsing error in the block, and add it to `problems`.

    `where` is the file, line or object that the message starts with.
    """
    try:
        yield
    except KeyError as error:
        problems.append(f"{where}: {error} is missing")
    except SurveyError as error:
        # These errors name their file already.
        problems.append(str(error))
    except RecursionError:
        problems.append(f"{where} is nested too deeply")
    except _PARSING_ERRORS as error:
        problems.append(f"{where}: {error}")
