"""The error that users are meant to read."""


class FocalError(ValueError):
    """Bad input or a missing resource. The message is one line and names the cause."""


def first_line(error: BaseException) -> str:
    """Shortens a library's error so that it fits inside a `FocalError`."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
