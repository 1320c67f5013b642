"""Errors, sorted by who must act."""


class HydrantError(Exception):
    """Something a person can put right. The message is written for them and shown as it is."""


class ConfigError(HydrantError):
    """The configuration, or a value that it refers to, is wrong or missing."""


class BackendError(HydrantError):
    """A storage or compute service failed. A write may or may not have happened.

    A worker lets this one through, so that its ring comes back and the work is tried again.
    """


class ToolError(Exception):
    """A tool could not do what was asked. The message tells the model what to do next."""


class QuotingError(ToolError):
    """Its message holds outside content, and so marks the session."""


def first_of(error: Exception) -> Exception:
    """The error inside a task group's wrapping, so that callers can tell it by its type."""
    return first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
