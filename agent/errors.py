"""The error that the command line and the web page show as it is, without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the thing, the cause and the fix."""


class NotFoundError(UserError):
    """The monitor, incident or version asked for does not exist."""
