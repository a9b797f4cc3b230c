"""One suite for both backends. CalDAV is a real Radicale."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from harness.operator import audit_records
from tests.calendar.cases import CASES
from tests.calendar.conftest import LOGIN, connected, event, spans, window
from wicketgate.deadline import Deadline
from wicketgate.errors import OperatorError
from wicketgate.outbound import OutboundError, Response
from wicketgate_calendar import dynamodb
from wicketgate_cli.local.aws import aws_error

READ, CREATE, INVITE, FREE = "calendar_read", "calendar_create", "calendar_invite", "calendar_find_free"
MONDAY = window("05T00", "06T00")


def booking(place, **changes):
    return {"calendarId": place.id, "title": "Review", **window("05T09", "05T10"), "idempotencyKey": "key"} | changes


def events_in(agent, place, times=MONDAY):
    return agent.call(READ, calendarId=place.id, **times)["events"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_hard_cases_of_recurrence_and_zones(stack, agent, place_at, backend, case):
    place = place_at(backend, case.zone)
    place.put(*case.resources)
    if place.on_caldav and "PT24H" in "".join(case.resources):
        # Radicale stores PT24H as P1D, which is another event, so its reply is put back as it was sent.
        assert "DURATION:P1D" in place.text()
        stack.wire.fault = lambda request, send: replace(
            reply := send(request), body=reply.body.replace(b"P1D", b"PT24H")
        )
    for start, end, expected in case.windows:
        page = agent.call(READ, calendarId=place.id, startUtc=start, endUtc=end)
        assert sorted((each["startUtc"], each["endUtc"], each["title"]) for each in page["events"]) == sorted(expected)
        assert page["skipped"] == 0


def test_a_created_event_reads_back_with_minimal_fields_and_its_title_stays_text(stack, agent, place):
    title = r"Zoë, a;b \n C:\new %2C <&> END:VEVENT " + "長" * 60
    made = agent.call(CREATE, **booking(place, title=title, startUtc="2026-10-05t11:00:00.000+02:00"))
    assert audit_records(stack)[-1]["targets"] == [f"calendar:{place.id}", f"event:{made['eventId']}"]
    assert made.pop("replayed") is False and events_in(agent, place) == [made]
    assert made == {"title": title, **window("05T09", "05T10")} | {key: made[key] for key in ("eventId", "etag")}


def test_an_event_that_began_long_before_the_window_is_found(agent, place):
    place.put(*(event("04T23", "05T01").replace("20261004", start) for start in ("20261004", "20260901", "20250101")))
    place.put(event("04T22", "05T00"), event("06T00", "06T01"))
    assert [each["startUtc"][:10] for each in events_in(agent, place)] == ["2026-01-01", "2026-09-01", "2026-10-04"]


def test_reads_page_past_100_events(agent, place):
    place.put(*(event("01T09", "01T10", "RRULE:FREQ=DAILY") for _ in range(7)))
    seen, asked = [], {"calendarId": place.id, **window("01T00", "31T00")}
    for expected in (100, 100, 10):
        page = agent.call(READ, **asked)
        assert (len(page["events"]), page["truncated"]) == (expected, expected == 100)
        seen += [(each["startUtc"], each["eventId"]) for each in page["events"]]
        asked["cursor"] = page.get("nextCursor")
    assert seen == sorted(set(seen))


def test_20_simultaneous_retries_create_one_event(agent, place):
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda _: agent.call(CREATE, **booking(place)), range(20)))
    assert [each["replayed"] for each in made].count(False) == 1
    assert {each["eventId"] for each in made} == {each["eventId"] for each in events_in(agent, place)}
    assert agent.call(CREATE, **booking(place, startUtc="2026-10-05T11:00:00+02:00"))["replayed"]
    assert agent.error(CREATE, **booking(place, title="Other")).startswith("IDEMPOTENCY_CONFLICT")


@pytest.mark.parametrize("record", ["never written", "expired"])
def test_the_event_itself_prevents_a_second_one_when_the_keys_record_is_gone(stack, agent, place, record):
    if record == "never written":
        stack.aws.interceptor = lambda request, serve: (
            aws_error("AccessDeniedException", 400) if b"SET answer" in request.body else serve()
        )
    first = agent.call(CREATE, **booking(place))
    stack.aws.interceptor = None
    stack.clock.advance(60 if record == "never written" else 2 * 86_400)
    assert agent.call(CREATE, **booking(place)) == first | {"replayed": True}
    stack.clock.advance(2 * 86_400)
    assert agent.error(CREATE, **booking(place, title="Other")).startswith("IDEMPOTENCY_CONFLICT")
    assert len(events_in(agent, place)) == 1


def test_a_key_belongs_to_one_caller(stack, agent, place):
    with connected(stack, "year") as other:
        assert not any(caller.call(CREATE, **booking(place))["replayed"] for caller in (agent, other))
    assert len(events_in(agent, place)) == 2


@pytest.mark.parametrize("landed", [True, False])
def test_a_timed_out_write_ends_in_exactly_one_event(stack, agent, place, landed):
    def time_out_puts(request, send):
        if request.method != "PUT":
            return send(request)
        landed and send(request)
        raise OutboundError("timeout", "it did not answer in time", sent=True)

    def lose_transactions(request, serve):
        if (request.principal, request.operation) != ("calendar", "TransactWriteItems"):
            return serve()
        landed and serve()
        return aws_error("AccessDeniedException", 400)

    stack.wire.fault, stack.aws.interceptor = time_out_puts, lose_transactions
    assert agent.result(CREATE, booking(place)).is_error != (landed and place.on_caldav)
    stack.wire.fault, stack.aws.interceptor = None, None
    assert agent.call(CREATE, **booking(place))["replayed"] == landed
    assert len(events_in(agent, place)) == 1


def invitation(place, made, *attendees):
    return {"calendarId": place.id, "eventId": made["eventId"], "etag": made["etag"], "attendees": attendees}


def test_an_invite_adds_to_the_list_once_and_claims_no_delivery(agent, place):
    made = agent.call(CREATE, **booking(place))
    assert agent.error(INVITE, **invitation(place, made, "bo@example.com", "xbo@example.com")).startswith(
        "ATTENDEE_NOT_ALLOWED"
    )
    for attendees in (["ANA@example.com"], ["ana@example.com", "bo@example.com"], ["bo@example.com"]):
        stale, made = made, agent.call(INVITE, **invitation(place, made, *attendees))
        assert (made["delivery"], made["etag"]) == ("not_attempted", events_in(agent, place)[0]["etag"])
        assert agent.error(INVITE, **invitation(place, stale, *attendees)).startswith("ETAG_MISMATCH")
    listed = sorted(line for line in place.text().splitlines() if line.startswith("ATTENDEE"))
    assert listed == [f"ATTENDEE;SCHEDULE-AGENT=CLIENT:mailto:{name}@example.com" for name in ("ana", "bo")]


def test_of_two_invites_with_one_etag_one_wins(stack, agent, place):
    made, both_have_read = agent.call(CREATE, **booking(place)), threading.Barrier(2, timeout=1.9)
    stack.wire.fault = lambda request, send: (request.method == "PUT" and both_have_read.wait(), send(request))[1]
    stack.aws.interceptor = lambda request, serve: (b"SET ics" in request.body and both_have_read.wait(), serve())[1]
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(lambda name: agent.result(INVITE, invitation(place, made, f"{name}@example.com")), ("ana", "bo"))
        )
    assert [result.content[0].text[:13] for result in results if result.is_error] == ["ETAG_MISMATCH"]
    assert place.text().count("ATTENDEE") == 1


def test_nothing_outside_a_grant_can_be_learnt(stack, agent, place):
    outside = agent.call(CREATE, **booking(place, **window("04T09", "04T10")))
    place.put(
        event("03T00", "05T12", title="Trip"),
        event("04T20", "04T21", "RRULE:FREQ=SECONDLY;COUNT=9000", title="Odd")
        if place.on_caldav
        else event("04T20", "04T21"),
    )
    with connected(stack, "week") as narrow:
        page = narrow.call(READ, calendarId=place.id, **MONDAY)
        assert (spans(page["events"]), page["skipped"]) == ([("05T00", "05T12")], 0)
        for times in (window("04T23", "05T01"), window("11T23", "12T01"), window("05T00", "07T01")):
            assert narrow.error(READ, calendarId=place.id, **times).startswith("RANGE_NOT_ALLOWED")
            assert narrow.error(CREATE, **booking(place, **times)).startswith("RANGE_NOT_ALLOWED")
        ids = (outside["eventId"], "evt_" + "0" * 32, "../caldav1/x")
        errors = {
            narrow.error(INVITE, **invitation(place, outside | {"eventId": one}, "bo@example.com")) for one in ids
        }
        assert len(errors) == 1 and errors.pop().startswith("NOT_FOUND")


def test_a_scope_and_its_dates_come_from_one_grant(stack, place_at):
    place = place_at("dynamodb")
    with connected(stack, "reader", "week") as caller:
        caller.call(READ, calendarId=place.id, **window("01T00", "31T00"))
        assert caller.error(CREATE, **booking(place, **window("01T09", "01T10"))).startswith("RANGE_NOT_ALLOWED")
        assert caller.error(READ, calendarId="nowhere", **MONDAY).startswith("FORBIDDEN")
        listed = [
            (each["capabilities"], each["maxRangeDays"])
            for each in caller.call("calendar_list")["calendars"]
            if each["calendarId"] == "cautious"
        ]
    assert listed == [(["read", "create"], 2), (["read"], 31)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"startUtc": "2026-10-05T09:00:00"}, "such as 2027-03-01T09:00:00Z"),
        ({"startUtc": "2026-02-30T09:00:00Z"}, "a time that exists"),
        ({"startUtc": "0001-01-01T00:00:00+01:00"}, "a time that exists"),
        ({"endUtc": "2026-10-05T09:00:00Z"}, "after startUtc"),
        ({"endUtc": "2026-11-05T09:00:01Z"}, "RANGE_NOT_ALLOWED"),
        ({"title": "a\r\nATTENDEE:mailto:x@example.com"}, "one line"),
        ({"attendees": ["bo@example.com"]}, "is not known"),
        ({"idempotencyKey": None}, "idempotencyKey"),
    ],
)
def test_a_bad_booking_is_refused_by_name(agent, place_at, change, cause):
    assert cause in agent.error(CREATE, **booking(place_at("dynamodb"), **change))


def test_a_full_calendar_takes_no_more_but_still_answers_a_retry(stack, agent, place_at):
    place = place_at("dynamodb")
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda key: agent.result(CREATE, booking(place, calendarId="small", idempotencyKey=key)), "abcd")
        )
    assert [result.content[0].text[:14] for result in results if result.is_error] == ["QUOTA_EXCEEDED"] * 2
    stack.clock.advance(2 * 86_400)
    stored = next(key for key, result in zip("abcd", results, strict=True) if not result.is_error)
    assert agent.call(CREATE, **booking(place, calendarId="small", idempotencyKey=stored))["replayed"]


def test_free_time_is_shared_within_working_hours_across_a_clock_change(agent, place_at):
    ours, theirs = place_at("dynamodb"), place_at("caldav")
    ours.put(
        event("23T06", "23T08"), event("23T09", "23T15", "TRANSP:TRANSPARENT"), event("26T09", "26T11", "CLASS:PRIVATE")
    )
    theirs.put(
        event("23T10", "23T11"),
        event("23T12", "23T13"),
        event("26T10", "26T12"),
        event("26T13", "26T16", "STATUS:CANCELLED"),
    )
    asked = {"calendarIds": [ours.id, theirs.id], **window("23T00", "27T00"), "timeZone": "Europe/Berlin"}
    assert spans(agent.call(FREE, **asked, durationMinutes=120)["slots"]) == [
        ("23T08", "23T10"),
        ("23T13", "23T15"),
        ("26T12", "26T16"),
    ]
    weekend = agent.call(FREE, **asked, durationMinutes=1, workStart="00:00", workEnd="24:00", weekdays=["sat", "sun"])
    assert spans(weekend["slots"]) == [("23T22", "25T23")]
    assert agent.error(FREE, **asked | {"calendarIds": [ours.id, "nowhere"]}, durationMinutes=1).startswith("FORBIDDEN")
    assert "IANA" in agent.error(FREE, **asked | {"timeZone": "../../etc/passwd"}, durationMinutes=1)


def multistatus(*responses):
    body = '<multistatus xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">' + "".join(responses) + "</multistatus>"
    return Response(207, "", [], body.encode())


def listed(ics, href="a.ics", status=200):
    prop = f'<prop><getetag>"1"</getetag><c:calendar-data>{ics}</c:calendar-data></prop>'
    return f"<response><href>{href}</href><propstat>{prop}<status>HTTP/1.1 {status} X</status></propstat></response>"


@pytest.mark.parametrize(
    "odd",
    [listed(event("05T09", "05T10", "RRULE:FREQ=SECONDLY")), listed("junk"), listed("", status=403)],
    ids=["runaway", "junk", "withheld"],
)
def test_an_unreadable_event_is_counted_and_no_time_is_called_free(stack, agent, place_at, odd):
    place = place_at("caldav")
    stack.wire.fault = lambda request, send: multistatus(odd, listed(event("05T11", "05T12"), "b.ics"))
    page = agent.call(READ, calendarId=place.id, **MONDAY)
    assert (spans(page["events"]), page["skipped"]) == ([("05T11", "05T12")], 1)
    assert agent.error(FREE, calendarIds=[place.id], **MONDAY, durationMinutes=30, timeZone="UTC").startswith(
        "INCOMPLETE_READ"
    )


ENTITIES = b'<!DOCTYPE a [<!ENTITY e "server text">]><multistatus xmlns="DAV:">&e;</multistatus>'


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Response(301, "server text", [("Location", "https://elsewhere.example/")], b"server text"), "a redirect"),
        (Response(401, "", [], b"server text"), "refused the stored login"),
        (Response(207, "", [], b"<multistatus", cut=True), "too large"),
        (Response(207, "", [], b"server text"), "not XML"),
        (Response(207, "", [], b"<html>server text</html>"), "not a list of events"),
        (Response(207, "", [], ENTITIES), "entities"),
        (multistatus(listed(event("05T09", "05T10"), "/bo/other/a.ics")), "outside the calendar"),
        (multistatus("<response><href>.</href><status>HTTP/1.1 507 X</status></response>"), "left out"),
        (multistatus("<response><href>.</href><status>HTTP/1.1 403 X</status></response>"), "left out"),
        (multistatus(listed(event("05T09", "05T10"), "")), "left out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_a_clear_error_without_the_servers_words(stack, agent, place_at, reply, cause):
    place = place_at("caldav")
    stack.wire.fault, stack.wire.sent = lambda request, send: reply, []
    error = agent.error(READ, calendarId=place.id, **MONDAY)
    assert error.startswith("PROVIDER_ERROR") and cause in error and "server text" not in error
    assert len(stack.wire.sent) == 1


def test_a_server_that_hangs_is_given_up_on_inside_the_deadline(stack, agent, place_at):
    from wicketgate_cli.local.serving import listen

    place, allowed = place_at("caldav"), []
    with listen(0) as silent:

        def hang(request, send):
            allowed.append(request.deadline.remaining)
            destination = replace(request.destination, port=silent.getsockname()[1])
            return send(replace(request, destination=destination, deadline=Deadline.after(0.2)))

        stack.wire.fault = hang
        assert "did not answer in time" in agent.error(READ, calendarId=place.id, **MONDAY)
    assert allowed[0] < stack.settings.config.server.call_seconds


def test_a_server_without_etags_on_put_is_asked_and_one_with_weak_etags_is_not_trusted(stack, agent, place_at):
    place = place_at("caldav")
    stack.wire.fault = lambda request, send: (
        replace(send(request), header_lines=[]) if request.method == "PUT" else send(request)
    )
    made = agent.call(CREATE, **booking(place))
    assert made["etag"] == events_in(agent, place)[0]["etag"]
    stack.wire.fault = lambda request, send: replace(send(request), header_lines=[("ETag", f"W/{made['etag']}")])
    assert "no strong ETag" in agent.error(INVITE, **invitation(place, made, "bo@example.com"))


def test_invitations_on_caldav_need_the_opt_in_and_no_attendee_whom_the_server_notifies(stack, agent, place_at):
    from tests.support.wire import http

    place = place_at("caldav")
    made = agent.call(CREATE, **booking(place))
    stack.wire.sent = []
    assert agent.error(INVITE, **invitation(place, made, "bo@example.com") | {"calendarId": "cautious"}).startswith(
        "SCHEDULING_UNVERIFIED"
    )
    assert stack.wire.sent == []
    url = f"{place.url}{made['eventId']}.ics"
    edited = http.get(url, auth=LOGIN).text.replace("SUMMARY", "ATTENDEE:mailto:ana@example.com\r\nSUMMARY")
    made["etag"] = http.put(url, content=edited, auth=LOGIN).headers["etag"]
    assert agent.error(INVITE, **invitation(place, made, "bo@example.com")).startswith("SCHEDULING_UNVERIFIED")


def test_a_login_is_tried_before_it_is_stored(stack, agent, place_at):
    place_at("caldav")
    with pytest.raises(OperatorError, match="Nothing was stored"):
        stack.wicketgate("calendar", "login", "cautious", "--user", LOGIN[0], input="wrong")
    assert "wicketgate calendar login cautious" in agent.error(READ, calendarId="cautious", **MONDAY)


def test_an_unreadable_floating_event_at_a_grants_edge_is_not_taken_for_free_time(stack, place_at):
    place = place_at("caldav", "America/Los_Angeles")
    place.put(
        event("04T19", "04T20", "RRULE:FREQ=DAILY;COUNT=1", "EXRULE:FREQ=YEARLY;BYMONTH=1")
        .replace("0000Z\r\nDTEND", "0000\r\nDTEND")
        .replace("200000Z", "200000")
    )
    with connected(stack, "week") as narrow:
        assert narrow.call(READ, calendarId=place.id, **MONDAY)["skipped"] == 1


def test_a_window_that_holds_too_much_is_refused_and_a_shorter_one_is_read(agent, place_at, monkeypatch):
    monkeypatch.setattr(dynamodb, "_READ_BYTES", 15_000)
    place = place_at("dynamodb")
    place.put(*(event(f"{day}T09", f"{day}T10", f"DESCRIPTION:{'x' * 10_000}") for day in ("05", "06")))

    assert agent.error(READ, calendarId=place.id, **window("05T00", "07T00")).startswith("TOO_LARGE")
    assert spans(agent.call(READ, calendarId=place.id, **window("06T00", "07T00"))["events"]) == [("06T09", "06T10")]
