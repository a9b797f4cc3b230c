"""What to show of a request. One of format 1 has no description, so its fields are shown as they were stored."""

from collections.abc import Iterator
from typing import Any

from wicketgate.approvals.requests import Description, Panel, Request, Row, ValueEntry


def description_of(request: Request) -> Description:
    if request.description:
        return request.description
    fields, is_typed = request.model_extra or {}, request.action == "enter_secret"
    is_new = fields.get("secret") is None
    rows = tuple(_rows("", {"reason": request.reason, **fields}))
    return Description(
        title=f"An agent asks for: {request.action.replace('_', ' ')}",
        effect="This request was made before an upgrade. Names and reasons in it are the agent's own words.",
        button="Encrypt and store" if is_typed else "Approve",
        is_destructive=not is_new,
        panels=(Panel(heading="The request as it was stored", rows=rows, is_agents_words=True),),
        entry=ValueEntry(hosts=fields["draft"]["policy"]["hosts"], by_requester=is_new) if is_typed else None,
    )


def _rows(path: str, value: Any) -> Iterator[Row]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _rows(f"{path} {name}".strip(), inner)
    elif value:
        yield Row(label=path, texts=tuple(map(str, value if isinstance(value, list) else [value])))
