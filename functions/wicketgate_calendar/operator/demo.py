"""This family's part of `wicketgate demo`."""

from wicketgate_cli.demo import Tour


def show(tour: Tour) -> None:
    tour.heading("Calendar: book exactly once, and only within the grant")
    times = {"startUtc": "2027-03-01T10:00:00+01:00", "endUtc": "2027-03-01T11:00:00+01:00"}
    for _ in range(2):
        event = tour.call("calendar_create", calendarId="team", title="Review", idempotencyKey="review-1", **times)
        tour.say(f"{event['eventId']} at {event['startUtc']}; replayed: {event['replayed']}")
    day = {"startUtc": "2027-03-01T00:00:00Z", "endUtc": "2027-03-02T00:00:00Z"}
    slots = tour.call("calendar_find_free", calendarIds=["team"], durationMinutes=60, timeZone="Europe/Berlin", **day)
    tour.say("Free: " + ", ".join(f"{slot['startUtc']} to {slot['endUtc']}" for slot in slots["slots"]))
    stranger = {"eventId": event["eventId"], "etag": event["etag"], "attendees": ["stranger@example.org"]}
    tour.refused("calendar_invite", calendarId="team", **stranger)
