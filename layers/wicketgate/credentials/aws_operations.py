"""Finds every operation that AWS could take a request to name. Where parsers differ, each reading counts."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote, unquote_plus

from wicketgate.errors import ToolError

TARGET = "x-amz-target"
# Some query APIs take Operation as another name for Action.
_SELECTOR = re.compile(r"(action|operation)([.\[].*)?", re.IGNORECASE)
_IGNORABLE = re.compile(r"[\x00-\x20\s\ufeff\ufffd]")
_RPC_PATH = re.compile(r"/service/+[^/]+/+operation/+([^/]*)", re.IGNORECASE)
_PLAIN_CHARSET = re.compile(r"""charset=("?)(utf-8|us-ascii)\1\s*(;|$)""")


def denied(message: str) -> ToolError:
    return ToolError("POLICY_DENIED", message)


def header_name(name: str) -> str:
    """Some servers read an underscore as a hyphen."""
    return name.lower().replace("_", "-")


def parameters(text: str) -> Iterator[tuple[str, str]]:
    """Those of a query or a form, with repeats."""
    for pair in re.finditer("[^&;]+", text):
        name, _, value = pair[0].partition("=")
        yield _IGNORABLE.sub("", unquote_plus(name)), unquote_plus(value)


def in_parameters(text: str) -> set[str]:
    return {value for name, value in parameters(text) if _SELECTOR.fullmatch(name)}


def in_path(path: str) -> set[str]:
    return set(_RPC_PATH.findall(unquote(path)))


def in_headers(headers: Mapping[str, str]) -> set[str]:
    """A target is `Service.Operation`. One of any other form is returned whole, and so is in no list."""
    targets = (value for name, value in headers.items() if header_name(name) == TARGET)
    return {target.rpartition(".")[2] if re.fullmatch(r"[\w.-]+", target) else target for target in targets}


def in_body(headers: Mapping[str, str], body: bytes) -> set[str]:
    """Every body is read as a form, because a service need not believe the Content-Type."""
    for name, value in ((header_name(name), value.lower()) for name, value in headers.items()):
        if name == "content-encoding" and value != "identity":
            raise denied("A signed request cannot have a Content-Encoding, which could hide an Action. Send it plain.")
        if name == "content-type" and ("multipart" in value or "charset" in _PLAIN_CHARSET.sub("", value)):
            raise denied("A signed body must be UTF-8 and not multipart, since anything else could hide an Action.")
    return in_parameters(body.decode(errors="replace"))
