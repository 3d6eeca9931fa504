"""The one exception that stands for exit status 2."""


class ForksyncError(Exception):
    """The job could not be done. The message names the cause and what to do about it."""
