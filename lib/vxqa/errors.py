"""The one exception that is the user's to mend."""


class StudyError(Exception):
    """A problem with settings, data, models or files. Its message is one line: the cause, then the remedy."""
