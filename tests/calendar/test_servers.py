"""The habits of CalDAV servers, played by altering what passes to and from Radicale."""

import re
from dataclasses import replace

import pytest

from tests.calendar.conftest import LOGIN, event, spans, window
from wicketgate.deadline import Deadline
from wicketgate.errors import OperatorError, ToolError
from wicketgate.outbound import Response
from wicketgate_calendar.caldav import CalDavCalendar

MONDAY = window("12T00", "13T00")
BOOKING = {"title": "Review", **window("12T09", "12T10"), "idempotencyKey": "key"}


@pytest.fixture
def place(stack, place_at):
    stack.restart("calendar")
    return place_at("caldav")


def altering(stack, method, alter):
    stack.wire.fault = lambda request, send: alter(send(request)) if request.method == method else send(request)


def read(agent, place):
    return agent.call("calendar_read", calendarId=place.id, **MONDAY)


def test_the_folder_above_a_calendar_is_never_free_and_only_the_operator_learns_what_is_in_it(
    stack, agent, place, radicale
):
    place.put(event("12T09", "12T10"))
    stack.wire.fault = lambda request, send: send(replace(request, target="/ana/"))
    error = agent.error("calendar_find_free", calendarIds=[place.id], **MONDAY, durationMinutes=30, timeZone="UTC")
    assert "not a calendar" in error and "caldav1" not in error

    home = CalDavCalendar("home", radicale, stack.clients.outbound(stack.settings.config.network), dict)
    with pytest.raises(ToolError, match=f"These calendars are below it: .*{place.url}"):
        home.try_login(*LOGIN, Deadline.after(10))


def test_a_login_at_an_alias_names_the_calendars_own_url(stack, place, monkeypatch):
    describe = CalDavCalendar._send

    def by_alias(*arguments):
        reply = describe(*arguments)
        return replace(reply, body=reply.body.replace(b"/ana/", b"/users/17/"))

    monkeypatch.setattr(CalDavCalendar, "_send", by_alias)
    with pytest.raises(OperatorError, match=f"calls this calendar http://.*/users/17/{place.id}/"):
        stack.wicketgate("calendar", "login", place.id, "--user", LOGIN[0], input=LOGIN[1])


@pytest.mark.parametrize("knows_the_filter", [True, False])
def test_a_series_that_the_servers_time_filter_omits_is_found(stack, agent, place, knows_the_filter):
    place.put(event("05T09", "05T10", "RRULE:FREQ=WEEKLY"), event("05T11", "05T12", "RRULE:FREQ=WEEKLY;COUNT=1"))
    for limit in ("COUNT=9", "UNTIL=20261007T000000Z"):
        place.put(event("05T13", "05T14", f"RRULE:FREQ=DAILY;{limit}", "EXRULE:FREQ=YEARLY;BYMONTH=1"))

    def by_first_occurrence(request, send):
        if b"prop-filter" in (request.body or b"") and not knows_the_filter:
            return Response(501, "", [], b"")
        body = request.body.replace(b"<c:time-range", b'<c:prop-filter name="X-NONE"/><c:time-range')
        return send(replace(request, body=body))

    stack.wire.fault = by_first_occurrence
    page = read(agent, place)
    assert (spans(page["events"]), page["skipped"]) == ([("12T09", "12T10")], 1)


def test_a_server_that_is_seen_to_find_series_is_asked_once_a_read(stack, agent, place):
    place.put(event("05T09", "05T10", "RRULE:FREQ=WEEKLY"))
    stack.wire.sent = []
    assert len(read(agent, place)["events"]) == len(stack.wire.sent) == 1


def test_an_empty_window_may_be_a_404_for_the_calendar_itself(stack, agent, place):
    nothing = b"<response><href>.</href><status>HTTP/1.1 404 Not Found</status></response>"
    altering(
        stack, "REPORT", lambda reply: replace(reply, body=b'<multistatus xmlns="DAV:">%s</multistatus>' % nothing)
    )
    assert read(agent, place) == {"events": [], "truncated": False, "skipped": 0}


@pytest.mark.parametrize("character", [b"\x0b", b"&#11;", b"&#x1F;", "\uffff".encode()])
def test_a_character_that_xml_forbids_does_not_lose_the_window(stack, agent, place, character):
    place.put(event("12T09", "12T10", "DESCRIPTION:odd"), event("12T11", "12T12"))
    altering(stack, "REPORT", lambda reply: replace(reply, body=reply.body.replace(b":odd", b":" + character)))
    assert len(read(agent, place)["events"]) == 2


def test_an_event_is_stored_under_the_name_of_its_uid(stack, agent, place):
    stack.wire.sent = []
    agent.call("calendar_create", calendarId=place.id, **BOOKING)
    (put,) = (request for request in stack.wire.sent if request.method == "PUT")
    assert put.target.endswith("/" + re.search(r"UID:(\S+)", put.body.decode())[1] + ".ics")


def test_etags_may_lack_their_quotes(stack, agent, place):
    def unquoted(request, send):
        reply = send(request)
        return replace(reply, header_lines=[(name, text.strip('"')) for name, text in reply.header_lines])

    stack.wire.fault = unquoted
    made = agent.call("calendar_create", calendarId=place.id, **BOOKING)
    assert f'"{made["etag"]}"' == read(agent, place)["events"][0]["etag"]


def test_a_server_that_wants_digest_is_said_to(stack, agent, place):
    stack.wire.fault = lambda request, send: Response(401, "", [("WWW-Authenticate", 'Digest realm="basic"')], b"")
    assert "wants Digest" in agent.error("calendar_read", calendarId=place.id, **MONDAY)
