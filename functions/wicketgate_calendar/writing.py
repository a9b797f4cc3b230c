"""Creates events, and adds attendees to them."""

import secrets
from datetime import UTC, datetime

from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate_calendar import ics
from wicketgate_calendar.arguments import Create, Invite
from wicketgate_calendar.backend import Resource
from wicketgate_calendar.config import CalendarGrant
from wicketgate_calendar.events import EVENT_ID, Occurrence, Outline, Unreadable, event_id
from wicketgate_calendar.grants import grants_on
from wicketgate_calendar.recurrence import outline
from wicketgate_calendar.service import Service


def create(service: Service, call: Call, arguments: Create) -> tuple[Resource, Occurrence, bool]:
    """The UID follows from the key, so the event itself prevents a second one when the key's record is gone."""
    # Zimbra takes an event only under the name of its UID.
    uid = event_id(f"{call.key_digest}@wicketgate")
    call.targets.append(f"event:{uid}")
    wanted = Occurrence(arguments.start_utc, arguments.end_utc, arguments.title)
    text = ics.new_event(uid, wanted.title, wanted.start, wanted.end, datetime.fromtimestamp(service.clock(), UTC))
    stored, existed = service.backends[arguments.calendar_id].add(uid, text, call.caller.id, call.deadline)
    # By title and times, since a server may rewrite the bytes.
    if existed and _gist(_outline(service, arguments.calendar_id, stored.ics)) != _gist(
        _outline(service, arguments.calendar_id, text)
    ):
        raise ToolError(
            "IDEMPOTENCY_CONFLICT",
            "This idempotencyKey has already made an event with another title or time. Use a new key.",
        )
    return stored, wanted, existed


def _outline(service: Service, calendar_id: str, text: str) -> Outline | None:
    try:
        return outline(text, service.zone(calendar_id))
    except Unreadable:
        return None


def _gist(shape: Outline | None) -> tuple[object, ...]:
    return (shape.only.title, shape.start, shape.end) if shape and shape.only else ()


def inviting_grants(service: Service, call: Call, arguments: Invite) -> list[CalendarGrant]:
    grants = grants_on(call, "calendar:invite", arguments.calendar_id)
    if not service.backends[arguments.calendar_id].abilities.may_invite:
        raise ToolError(
            "SCHEDULING_UNVERIFIED",
            "This calendar's server might send mail, so the operator has not allowed invitations.",
        )
    allowing = [grant for grant in grants if set(arguments.attendees) <= set(grant.allowed_attendees)]
    if not allowing:
        raise ToolError(
            "ATTENDEE_NOT_ALLOWED", "Nothing was changed. calendar_list shows the addresses that you may invite."
        )
    return allowing


def invitable(service: Service, call: Call, arguments: Invite) -> Resource:
    grants, backend = inviting_grants(service, call, arguments), service.backends[arguments.calendar_id]
    # The ID becomes part of a URL.
    current = backend.get(arguments.event_id, call.deadline) if EVENT_ID.fullmatch(arguments.event_id) else None
    shape = _outline(service, arguments.calendar_id, current.ics) if current else None
    # An attendee joins every occurrence, so all of them must lie inside the grant.
    if not (
        current
        and shape
        and shape.end
        and any(one.start <= shape.start < one.end and shape.end <= one.end for one in grants)
    ):
        made_here = "" if backend.abilities.finds_any_event else " that calendar_create made"
        raise ToolError("NOT_FOUND", f"There is no such event{made_here} that lies wholly within your grant's dates.")
    call.targets.append(f"event:{current.id}")
    if shape.private:
        raise ToolError("FORBIDDEN", "The event is private, so only its owner can add people to it.")
    if backend.abilities.notifies_attendees and ics.server_schedules(current.ics):
        raise ToolError("SCHEDULING_UNVERIFIED", "The event has attendees whom the server would notify of any change.")
    return current


def invite(service: Service, call: Call, arguments: Invite, current: Resource) -> Resource:
    edited = ics.with_attendees(current.ics, arguments.attendees, secrets.token_hex(8))
    backend = service.backends[arguments.calendar_id]
    # Agents often drop the quotes. The server gets its own spelling back either way.
    matches = arguments.etag.strip('"') == current.etag.strip('"')
    if not matches or (stored := backend.replace(current, edited, call.deadline)) is None:
        raise ToolError(
            "ETAG_MISMATCH", "The event has changed since you read it, and nothing was changed now. Read it again."
        )
    return stored
