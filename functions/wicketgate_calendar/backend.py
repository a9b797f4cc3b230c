"""What a place that keeps events must do."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol, runtime_checkable

from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate_calendar.events import Occurrence


@dataclass(frozen=True)
class Resource:
    id: str
    etag: str
    ics: str
    only: Occurrence | None = None
    """Where it is known that the resource is just this, which saves parsing it."""


@dataclass(frozen=True)
class Abilities:
    may_invite: bool
    """It is known to send no mail to those who are added to an event."""
    notifies_attendees: bool
    """It may tell an event's present attendees of a change."""
    finds_any_event: bool
    """Otherwise `get` finds only what `add` made."""
    search_margin: timedelta
    """How far it may misplace all-day and floating events when it picks candidates."""


class Backend(Protocol):
    abilities: Abilities

    def candidates(self, start: datetime, end: datetime, deadline: Deadline) -> list[Resource]:
        """Those that may occur in this time. One that cannot be fetched is included, with no text."""

    def get(self, event_id: str, deadline: Deadline) -> Resource | None: ...

    def add(self, event_id: str, ics: str, creator: str, deadline: Deadline) -> tuple[Resource, bool]:
        """What is now stored under that ID, and whether it was there before. It never overwrites."""

    def replace(self, current: Resource, ics: str, deadline: Deadline) -> Resource | None:
        """None if the stored event is no longer `current`. The event's times stay as they are."""


@runtime_checkable
class TakesPassword(Protocol):
    def try_login(self, user: str, password: str, deadline: Deadline) -> dict[str, str]:
        """Reads the calendar with it, and returns the login to store."""


class ProviderError(ToolError):
    def __init__(self, cause: str, *, may_have_run: bool = False, status: int | None = None) -> None:
        self.status = status
        self.failure = f"The calendar's server failed: {cause}."
        self.may_have_run = may_have_run
        super().__init__("PROVIDER_ERROR", f"{self.failure} Try again, or tell the operator.")


def too_many_events() -> ToolError:
    return ToolError("TOO_LARGE", "There are too many events to read in one call. Ask for less time.")
