"""The page on which a request is decided, and the one that says what came of it."""

import math

from wicketgate.approvals.requests import LARGEST_VALUE_BYTES, Description, Request, ValueEntry
from wicketgate.approvals.store import Case
from wicketgate_console.admission import BARRED, decides_until, may_approve
from wicketgate_console.deciding import LONGEST_REASON
from wicketgate_console.describing import description_of
from wicketgate_console.flow import Flow
from wicketgate_console.markup import Child, Html, tag
from wicketgate_console.pages.layout import Viewer, code, moment, page, to_copy, to_inbox, who
from wicketgate_console.pages.rows import panel, row, table
from wicketgate_console.standing import Standing


def request_page(request: Request, viewer: Viewer, flow: Flow, link: str, entry_key: str | None) -> str:
    """`entry_key` is given if a value is to be typed."""
    described, can_approve = description_of(request), may_approve(viewer.person, request)
    sign_in_ends = decides_until(viewer.person, request)
    hint: Child = ["This sign-in can decide until ", moment(sign_in_ends, viewer.now), ". "]
    return page(
        described.title,
        tag("p", described.effect, class_="warning" if described.is_destructive else "lead")
        if can_approve
        else [tag("p", BARRED, " You can refuse it, or pass this link on.", class_="warning"), to_copy(link)],
        table([*_facts(request, viewer), ("Open until", moment(request.expires, viewer.now))]),
        map(panel, described.panels),
        _form(described, flow, can_approve, entry_key),
        tag(
            "p", hint if sign_in_ends < request.expires else None, "Your decision is recorded and final.", class_="hint"
        ),
        viewer=viewer,
    )


def result_page(case: Case, standing: Standing, viewer: Viewer, was_late: bool) -> str:
    request, deadline = case.request, standing.deadline
    late = "Your decision came too late, and did not count. Anything that you typed was dropped."
    decided: list[tuple[str, Child]] = [
        ("Decided by", case.decided_by and who(case.decided_by, viewer.addresses.of(case.decided_by))),
        ("Decided at", moment(case.decided_at, viewer.now) if case.decided_at else None),
    ]
    return page(
        standing.title,
        tag("p", late, class_="warning") if was_late and standing.tone != "nothing" else None,
        tag(
            "p",
            standing.text,
            [" Tell it to do so before ", moment(deadline, viewer.now), "."] if deadline else None,
            class_=f"outcome {standing.tone}",
        ),
        table([("Request", description_of(request).title), *_facts(request, viewer), *decided]),
        tag("p", to_inbox("primary"), class_="onward"),
        viewer=viewer,
        reload_in=math.ceil(deadline - viewer.now) if deadline else None,
    )


def _facts(request: Request, viewer: Viewer) -> list[tuple[str, Child]]:
    own = " (your own identity)" * (request.requester == viewer.person.identity)
    return [
        ("Asked by", [who(request.requester, viewer.addresses.of_requester(request)), own]),
        ("Through client", request.client and code(request.client)),
        *map(row, description_of(request).facts),
    ]


def _form(described: Description, flow: Flow, can_approve: bool, entry_key: str | None) -> Html:
    approve = tag(
        "button",
        described.button,
        id="approve",
        name="decision",
        value="approve",
        class_="danger" if described.is_destructive else "primary",
        disabled=bool(entry_key),
    )
    return tag(
        "form",
        # Enter presses a form's first button. This one does nothing, so that no decision is made by accident.
        tag("button", formmethod="dialog", hidden=True),
        tag("input", type="hidden", name="flow", value=flow.id),
        described.entry and _hosts_to_tick(described.entry),
        entry_key and _value_field(flow.token, entry_key),
        _reason_field(),
        entry_key and tag("p", id="problem", role="alert"),
        tag(
            "div",
            tag("button", "Refuse", name="decision", value="deny"),
            approve if can_approve else None,
            class_="buttons",
        ),
        method="post",
        action=f"/console/requests/{flow.token}",
        autocomplete="off",
    )


def _reason_field() -> Html:
    """It starts folded, so that nobody takes it for the place where a secret goes."""
    return tag(
        "details",
        tag("summary", "Give a reason for refusing"),
        tag("label", "Reason, which the agent will read", for_="reason", class_="hint"),
        tag("input", type="text", id="reason", name="reason", maxlength=str(LONGEST_REASON)),
        class_="reason",
    )


def _hosts_to_tick(entry: ValueEntry) -> Child:
    # A new secret's hosts are the agent's proposal. A replacement's are those that the secret has now.
    are_kept = not entry.by_requester
    boxes = [
        tag(
            "label",
            tag("input", type="checkbox", name="host", value=host, checked=are_kept),
            code(host),
            class_="choice",
        )
        for host in entry.hosts
    ]
    legend = "Untick any host that may no longer receive it." if are_kept else "Tick each host that may receive it."
    return tag("section", tag("fieldset", tag("legend", legend, " Check the spelling."), boxes)) if boxes else None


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
    )
