"""Errors that a caller or an operator is meant to read."""

import difflib
import traceback
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class ToolError(Exception):
    """A refusal or failure, shown to the agent as `CODE: message`. The message says the cause and what to do next."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


class InsufficientScope(ToolError):
    """A grant allows the call but the token does not, so signing in again would help."""

    def __init__(self, scope: str) -> None:
        super().__init__("INSUFFICIENT_SCOPE", f"The token lacks the scope {scope}. Sign in again and ask for it.")
        self.scope = scope


class OperatorError(Exception):
    """Something that the operator can put right. The command line prints it without a traceback."""


def not_granted(scopes: Iterable[str]) -> ToolError:
    return ToolError(
        "FORBIDDEN",
        f"No grant gives you {' or '.join(scopes)}. Signing in again will not help; ask the operator for a grant.",
    )


def shorten(text: str, limit: int = 80) -> str:
    """Someone else's text, made fit to quote on one line."""
    printable = "".join(character if character.isprintable() else "?" for character in text[:limit])
    return printable + ("..." if len(text) > limit else "")


def suggest(word: str, known: Iterable[str]) -> str:
    """A suffix for a message about a misspelt word, or nothing if no known word is close."""
    close = difflib.get_close_matches(word[:80], list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def describe_problem(problem: "ErrorDetails") -> str:
    """One validation problem as `path: cause`. It never quotes the input, which may be a secret."""
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{shorten(step, 40)}" for step in problem["loc"])
    cause = "is not known" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    return f"{path.removeprefix('.')}: {cause}" if path else cause


def trace_without_values(error: BaseException) -> str:
    """Where an unexpected exception came from. Its message is left out because libraries quote their input."""
    frames = (f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__))
    return f"{error_name(error)} at {' > '.join(frames)}"


def error_name(error: BaseException) -> str:
    return aws_error_code(error) or type(error).__name__


def aws_error_code(error: BaseException) -> str | None:
    """The code of a botocore ClientError, or None for anything else, without importing botocore."""
    response = getattr(error, "response", None)
    return response.get("Error", {}).get("Code") if isinstance(response, dict) else None
