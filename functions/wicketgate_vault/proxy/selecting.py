"""Keeps the chosen parts of a JSON document, in the document's own shape."""

import json
from collections.abc import Sequence
from typing import Any

from wicketgate.errors import shorten

_NOTHING = object()


class _Number(str):
    """As the host spelt it, since a float would round an amount of money."""


def load_json(text: str | bytes) -> Any:
    """Raises RecursionError for a document that is nested too deeply, and ValueError for what is not JSON."""
    # The parser skips a byte order mark only in bytes.
    unmarked = text.lstrip("\ufeff") if isinstance(text, str) else text
    return json.loads(unmarked, parse_float=_Number, parse_int=_Number)


def parse_json(text: str | bytes) -> dict[str, Any] | list[Any] | None:
    try:
        document = load_json(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict | list) else None


def select(text: str, paths: Sequence[str]) -> tuple[str, str | None]:
    """The selection, and any notice. The request has been sent, so what cannot be selected from is given whole."""
    document = parse_json(text)
    if document is None:
        return text, "select was not applied, because the body is not a whole JSON object or list."
    reached: set[str] = set()
    try:
        selected = _spelt(_keep(document, [(path, path) for path in paths], reached))
    except RecursionError:
        return text, "select was not applied, because the body is nested too deeply."
    if not reached:
        return text, "select was not applied, because the body has none of its paths."
    missing = [shorten(path) for path in paths if path not in reached]
    notice = f"The body has nothing at: {', '.join(missing)}." if missing else None
    return selected.encode(errors="backslashreplace").decode(), notice


def _spelt(node: Any) -> str:
    if isinstance(node, dict):
        return "{" + ",".join(f"{_spelt(key)}:{_spelt(child)}" for key, child in node.items()) + "}"
    if isinstance(node, list):
        return "[" + ",".join(map(_spelt, node)) + "]"
    return node if isinstance(node, _Number) else json.dumps(node, ensure_ascii=False)


def _keep(node: Any, wanted: Sequence[tuple[str, str]], reached: set[str]) -> Any:
    """`wanted` holds each path with what is left of it. It goes through every element of a list, or a numbered one."""
    if isinstance(node, dict):
        children = ((key, _keep_under(key, child, wanted, reached)) for key, child in node.items())
        return {key: child for key, child in children if child is not _NOTHING}
    if not isinstance(node, list):
        # A null says that there is no such object, which is an answer too.
        return None if node is None else _NOTHING
    through_all = [(path, rest) for path, rest in wanted if not rest.partition(".")[0].isdecimal()]
    numbered = {rest.partition(".")[0] for _, rest in wanted}
    if not node:
        reached.update(path for path, _ in through_all)
    kept = []
    for index, element in enumerate(node):
        if str(index) in numbered:
            also = [(path, f"{index}.{rest}") for path, rest in through_all]
            kept.append(_keep_under(str(index), element, [*wanted, *also], reached))
        elif through_all:
            kept.append(_keep(element, through_all, reached))
    return [element for element in kept if element is not _NOTHING]


def _keep_under(key: str, child: Any, wanted: Sequence[tuple[str, str]], reached: set[str]) -> Any:
    """A key is compared as text, since some, such as `@odata.nextLink`, hold dots."""
    prefix = f"{key}."
    ending = [path for path, rest in wanted if rest == key]
    going_on = [(path, rest.removeprefix(prefix)) for path, rest in wanted if rest.startswith(prefix)]
    reached.update(ending)
    inside = _keep(child, going_on, reached) if going_on else _NOTHING
    return child if ending else inside
