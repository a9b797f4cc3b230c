"""`wicketgate calendar`."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError, ToolError, shorten, suggest
from wicketgate_cli.lookup import Finder, Lookup
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import Target, on_target

if TYPE_CHECKING:
    from wicketgate.config import Config
    from wicketgate.config.grants import Grant
    from wicketgate_calendar.backend import Backend
    from wicketgate_calendar.config import Calendar
    from wicketgate_calendar.dynamodb import DynamoCalendar

app = typer.Typer(help="Connect, fill and export calendars.", no_args_is_help=True)

CalendarId = Annotated[str, typer.Argument(metavar="ID", help="A name under [calendars].")]


def explain_options(
    *, calendar: Annotated[str | None, typer.Option(metavar="ID", help="List who can use this calendar.")] = None
) -> Finder | None:
    return partial(_find_calendar, calendar) if calendar else None


def _find_calendar(name: str, config: "Config", target: Target | None) -> Lookup:
    from wicketgate_calendar.config import CalendarGrantPart

    def is_covered_by(grant: "Grant") -> bool:
        part = grant.part(CalendarGrantPart).calendar
        return part is not None and part.id == name

    _declared(config, name, "deployed config" if target else "config")
    return Lookup(f"the calendar {name}", is_covered_by)


def _settings(target: Target, name: str) -> "Calendar":
    return _declared(target.settings.config, name, "deployed config")


def _declared(config: "Config", name: str, called: str) -> "Calendar":
    from wicketgate_calendar.config import CalendarConfig

    calendars = config.part(CalendarConfig).calendars
    if name not in calendars:
        raise OperatorError(f"The {called} has no [calendars.{shorten(name)}]{suggest(name, calendars)}.")
    return calendars[name]


def _backend(target: Target, name: str) -> "Backend":
    from wicketgate_calendar.backends import open_backends

    _settings(target, name)
    return open_backends(target.settings, target.clients)[name]


def _stored(target: Target, name: str) -> "DynamoCalendar":
    from wicketgate_calendar.dynamodb import DynamoCalendar

    if not isinstance(backend := _backend(target, name), DynamoCalendar):
        raise OperatorError(f"{name} lives on a CalDAV server. Import, export and delete there.")
    return backend


@app.command()
@on_target
def login(target: Target, name: CalendarId, user: Annotated[str, typer.Option(prompt=True)]) -> None:
    """Try a CalDAV password, from a hidden prompt or standard input, and store it."""
    from wicketgate.deadline import Deadline
    from wicketgate.stored_secret import StoredSecret
    from wicketgate_calendar.backend import ProviderError, TakesPassword

    if not isinstance(backend := _backend(target, name), TakesPassword):
        raise OperatorError(f"{name} has no caldav_url. It is kept in DynamoDB, and needs no login.")
    try:
        accepted = backend.try_login(user.strip(), read_secret("Password"), Deadline.after(20))
    except ToolError as error:
        cause = error.failure if isinstance(error, ProviderError) else error.message
        raise OperatorError(f"Nothing was stored. {cause}") from None
    logins = StoredSecret(target.clients, target.settings.resources["calendar_logins"])
    with target.recorded("calendar-login", f"calendar:{name}"):
        logins.write(logins.read(fresh=True) | {name: accepted})
    typer.echo(f"The server let {user.strip()} read {name}, and the login is stored.")


@app.command("import")
@on_target
def import_file(target: Target, name: CalendarId, file: Annotated[Path, typer.Argument(help="A .ics file.")]) -> None:
    """Add a file's events, and replace those that have changed. Exits with 1 if any is left out."""
    from zoneinfo import ZoneInfo

    from wicketgate_calendar.operator.ics_files import LARGEST_FILE_BYTES, split
    from wicketgate_calendar.operator.importing import Import
    from wicketgate_cli.output import progress_bar

    calendar, zone = _stored(target, name), ZoneInfo(_settings(target, name).time_zone)
    if file.stat().st_size > LARGEST_FILE_BYTES:
        raise OperatorError(f"{file} is larger than {LARGEST_FILE_BYTES:,} bytes. Export it in parts.")
    data = file.read_bytes()
    with progress_bar() as bar:
        plan = Import(calendar, bar.track(split(data, zone), description="Reading"), zone)
        with target.recorded("calendar-import", f"calendar:{name}"):
            for batch in bar.track(list(plan.batches()), description="Storing"):
                plan.store(batch)
            plan.unblock()
    if (named := re.search(rb"X-WR-TIMEZONE:([!-~]+)", data)) and named[1].decode() != zone.key:
        typer.echo(
            f"Times without a zone are read in {zone.key}, not the file's {shorten(named[1].decode())}.",
            err=True,
        )
    for problem in plan.problems:
        typer.echo(f"Not imported: {problem}", err=True)
    typer.echo(
        f"{plan.added} added, {plan.replaced} replaced, {plan.unchanged} unchanged, {len(plan.problems)} left out"
    )
    raise typer.Exit(1 if plan.problems else 0)


@app.command()
@on_target
def delete(
    target: Target,
    name: CalendarId,
    events: Annotated[list[str] | None, typer.Argument(help="Event IDs or UIDs.")] = None,
    created_by: Annotated[str | None, typer.Option(metavar="ISSUER:SUBJECT", help="All that this caller made.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete events, each with all its occurrences, for good."""
    from wicketgate_calendar.events import event_id

    if bool(events) == bool(created_by):
        raise OperatorError("Give either events or --created-by.")
    calendar = _stored(target, name)
    places = calendar.places()
    if unknown := [each for each in events or () if event_id(each) not in places]:
        raise OperatorError(f"Nothing was deleted. {name} has no event {shorten(unknown[0])}.")
    chosen = (
        set(map(event_id, events)) if events else {each for each in places if places[each].get("creator") == created_by}
    )
    if chosen and not yes:
        typer.confirm(f"Delete {len(chosen):,} of the {len(places):,} events in {name}?", abort=True)
    with target.recorded("calendar-delete", f"calendar:{name}"):
        deleted = sum(calendar.delete(each, places[each]) for each in chosen)
    typer.echo(f"{deleted:,} deleted")
    if deleted < len(chosen):
        raise OperatorError("The calendar changed meanwhile. Run the command again for the events that are left.")


@app.command()
@on_target
def export(
    target: Target,
    name: CalendarId,
    file: Annotated[Path | None, typer.Argument(help="A new file. Default: standard output.")] = None,
) -> None:
    """Write every event, whole, as one .ics file."""
    from wicketgate_calendar.operator.blockers import is_blocker
    from wicketgate_calendar.operator.ics_files import join
    from wicketgate_cli.output import new_file

    calendar = _stored(target, name)
    pieces = join(resource.ics for resource in calendar.everything() if not is_blocker(resource.ics))
    if file is None:
        for piece in pieces:
            typer.echo(piece.encode(), nl=False)
        return
    with new_file(file, "utf-8") as out:
        out.writelines(pieces)
