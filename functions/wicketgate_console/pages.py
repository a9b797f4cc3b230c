"""What people read."""

import math
from collections.abc import Iterable

from wicketgate.approvals.requests import LARGEST_VALUE_BYTES, Description, Panel, Request, Row, ValueEntry
from wicketgate_console.markup import Child, Html, tag
from wicketgate_console.provider import Person


def notice(title: str, text: str, sign_in_at: str | None = None) -> str:
    link = sign_in_at and tag("p", tag("a", "Sign in again", href=sign_in_at, class_="button"))
    return _page(title, tag("p", text), link)


def request_page(
    request: Request, described: Description, person: Person, id_token: str, entry_key: str | None, now: float
) -> str:
    """`entry_key` is given if a value is to be typed."""
    form = tag(
        "form",
        # Enter presses a form's first button. This one does nothing, so that no decision is made by accident.
        tag("button", formmethod="dialog", hidden=True),
        tag("input", type="hidden", name="id_token", value=id_token),
        described.entry and _hosts_to_tick(described.entry),
        entry_key and _value_field(request.token, entry_key),
        tag(
            "div",
            tag("button", "Refuse", name="decision", value="deny"),
            tag(
                "button",
                described.button,
                id="approve",
                name="decision",
                value="approve",
                class_="danger" if described.is_destructive else "primary",
                disabled=bool(entry_key),
            ),
            class_="buttons",
        ),
        method="post",
        action=f"/console/requests/{request.token}",
        autocomplete="off",
    )
    return _page(
        described.title,
        tag("p", described.effect, class_="warning" if described.is_destructive else "lead"),
        _facts(request, described, person, now),
        map(_panel, described.panels),
        form,
        tag("p", "Signed in as ", _code(person.identity), ". Your decision is recorded and final.", class_="hint"),
    )


def _facts(request: Request, described: Description, person: Person, now: float) -> Html:
    minutes = math.ceil((request.expires - now) / 60)
    return _table(
        [
            ("Asked by", [_code(request.requester), " (your own identity)" * (request.requester == person.identity)]),
            ("Through client", request.client and _code(request.client)),
            *map(_row, described.facts),
            ("Expires", f"Within {minutes} minute{'s' * (minutes != 1)}"),
        ]
    )


def _panel(panel: Panel) -> Html:
    badge = [" ", tag("span", "Unverified", class_="badge")] if panel.is_agents_words else None
    heading = tag("h2", panel.heading, badge)
    return tag("section", heading, _table(map(_row, panel.rows)), class_="words" if panel.is_agents_words else False)


def _row(row: Row) -> tuple[str, Child]:
    return row.label, [[_code(text) if row.is_code else tag("bdi", text), " "] for text in row.texts]


def _hosts_to_tick(entry: ValueEntry) -> Child:
    boxes = [
        tag("label", tag("input", type="checkbox", name="host", value=host), _code(host), class_="choice")
        for host in entry.hosts
    ]
    legend = tag("legend", "Tick each host that may receive it. Check the spelling.")
    return tag("section", tag("fieldset", legend, boxes)) if boxes else None


def _value_field(token: str, entry_key: str) -> Html:
    return tag(
        "section",
        tag("h2", tag("label", "Secret value", for_="value")),
        # It has no name, so no browser can submit it.
        tag(
            "textarea",
            id="value",
            rows="3",
            spellcheck="false",
            autocomplete="off",
            autocapitalize="off",
            autocorrect="off",
            aria_describedby="value-hint problem",
            data_token=token,
            data_key=entry_key,
            data_largest=str(LARGEST_VALUE_BYTES),
        ),
        tag("label", tag("input", type="checkbox", id="show"), "Show the value", class_="choice"),
        tag("p", "It is encrypted in this browser, and the console cannot open it.", id="value-hint", class_="hint"),
        tag("noscript", tag("p", "Encrypting needs JavaScript. Without it you can only refuse.", class_="warning")),
        tag("p", id="problem", role="alert"),
    )


def _code(text: str) -> Html:
    return tag("code", tag("bdi", text))


def _table(rows: Iterable[tuple[str, Child]]) -> Html:
    return tag("dl", ([tag("dt", label), tag("dd", value)] for label, value in rows if value))


def _page(title: str, *content: Child) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} - Wicketgate"),
        tag("link", rel="icon", href="/console/static/icon.svg"),
        tag("link", rel="stylesheet", href="/console/static/console.css"),
        tag("script", type="module", src="/console/static/console.js"),
    )
    body = tag("body", tag("header", "Wicketgate"), tag("main", tag("h1", title), content))
    return "<!doctype html>" + tag("html", head, body, lang="en")
