"""What the backends and the tools know of an event."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime

EVENT_ID = re.compile("evt_[0-9a-f]{32}")


class Unreadable(Exception):
    """One resource cannot be understood, or not at a bearable cost. The message names the cause and quotes no text."""


@dataclass(frozen=True)
class Occurrence:
    start: datetime
    """In UTC, like `end`."""
    end: datetime
    title: str
    """`Busy` unless the event is public."""
    all_day: bool = False
    transparent: bool = False

    def overlaps(self, start: datetime, end: datetime) -> bool:
        """A window includes its start and not its end. An event of no length counts where it stands."""
        return self.start < end and (self.end > start or self.start == start)


@dataclass(frozen=True)
class Outline:
    """Of one resource, which is a UID's series and its overrides."""

    start: datetime
    """No occurrence starts earlier."""
    end: datetime | None
    """None ends later. None for a series without an end."""
    private: bool
    only: Occurrence | None
    """The event itself, if it happens once, is not cancelled, and does not depend on the calendar's zone."""


def event_id(uid: str) -> str:
    """An event that is made here has its ID as its UID."""
    return uid if EVENT_ID.fullmatch(uid) else f"evt_{hashlib.sha256(uid.encode()).hexdigest()[:32]}"
