"""Reads a .env file. Where programs disagree about what a line means, it stops rather than store a wrong secret."""

import io
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from dotenv.parser import parse_stream

from wicketgate.errors import OperatorError

_WRAPPED_BASE64 = re.compile(r"(?=.*[a-z])[A-Za-z0-9+/]+==?")
_SWALLOWED_LINE = re.compile(r"\n\s*(export\s+)?[A-Z_][A-Z0-9_]*=[^=\s\"']")
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"


def read_env_file(path: Path, wanted: Callable[[str], bool]) -> dict[str, str]:
    """`${NAME}` is not expanded, since a password may hold it. No message quotes a line.

    A value that is not wanted may be doubtful, as long as it is clear where it ends.
    """
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise OperatorError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    values: dict[str, str] = {}
    for key, value, original, error in parse_stream(io.StringIO(text)):
        raw = original.string.strip()
        if error or "\0" in raw or (key and value is None):
            doubt: str | None = "expected NAME=VALUE in UTF-8, with any quotes closed"
        elif key is None or value is None:
            continue
        elif values.setdefault(key, value) != value and wanted(key):
            doubt = "this name has another value further up; keep one"
        else:
            doubt = _doubt_about_extent(key, raw) or (_doubt_about_value(value, raw) if wanted(key) else None)
        if doubt:
            line = original.line + original.string[: original.string.find(raw)].count("\n")
            raise OperatorError(f"{path}, line {line}: {doubt}. Nothing was stored.")
    return values


def _doubt_about_extent(key: str, raw: str) -> str | None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", key) or (len(key) > 3 and _WRAPPED_BASE64.fullmatch(raw)):
        return "this is no NAME=VALUE; if it continues the value above, put all of that value in quotes"
    return "a quote seems to stay open over the next NAME=VALUE" if _SWALLOWED_LINE.search(raw) else None


def _doubt_about_value(value: str, raw: str) -> str | None:
    spelt = raw.partition("=")[2].lstrip()
    quote = spelt[0] if spelt.startswith(("'", '"')) else ""
    if any(unicodedata.category(character) in ("Cf", "Zs") for character in value.replace(" ", "")):
        return "the value holds an invisible character or a special space; if that is meant, use `wicketgate vault put`"
    if not quote:
        return (
            "the value has a stray, curly or back quote; use a pair of straight ones"
            if value != value.strip(_QUOTES)
            else None
        )
    if re.search(r'\\[^n"]' if quote == '"' else r"\\[\\']", spelt):
        return "programs disagree about this backslash; store the value with `wicketgate vault put`"
    return None
