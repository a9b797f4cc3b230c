"""Keeps the chosen parts of a JSON document, in the document's own shape."""

from collections.abc import Sequence
from typing import Any

_NOTHING = object()


def select(document: Any, paths: Sequence[str]) -> tuple[Any, list[str]]:
    """The selection, and the paths that led nowhere. A path goes through every element of a list, or a numbered one."""
    reached: set[str] = set()
    kept = _keep(document, [(path, path) for path in paths], reached)
    return (document if kept is _NOTHING else kept), [path for path in paths if path not in reached]


def _keep(node: Any, wanted: list[tuple[str, str | None]], reached: set[str]) -> Any:
    """`wanted` holds each path with what is left of it, which is None at its end."""
    if not wanted:
        return _NOTHING
    ended = {path for path, rest in wanted if rest is None}
    reached |= ended
    going_on = [(path, rest) for path, rest in wanted if rest is not None]
    if isinstance(node, dict):
        children = ((key, _keep(child, _past(key, going_on), reached)) for key, child in node.items())
        kept: Any = {key: child for key, child in children if child is not _NOTHING}
    elif isinstance(node, list):
        through_all = [(path, rest) for path, rest in going_on if not rest.partition(".")[0].isdecimal()]
        if not node:
            reached.update(path for path, _ in through_all)
        elements = (_keep(each, [*through_all, *_past(str(at), going_on)], reached) for at, each in enumerate(node))
        kept = [element for element in elements if element is not _NOTHING]
    else:
        # A null says that there is no such object, which is an answer too.
        kept = None if node is None else _NOTHING
    return node if ended else kept


def _past(key: str, wanted: list[tuple[str, str]]) -> list[tuple[str, str | None]]:
    """The paths that lead through this key. It is compared as text, since keys such as `@odata.nextLink` hold dots."""
    return [
        (path, None if rest == key else rest[len(key) + 1 :])
        for path, rest in wanted
        if rest == key or rest.startswith(f"{key}.")
    ]
