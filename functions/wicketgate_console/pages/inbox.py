"""The page that lists requests."""

from urllib.parse import urlencode

from wicketgate_console.inbox import Inbox, Line
from wicketgate_console.markup import Child, Html, tag
from wicketgate_console.pages.layout import SIGN_IN_PATH, Viewer, code, page, relative, who


def inbox_page(inbox: Inbox, viewer: Viewer) -> str:
    count = "1 request waits" if inbox.total == 1 else f"{inbox.total:,} requests wait"
    lead = (
        f"{count} for you, oldest first. Each takes a sign-in of its own." if inbox.total else "Nothing waits for you."
    )
    decided = [tag("h2", "Decided lately"), tag("ol", (_decided(line, viewer) for line in inbox.decided))]
    return page(
        "Inbox",
        tag("p", lead, class_="lead"),
        tag("ol", (_waiting(line, viewer.now) for line in inbox.waiting), id="waiting") if inbox.waiting else None,
        _paging(inbox),
        tag("section", decided, id="decided") if inbox.decided else None,
        tag("p", tag("a", "Sign in as someone else", href=SIGN_IN_PATH), class_="hint"),
        viewer=viewer,
    )


def _waiting(line: Line, now: float) -> Html:
    times = f"Asked {relative(line.created, now)}, expires {relative(line.expires, now)}"
    title = tag("a", line.title, href=f"/console/requests/{line.token}")
    return tag("li", title, _about(line), tag("p", times, class_="hint"))


def _decided(line: Line, viewer: Viewer) -> Html:
    badge = tag("span", line.standing.title, class_=f"badge {line.standing.tone}") if line.standing else None
    by = who(line.decided_by, viewer.addresses.of(line.decided_by))
    when = tag("p", f"Decided {relative(line.decided_at, viewer.now)} by ", by, class_="hint")
    return tag("li", tag("strong", line.title), " ", badge, _about(line), when)


def _about(line: Line) -> Child:
    facts = tag("p", ([code(fact), " "] for fact in line.facts))
    return [facts, tag("p", "For ", who(line.requester, line.address), class_="hint")]


def _paging(inbox: Inbox) -> Child:
    later = inbox.total - inbox.earlier - len(inbox.waiting)
    links = [tag("a", "Back to the oldest", href="/console/", class_="button")] if inbox.earlier else []
    if later:
        address = f"/console/?{urlencode({'after': inbox.waiting[-1].place})}"
        links.append(tag("a", f"Newer requests ({later:,})", href=address, class_="button"))
    return tag("nav", links, class_="onward") if links else None
