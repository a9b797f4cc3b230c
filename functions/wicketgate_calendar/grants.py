"""Which part of which calendar a call may touch."""

from datetime import datetime, timedelta

from wicketgate.call import Call
from wicketgate.errors import ToolError, shorten
from wicketgate_calendar.config import CalendarGrant, CalendarGrantPart
from wicketgate_calendar.times import spelt


def grants_on(call: Call, scope: str, calendar_id: str) -> list[CalendarGrant]:
    """A calendar that does not exist gets the same answer as one that is not granted."""
    call.targets.append(f"calendar:{calendar_id}")
    parts = (grant.part(CalendarGrantPart).calendar for grant in call.rights.require(scope))
    found = [part for part in parts if part and part.id == calendar_id]
    if not found:
        raise ToolError(
            "FORBIDDEN", f"No grant gives you {scope} on {shorten(calendar_id)}. calendar_list shows yours."
        )
    return found


def grant_for(call: Call, scope: str, calendar_id: str, start: datetime, end: datetime) -> CalendarGrant:
    """One grant must cover the whole of the time."""
    grants = grants_on(call, scope, calendar_id)
    for grant in grants:
        if grant.start <= start and end <= grant.end and end - start <= timedelta(grant.max_range_days):
            return grant
    allowed = " or ".join(
        f"up to {one.max_range_days} days between {spelt(one.start)} and {spelt(one.end)}" for one in grants
    )
    raise ToolError("RANGE_NOT_ALLOWED", f"On {calendar_id} you may use {allowed}.")
