"""What people read."""

import math
from collections.abc import Iterable, Mapping

from wicketgate.vault.approvals import LARGEST_VALUE_BYTES, Draft, Request
from wicketgate.vault.names import spelt_out
from wicketgate_console.markup import Child, Html, tag
from wicketgate_console.provider import Person

_ALL_ELSE_STAYS = "Its name, description, tags and policy stay as they are, except that it keeps only the hosts below."
# The title, what would happen, and the button that makes it so.
_ACTIONS = {
    "enter_secret": (
        "An agent asks you for a secret",
        "What you type is stored in the vault. The agent gets a handle with which to use it, within the policy below. "
        "If its name is taken in the meantime, its ID is added to the name.",
        "Encrypt and store",
    ),
    "overwrite_secret": (
        "An agent asks to replace a secret",
        "A random value takes the place of the present one. Whatever relies on the present value may stop working. "
        + _ALL_ELSE_STAYS,
        "Replace the secret",
    ),
    "delete_secret": (
        "An agent asks to delete a secret",
        "Its handles and leases stop working. An operator can restore it for 30 days.",
        "Delete the secret",
    ),
    "break_glass_reveal": (
        "An agent asks to see a secret",
        "The value itself goes to the agent, and so to its model and its transcript. This cannot be taken back.",
        "Reveal the secret",
    ),
}
_TYPED_REPLACEMENT = (
    "An agent asks you to replace a secret",
    "What you type takes the place of the present value. Whatever relies on that value may stop working. "
    + _ALL_ELSE_STAYS,
    "Encrypt and replace",
)


def notice(title: str, text: str, sign_in_at: str | None = None) -> str:
    link = sign_in_at and tag("p", tag("a", "Sign in again", href=sign_in_at, class_="button"))
    return _page(title, tag("p", text), link)


def request_page(request: Request, person: Person, id_token: str, entry_key: str | None, now: float) -> str:
    """`entry_key` is given if a value is to be typed."""
    title, effect, button = _TYPED_REPLACEMENT if entry_key and request.secret else _ACTIONS[request.action]
    destructive = request.secret is not None
    form = tag(
        "form",
        # Enter presses a form's first button. This one does nothing, so that no decision is made by accident.
        tag("button", formmethod="dialog", hidden=True),
        tag("input", type="hidden", name="id_token", value=id_token),
        request.draft and _policy(request.draft, typed=bool(entry_key)),
        entry_key and _value_field(request.token, entry_key),
        tag(
            "div",
            tag("button", "Refuse", name="decision", value="deny"),
            tag(
                "button",
                button,
                id="approve",
                name="decision",
                value="approve",
                class_="danger" if destructive else "primary",
                disabled=bool(entry_key),
            ),
            class_="buttons",
        ),
        method="post",
        action=f"/console/requests/{request.token}",
        autocomplete="off",
    )
    return _page(
        title,
        tag("p", effect, class_="warning" if destructive else "lead"),
        _facts(request, person, now),
        _agents_words(request),
        form,
        tag("p", "Signed in as ", _code(person.identity), ". Your decision is recorded and final.", class_="hint"),
    )


def _facts(request: Request, person: Person, now: float) -> Html:
    secret, minutes = request.secret, math.ceil((request.expires - now) / 60)
    return _table(
        {
            "Asked by": [_code(request.requester), " (your own identity)" * (request.requester == person.identity)],
            "Through client": request.client and _code(request.client),
            "Vault": _code(request.vault),
            "Secret": [_code(spelt_out(secret.name)), " ", tag("small", secret.id)] if secret else "A new one",
            "Version": secret and str(secret.version),
            "Version in Secrets Manager": secret and secret.source_version,
            "Expires": f"Within {minutes} minute{'s' * (minutes != 1)}",
        }
    )


def _agents_words(request: Request) -> Html:
    words: dict[str, Child] = {"Reason": tag("bdi", request.reason) if request.reason else tag("em", "None given")}
    # A replacement keeps all of these, whatever its draft says.
    if (draft := request.draft) and not request.secret:
        texts = {
            "Name": spelt_out(draft.name),
            "Description": draft.description,
            "Tags": ", ".join(draft.tags),
            "Folder": draft.folder_id,
        }
        words |= {label: tag("bdi", text) for label, text in texts.items() if text}
    return tag(
        "section",
        tag("h2", "The agent's own words ", tag("span", "Unverified", class_="badge")),
        _table(words),
        class_="words",
    )


def _policy(draft: Draft, *, typed: bool) -> Html:
    policy = draft.policy
    boxes = [
        tag("label", tag("input", type="checkbox", name="host", value=host), _code(host), class_="choice")
        for host in policy.hosts
    ]
    confirm = typed and bool(boxes)
    rows: dict[str, Child] = {
        "Hosts": None if confirm else _codes(policy.hosts, "None"),
        "Sent as": _code(policy.form),
        "Also in headers": _codes(policy.headers[1:], ""),
        "Methods": _codes(policy.methods, "None"),
        "Paths": _codes(policy.paths, "Any"),
        "Commands": _codes(policy.commands, "None"),
        "Needs a lease": "Yes" if policy.lease_required else "No",
        "Can be revealed": "Yes, with an approval each time" if policy.reveal else "No",
        "New value": f"{draft.byte_length} random bytes" if draft.byte_length else None,
    }
    legend = tag("legend", "Tick each host that may receive it. Check the spelling.")
    return tag(
        "section",
        tag("h2", "Where the value may go"),
        tag("fieldset", legend, boxes) if confirm else None,
        _table(rows),
    )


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
        tag("p", "It is encrypted in this browser, and only the vault can open it.", id="value-hint", class_="hint"),
        tag("noscript", tag("p", "Encrypting needs JavaScript. Without it you can only refuse.", class_="warning")),
        tag("p", id="problem", role="alert"),
    )


def _code(text: str) -> Html:
    return tag("code", tag("bdi", text))


def _codes(texts: Iterable[str], otherwise: str) -> Child:
    return [[_code(text), " "] for text in texts] or otherwise


def _table(rows: Mapping[str, Child]) -> Html:
    return tag("dl", ([tag("dt", label), tag("dd", value)] for label, value in rows.items() if value))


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
