"""How a plugin says what went wrong. The agent shows the message as it is, less any secrets."""


class PluginError(Exception):
    """A failure whose message names the thing, the cause and the fix."""


class RetryableError(PluginError):
    """Trying again may work. `retry_after` is the wait, in seconds, that the other side asked for."""

    def __init__(self, message: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class PermanentError(PluginError):
    """Trying again will not work until someone acts.

    From a notifier, the alert is set aside as undeliverable. A source is still polled on schedule.
    """
