"""The frame and the small parts that all pages share."""

import time
from dataclasses import dataclass

from wicketgate_console.addresses import Addresses
from wicketgate_console.markup import Child, Html, in_order, tag
from wicketgate_console.provider import Person
from wicketgate_console.refusal import Refusal

SIGN_IN_PATH = "/console/sign-in"
SIGN_OUT_PATH = "/console/sign-out"


@dataclass(frozen=True)
class Viewer:
    person: Person
    now: float
    addresses: Addresses
    sign_out_url: str | None


def notice(refusal: Refusal, sign_in_at: str, form_was_dropped: bool) -> str:
    again = tag("a", "Sign in again", href=sign_in_at, class_="button primary") if refusal.offer_sign_in else None
    return page(
        refusal.title,
        tag("p", "Nothing was decided, and nothing was stored.", class_="warning") if form_was_dropped else None,
        tag("p", refusal.advice),
        refusal.to_copy and to_copy(refusal.to_copy),
        tag("p", again, to_inbox(), class_="onward"),
    )


def signed_out_page(at_issuer: str | None) -> str:
    return page(
        "Signed out",
        tag("p", "This browser holds no sign-in to the console any more.", _sign_out_link(at_issuer)),
        tag("p", to_inbox(), class_="onward"),
    )


def to_inbox(style: str = "") -> Html:
    return tag("a", "Go to the inbox", href="/console/", class_=f"button {style}")


def to_copy(link: str) -> Html:
    return tag("p", code(link), class_="copy")


def code(text: str) -> Html:
    return tag("code", in_order(text))


def who(identity: str, address: str | None) -> Child:
    """An issuer may let people choose their address, so the ID always stands beside it."""
    return [address and [tag("bdi", address), " "], code(identity)]


def moment(when: float, now: float) -> Child:
    return [time.strftime("%H:%M UTC", time.gmtime(when)), f" ({relative(when, now)})"]


def relative(when: float, now: float) -> str:
    minutes = int(abs(when - now) // 60)
    count, unit = (minutes // 60, "hour") if minutes >= 120 else (minutes, "minute")
    span = f"{count} {unit}{'s' * (count != 1)}" if count else "under a minute"
    return f"in {span}" if when > now else f"{span} ago"


def page(title: str, *content: Child, viewer: Viewer | None = None, reload_in: int | None = None) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="refresh", content=str(reload_in)) if reload_in else None,
        tag("title", f"{title} - Wicketgate"),
        tag("link", rel="icon", href="/console/static/icon.svg"),
        tag("link", rel="stylesheet", href="/console/static/console.css"),
        tag("script", type="module", src="/console/static/console.js"),
    )
    header = tag("header", tag("a", "Wicketgate", href="/console/"))
    body = tag("body", header, tag("main", tag("h1", title), content), _footer(viewer) if viewer else None)
    return "<!doctype html>" + tag("html", head, body, lang="en")


def _footer(viewer: Viewer) -> Html:
    identity = viewer.person.identity
    signed_in = tag(
        "span", "Signed in as ", who(identity, viewer.addresses.of(identity)), _sign_out_link(viewer.sign_out_url)
    )
    return tag(
        "footer", signed_in, tag("form", tag("button", "Sign out"), method="post", action=SIGN_OUT_PATH), class_="hint"
    )


def _sign_out_link(url: str | None) -> Child:
    return url and [" ", tag("a", "Sign out at your issuer", href=url)]
