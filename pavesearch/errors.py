"""The two errors that reach users as one line, without a traceback."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The command line exits with status 2."""


class StudyError(RuntimeError):
    """The input was fine but the work could not be done. The command line exits with status 1."""
