"""Errors that the user can correct. Each message is one line that names the cause."""

import reprlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # pytest imports this with our plugin, maybe from a Python that lacks pydantic
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

USER_ERROR_STATUS = 2
MAX_REPORTED_ERRORS = 10


class GazeError(ValueError):
    """A setting, a file or an input is invalid."""


class BadFrameError(GazeError):
    """One frame is invalid. Processing can continue with the next."""


class TransformError(GazeError):
    """Two frames are not connected in tf at the requested time."""


class EngineError(GazeError):
    """A backend cannot run a network correctly. Another backend or precision may succeed."""


def summarize_exception(error: Exception, limit: int = 300) -> str:
    """Return the exception's message on one line, truncated to `limit` characters."""
    return " ".join(str(error).split())[:limit]


def format_validation_error(error: "ValidationError") -> str:
    """Format up to `MAX_REPORTED_ERRORS` validation errors on one line, missing keys last."""
    missing_last = sorted(error.errors(), key=lambda details: details["type"] == "missing")
    return "; ".join(map(_format_error_details, missing_last[:MAX_REPORTED_ERRORS]))


def _format_error_details(details: "ErrorDetails") -> str:
    message = details["msg"].removeprefix("Value error, ")
    # Our own validators, whose type is value_error, name the value themselves.
    if details["type"] not in ("value_error", "json_invalid", "missing"):
        message += f", got {reprlib.repr(details['input'])}"
    location = " ".join(".".join(map(str, details["loc"])).split())
    return f"{location}: {message}" if location else message
