"""The one place that chooses a calendar's back end."""

from wicketgate.clients import Clients
from wicketgate.settings import Settings
from wicketgate.stored_secret import StoredSecret
from wicketgate.tables import Table
from wicketgate_calendar.backend import Backend
from wicketgate_calendar.caldav import CalDavCalendar
from wicketgate_calendar.config import CalendarConfig
from wicketgate_calendar.dynamodb import DynamoCalendar


def open_backends(settings: Settings, clients: Clients) -> dict[str, Backend]:
    """By calendar. Nothing is connected to yet."""
    table, outbound = Table(clients, settings.resources["events"]), clients.outbound(settings.config.network)
    logins = StoredSecret(clients, settings.resources["calendar_logins"])
    return {
        name: CalDavCalendar(name, calendar.caldav_url, outbound, logins.read, may_invite=calendar.caldav_invitations)
        if calendar.caldav_url
        else DynamoCalendar(table, name, calendar)
        for name, calendar in settings.config.part(CalendarConfig).calendars.items()
    }
