"""A calendar on a CalDAV server. Requests go only to URLs made here, and agents get none of the server's words."""

import base64
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element
from zoneinfo import ZoneInfo

from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError, shorten
from wicketgate.outbound import Outbound, OutboundError, Response
from wicketgate_calendar import ics as text
from wicketgate_calendar.backend import Abilities, ProviderError, Resource, too_many_events
from wicketgate_calendar.events import Unreadable
from wicketgate_calendar.multistatus import address_of, is_calendar, path_within, resource_in, responses_in
from wicketgate_calendar.recurrence import expand
from wicketgate_calendar.times import compact

LARGEST_REPLY_BYTES = 16_000_000
# Open-Xchange leaves out the quotes.
_STRONG_ETAG = re.compile(r'"[!#-~]{1,200}"|(?!W/)[!#-~]{1,200}')
# No `expand`: some servers ignore it, and others get it wrong.
_QUERY = (
    '<?xml version="1.0" encoding="utf-8"?><c:calendar-query xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">'
    '<d:prop><d:getetag/><c:calendar-data/></d:prop><c:filter><c:comp-filter name="VCALENDAR">'
    '<c:comp-filter name="VEVENT">{}</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>'
)
_KINDS = '<?xml version="1.0" encoding="utf-8"?><propfind xmlns="DAV:"><prop><resourcetype/></prop></propfind>'
_XML = {"Content-Type": "application/xml; charset=utf-8"}
_FILTER_IS_UNKNOWN = (400, 403, 412, 422, 500, 501)
_CALENDARS_NAMED = 10
_UTC = ZoneInfo("UTC")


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
        self._is_known_to_be_a_calendar = self._finds_series = False

    def try_login(self, user: str, password: str, deadline: Deadline) -> dict[str, str]:
        login = {"host": urlsplit(self._url).netloc, "user": user, "password": password}
        trial = CalDavCalendar(self._name, self._url, self._outbound, lambda fresh: {self._name: login})
        trial._check_address(deadline)
        trial.candidates(now := datetime.now(UTC), now + timedelta(days=1), deadline)
        return login

    def _check_address(self, deadline: Deadline) -> None:
        """For the operator, who alone may learn the addresses of other calendars."""
        described = self._describe("0", deadline)
        self._is_known_to_be_a_calendar = any(map(is_calendar, described))
        listed = described if self._is_known_to_be_a_calendar else self._describe("1", deadline)
        addresses = [address_of(each, self._url) for each in listed if is_calendar(each)]
        named = ", ".join(shorten(address, 200) for address in addresses[:_CALENDARS_NAMED])
        if not self._is_known_to_be_a_calendar:
            below = f" These calendars are below it: {named}" if named else ""
            raise ToolError("NOT_CONFIGURED", f"caldav_url is not a calendar.{below}")
        if all(path_within(address, self._url) is None for address in addresses):
            raise ToolError("NOT_CONFIGURED", f"The server calls this calendar {named}. Use that as caldav_url.")

    def _describe(self, depth: str, deadline: Deadline) -> list[Element]:
        return responses_in(self._send("PROPFIND", "", deadline, (207,), _XML | {"Depth": depth}, _KINDS).body)

    def candidates(self, start: datetime, end: datetime, deadline: Deadline) -> list[Resource]:
        found = self._query(f'<c:time-range start="{compact(start)}" end="{compact(end)}"/>', deadline)
        # The folder that holds a user's calendars answers a query too, with no events.
        if not (self._is_known_to_be_a_calendar or found):
            self._is_known_to_be_a_calendar = any(map(is_calendar, self._describe("0", deadline)))
            if not self._is_known_to_be_a_calendar:
                advice = f"`wicketgate calendar login {self._name}` shows the operator which there are."
                raise ToolError("NOT_CONFIGURED", f"Its caldav_url is not a calendar. {advice}")
        self._finds_series |= any(_is_a_series_from_before(each, start) for each in found)
        return found if self._finds_series else found + self._omitted_series(found, start, end, deadline)

    def _omitted_series(
        self, found: list[Resource], start: datetime, end: datetime, deadline: Deadline
    ) -> list[Resource]:
        """Some servers match a series by its first occurrence alone, which would make its later ones free time."""
        try:
            every_series = self._query('<c:prop-filter name="RRULE"/>', deadline)
        except ProviderError as error:
            if error.status not in _FILTER_IS_UNKNOWN:
                raise
            every_series = self._query("", deadline)
        known, omitted = {each.id for each in found}, []
        for series in (each for each in every_series if each.id not in known):
            try:
                omitted += [series] if expand(series.ics, _UTC, start, end, deadline) else []
            except Unreadable:
                omitted += [series] if _may_run_between(series.ics, start, end) else []
        if not deadline.remaining:
            raise too_many_events()
        return omitted

    def _query(self, test: str, deadline: Deadline) -> list[Resource]:
        reply = self._send("REPORT", "", deadline, (207,), _XML | {"Depth": "1"}, _QUERY.format(test))
        return [found for response in responses_in(reply.body) if (found := resource_in(response, self._url))]

    def get(self, event_id: str, deadline: Deadline) -> Resource | None:
        """Finds only events made here: they are named after their ID, and iCloud cannot look one up by UID."""
        reply = self._send("GET", f"{event_id}.ics", deadline, (200, 404, 410))
        if reply.status != 200:
            return None
        if not _STRONG_ETAG.fullmatch(etag := reply.headers.get("etag", "")):
            raise ProviderError("it gave no strong ETag, without which a change cannot be made safely")
        return Resource(event_id, etag, reply.body.decode(errors="replace"))

    def add(self, event_id: str, ics: str, creator: str, deadline: Deadline) -> tuple[Resource, bool]:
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
            asked = reply.headers.get("www-authenticate", "").lower()
            if asked.startswith("digest") and not re.search(r"(^|,)\s*basic\b", asked):
                raise ProviderError("it wants Digest authentication, and must be set to accept Basic over HTTPS")
            raise ProviderError("it refused the stored login")
        redirect = ", a redirect, so caldav_url is not the final address" if 300 <= reply.status < 400 else ""
        raise ProviderError(
            f"it answered HTTP {reply.status}{redirect}", may_have_run=reply.status >= 500, status=reply.status
        )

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


def _may_run_between(ics: str, start: datetime, end: datetime) -> bool:
    """For a series that cannot be expanded, by its dates as they are written."""
    rules = text.values_of(ics, "RRULE")
    ends = [found[1] if (found := re.search(r"UNTIL=(\d{8})", rule)) else "~" for rule in rules]
    begins = min(text.values_of(ics, "DTSTART"), default="")
    return begins < compact(end) and max(ends, default="") >= compact(start - timedelta(days=1))[:8]


def _is_a_series_from_before(resource: Resource, start: datetime) -> bool:
    """Such a one shows that the server looks at every occurrence."""
    written = (value for name in ("DTEND", "DTSTART") for value in text.values_of(resource.ics, name))
    latest = max(written, default="~")
    is_plain_series = text.values_of(resource.ics, "RRULE") and not text.values_of(resource.ics, "DURATION")
    return bool(is_plain_series) and latest < compact(start - timedelta(days=2))
