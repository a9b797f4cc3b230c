"""A calendar on a CalDAV server. Requests go only to URLs made here, and nothing that the server says is passed on."""

import base64
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.outbound import Outbound, OutboundError, Response
from wicketgate_calendar import ics as text
from wicketgate_calendar.backend import Abilities, ProviderError, Resource
from wicketgate_calendar.events import event_id
from wicketgate_calendar.times import compact

LARGEST_REPLY_BYTES = 16_000_000
_DAV, _CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"
_STRONG_ETAG = re.compile(r'"[!#-~]{1,200}"')
# No `expand`: some servers ignore it, and others get it wrong.
_QUERY = (
    '<?xml version="1.0" encoding="utf-8"?><c:calendar-query xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">'
    '<d:prop><d:getetag/><c:calendar-data/></d:prop><c:filter><c:comp-filter name="VCALENDAR">'
    '<c:comp-filter name="VEVENT"><c:time-range start="{start}" end="{end}"/></c:comp-filter>'
    "</c:comp-filter></c:filter></c:calendar-query>"
)


class CalDavCalendar:
    def __init__(
        self,
        name: str,
        url: str,
        outbound: Outbound,
        logins: Callable[..., dict[str, Any]],
        *,
        may_invite: bool = False,
    ) -> None:
        self.abilities = Abilities(
            may_invite, notifies_attendees=True, finds_any_event=False, search_margin=timedelta(days=1)
        )
        self._name = name
        self._url = url
        self._outbound = outbound
        self._logins = logins

    def try_login(self, user: str, password: str, deadline: Deadline) -> dict[str, str]:
        login = {"host": urlsplit(self._url).netloc, "user": user, "password": password}
        trial = CalDavCalendar(self._name, self._url, self._outbound, lambda fresh: {self._name: login})
        trial.candidates(now := datetime.now(UTC), now + timedelta(days=1), deadline)
        return login

    def candidates(self, start: datetime, end: datetime, deadline: Deadline) -> list[Resource]:
        query = _QUERY.format(start=compact(start), end=compact(end))
        headers = {"Depth": "1", "Content-Type": "application/xml; charset=utf-8"}
        reply = self._send("REPORT", "", deadline, (207,), headers, query)
        try:
            root = ElementTree.fromstring(reply.body, forbid_dtd=True)
        except (ElementTree.ParseError, ValueError, LookupError):
            raise ProviderError("its reply is not XML, or declares a DTD or entities") from None
        if root.tag != f"{_DAV}multistatus":
            raise ProviderError("its reply is not a list of events")
        return [resource for response in root.findall(f"{_DAV}response") if (resource := self._listed(response))]

    def _listed(self, response: Element) -> Resource | None:
        try:
            place = urlsplit(urljoin(self._url, (response.findtext(f"{_DAV}href") or "?").strip()))
        except ValueError:
            raise ProviderError("it listed an event with a malformed address") from None
        own = urlsplit(self._url)
        path, collection = unquote(place.path), unquote(own.path)
        if place.hostname != own.hostname or not f"{path}/".startswith(collection) or "/../" in path:
            raise ProviderError("it listed an event outside the calendar")
        if path.rstrip("/") == collection.rstrip("/"):
            failed = " 2" not in response.findtext(f"{_DAV}status", " 200")
            if failed or response.findtext(f".//{_CALDAV}calendar-data"):
                raise ProviderError("it left out some of the events")
            return None
        found = [
            each for each in response.findall(f"{_DAV}propstat") if " 200" in (each.findtext(f"{_DAV}status") or "")
        ]
        etag, ics = (
            "".join(each.findtext(f"{_DAV}prop/{name}") or "" for each in found).strip()
            for name in (f"{_DAV}getetag", f"{_CALDAV}calendar-data")
        )
        return Resource(event_id(text.uid_of(text.lines_of(ics)) or path), etag[:202], ics)

    def get(self, event_id: str, deadline: Deadline) -> Resource | None:
        """Finds only events made here: they are named after their ID, and iCloud cannot look one up by UID."""
        reply = self._send("GET", f"{event_id}.ics", deadline, (200, 404, 410))
        if reply.status != 200:
            return None
        if not _STRONG_ETAG.fullmatch(etag := reply.headers.get("etag", "")):
            raise ProviderError("it gave no strong ETag, without which a change cannot be made safely")
        return Resource(event_id, etag, reply.body.decode(errors="replace"))

    def add(self, event_id: str, ics: str, deadline: Deadline) -> tuple[Resource, bool]:
        # Google ignores If-None-Match, so that header alone would not prevent an overwrite.
        if existing := self.get(event_id, deadline):
            return existing, True
        outcome = self._put(event_id, ics, {"If-None-Match": "*"}, deadline)
        stored = outcome if isinstance(outcome, Resource) else self.get(event_id, deadline)
        if stored is None:
            raise ProviderError("it has not confirmed the event, which is safe to send again with the same key")
        return stored, outcome == "refused"

    def replace(self, current: Resource, ics: str, deadline: Deadline) -> Resource | None:
        outcome = self._put(current.id, ics, {"If-Match": current.etag}, deadline)
        if not isinstance(outcome, str):
            return outcome
        if outcome == "refused":
            return None
        stored = self.get(current.id, deadline)
        if stored and (
            outcome == "stored" or text.values_of(stored.ics, text.REVISION) == text.values_of(ics, text.REVISION)
        ):
            return stored
        raise ProviderError("it has not confirmed the change, so read the event again to see whether its ETag moved on")

    def _put(self, event_id: str, ics: str, condition: dict[str, str], deadline: Deadline) -> Resource | str:
        """The stored resource, or else `stored`, `refused` or `unknown`."""
        headers = {"Content-Type": "text/calendar; charset=utf-8"} | condition
        try:
            # Half of the time is kept for finding out what became of it.
            reply = self._send(
                "PUT", f"{event_id}.ics", deadline.within(deadline.remaining / 2), (200, 201, 204, 412), headers, ics
            )
        except ProviderError as error:
            if error.may_have_run:
                return "unknown"
            raise
        if reply.status == 412:
            return "refused"
        # A server that altered what it was sent gives no ETag.
        etag = reply.headers.get("etag", "")
        return Resource(event_id, etag, ics) if _STRONG_ETAG.fullmatch(etag) else "stored"

    def _send(
        self,
        method: str,
        name: str,
        deadline: Deadline,
        expected: tuple[int, ...],
        headers: dict[str, str] | None = None,
        body: str = "",
    ) -> Response:
        login = self._login(fresh=False)
        reply = self._send_as(login, method, name, deadline, headers or {}, body)
        if reply.status == 401 and (rotated := self._login(fresh=True)) != login:
            reply = self._send_as(rotated, method, name, deadline, headers or {}, body)
        if reply.status in expected:
            return reply
        if reply.status == 507:
            raise ToolError("QUOTA_EXCEEDED", "The calendar's server has no room left.")
        if reply.status == 401:
            raise ProviderError("it refused the stored login")
        redirect = ", a redirect, so caldav_url is not the final address" if 300 <= reply.status < 400 else ""
        raise ProviderError(f"it answered HTTP {reply.status}{redirect}", may_have_run=reply.status >= 500)

    def _login(self, *, fresh: bool) -> str:
        login = self._logins(fresh=fresh).get(self._name) or self._logins(fresh=True).get(self._name)
        # Tied to its server, so that a changed caldav_url does not send the password somewhere else.
        if not login or login["host"] != urlsplit(self._url).netloc:
            raise ToolError("NOT_CONFIGURED", f"The operator must first run `wicketgate calendar login {self._name}`.")
        return "Basic " + base64.b64encode(f"{login['user']}:{login['password']}".encode()).decode()

    def _send_as(
        self, login: str, method: str, name: str, deadline: Deadline, headers: dict[str, str], body: str
    ) -> Response:
        # Apache changes the ETag of what it compresses.
        headers = headers | {"Authorization": login, "Accept-Encoding": "identity"}
        try:
            return self._outbound.send(
                method,
                self._url + name,
                headers=headers,
                body=body.encode() or None,
                deadline=deadline,
                max_bytes=LARGEST_REPLY_BYTES,
                keep_alive=True,
            )
        except OutboundError as error:
            causes = {
                "timeout": "it did not answer in time",
                "too_large": "its reply is too large; ask for less time",
                "malformed": "its reply is malformed",
            }
            raise ProviderError(causes.get(error.kind, str(error)), may_have_run=error.sent) from None
