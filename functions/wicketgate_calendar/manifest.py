"""What the family needs, and what it adds to the door."""

from wicketgate.codes import Code
from wicketgate.door import CLAIM_KEYS, EDIT, READ_AND_WRITE, READ_UNPREFIXED_KEYS
from wicketgate.manifest import Access, Manifest, Probe, Secret, Table
from wicketgate_calendar.config import CalendarConfig, CalendarGrantPart

CALENDAR_SCOPES = ("calendar:read", "calendar:create", "calendar:invite")

MANIFEST = Manifest(
    "calendar",
    "wicketgate_calendar",
    "Calendars in DynamoDB or on CalDAV servers",
    enabled_by="calendars",
    scopes=CALENDAR_SCOPES,
    sections=CalendarConfig,
    grant=CalendarGrantPart,
    resources=(
        Table("events", "The events of calendars that have no CalDAV server"),
        Secret("calendar_logins", "The logins of CalDAV calendars"),
    ),
    access=(
        Access("events", READ_AND_WRITE),
        Access("calendar_logins", ("secretsmanager:GetSecretValue",)),
        CLAIM_KEYS,
        READ_UNPREFIXED_KEYS,
    ),
    operator_access=(
        Access("events", EDIT),
        # One secret holds every calendar's login, so storing one means reading the rest.
        Access("calendar_logins", ("secretsmanager:GetSecretValue", "secretsmanager:PutSecretValue")),
    ),
    joins_vpc=True,
    probe=Probe("calendar_list"),
    codes=(
        Code("ETAG_MISMATCH", "mistake", "The event has changed since it was read. Read it again."),
        Code(
            "RANGE_NOT_ALLOWED", "refusal", "The time lies outside the grant. `calendar_list` shows the allowed dates."
        ),
        Code(
            "ATTENDEE_NOT_ALLOWED",
            "refusal",
            "The grant does not list that address. `calendar_list` shows those that it does.",
        ),
        Code("SCHEDULING_UNVERIFIED", "refusal", "The server might send mail, which the operator has not allowed."),
        Code(
            "INCOMPLETE_READ", "upstream", "Some events cannot be read, so no time is called free. The log names them."
        ),
        Code("PROVIDER_ERROR", "upstream", "The calendar's server failed or refused. The message says how."),
    ),
)
