"""Settings of the calendar family."""

from datetime import timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AwareDatetime,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wicketgate.config.base import Name, Section, Text, Url, declared
from wicketgate.config.grants import GrantPart
from wicketgate.errors import shorten, suggest

LONGEST_RANGE = timedelta(days=31)


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("must be an IANA time zone, such as Europe/Berlin") from None
    return name


def _as_collection(url: str) -> str:
    if "?" in url:
        raise ValueError("must be the calendar's own URL, with no query")
    return url if url.endswith("/") else f"{url}/"


ZoneName = Annotated[Text, AfterValidator(_check_zone)]
Address = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, to_lower=True, max_length=254, pattern=r"^[A-Za-z0-9._%+'=-]+@[A-Za-z0-9.-]+$"
    ),
]


class Calendar(Section):
    """One calendar. With none, the family is not deployed."""

    time_zone: ZoneName = Field("UTC", description="Where its all-day events, and times without a zone, take place.")
    caldav_url: Annotated[Url, AfterValidator(_as_collection)] | None = Field(
        None,
        description="The collection's final URL; redirects are not followed. Without it, events are kept in DynamoDB.",
    )
    caldav_invitations: bool = Field(
        False, description="Allow `calendar_invite` on CalDAV, once you know that your server sends no mail for it."
    )
    max_events: int = Field(100_000, ge=1, description="The quota of a DynamoDB calendar. A series counts once.")
    max_events_per_caller: int = Field(10_000, ge=1, description="How many of those one caller may have made.")


class CalendarGrant(Section):
    """The part of one calendar that a grant's calendar scopes apply to."""

    id: Text = Field(description="A name under `[calendars]`.")
    start: AwareDatetime = Field(description="Events before this are out of reach, such as `2027-01-01T00:00:00Z`.")
    end: AwareDatetime = Field(description="Events from this on are out of reach.")
    max_range_days: int = Field(31, ge=1, le=LONGEST_RANGE.days, description="The longest query or event.")
    allowed_attendees: tuple[Address, ...] = Field((), description="Who may be invited. Whole addresses, in any case.")

    @field_validator("id")
    @classmethod
    def _names_a_calendar(cls, name: str, info: ValidationInfo) -> str:
        known = declared(info, "calendars")
        if known is not None and name not in known:
            raise ValueError(f"there is no [calendars.{shorten(name)}]{suggest(name, known)}")
        return name

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must be after start")
        return self


class CalendarConfig(Section):
    calendars: dict[Name, Calendar] = Field(default_factory=dict)


class CalendarGrantPart(GrantPart):
    calendar: CalendarGrant | None = Field(None, description="What this grant's calendar scopes apply to.")

    def check_applies(self) -> None:
        if not self.calendar:
            raise ValueError(
                'its calendar scopes apply to nothing; add calendar = { id = "NAME", start = ..., end = ... }'
            )

    def describe(self) -> list[str]:
        part = self.calendar
        return [f"calendar {part.id} from {part.start:%Y-%m-%d} to {part.end:%Y-%m-%d}"] if part else []
