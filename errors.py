"""Faults that the user can put right. Anything else is a bug of ours and keeps its traceback."""


class BeamscribeError(Exception):
    """Shown as one line that names the culprit, the cause and, where there is one, the remedy."""


class InputError(BeamscribeError, ValueError):
    """A recording, corpus or model file cannot be used."""


class ConfigError(BeamscribeError, ValueError):
    """A setting is unknown or cannot apply."""


def describe(error: Exception) -> str:
    """One of our errors, or one from the operating system, as the line that the user sees."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename2 or error.filename or 'Cannot write'}: {error.strerror}."
    return str(error)
