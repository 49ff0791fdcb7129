"""These errors are shown to the user as they are.

Each message names the file, the cause and the way out.
"""


class SurveyError(Exception):
    """This is a problem that the user can mend."""


class NotAssessed(SurveyError):
    """A photo cannot be given a trustworthy count. The message is the reason."""
