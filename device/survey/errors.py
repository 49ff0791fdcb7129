"""Errors that are shown to the user as they are: each names the file, the cause and the way out."""


class SurveyError(Exception):
    """Something the user can mend."""


class NotAssessed(SurveyError):
    """A photo that cannot be given a trustworthy count. The message is the reason."""
