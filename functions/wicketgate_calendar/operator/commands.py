"""`wicketgate calendar`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError, ToolError, shorten, suggest
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import Target, on_target

if TYPE_CHECKING:
    from wicketgate_calendar.config import Calendar
    from wicketgate_calendar.dynamodb import DynamoCalendar, Entry

app = typer.Typer(help="Connect, fill and export calendars.", no_args_is_help=True)

CalendarId = Annotated[str, typer.Argument(metavar="ID", help="A name under [calendars].")]
# A transaction takes 100 steps and 4 MB, and an event is up to three steps.
_BATCH_EVENTS, _BATCH_BYTES = 33, 1_500_000


def _settings(target: Target, name: str) -> "Calendar":
    from wicketgate_calendar.config import CalendarConfig

    calendars = target.settings.config.part(CalendarConfig).calendars
    if name not in calendars:
        raise OperatorError(f"The deployed config has no [calendars.{shorten(name)}]{suggest(name, calendars)}.")
    return calendars[name]


def _stored(target: Target, name: str) -> "DynamoCalendar":
    from wicketgate.tables import Table
    from wicketgate_calendar.dynamodb import DynamoCalendar

    if _settings(target, name).caldav_url:
        raise OperatorError(f"{name} lives on a CalDAV server. Import and export there.")
    return DynamoCalendar(Table(target.clients, target.settings.resources["events"]), name, _settings(target, name))


@app.command()
@on_target
def login(target: Target, name: CalendarId, user: Annotated[str, typer.Option(prompt=True)]) -> None:
    """Try a CalDAV password, from a hidden prompt or standard input, and store it."""
    from datetime import UTC, datetime, timedelta
    from urllib.parse import urlsplit

    from wicketgate.deadline import Deadline
    from wicketgate.stored_secret import StoredSecret
    from wicketgate_calendar.caldav import CalDavCalendar

    if (url := _settings(target, name).caldav_url) is None:
        raise OperatorError(f"{name} has no caldav_url. It is kept in DynamoDB, and needs no login.")
    given = {name: {"host": urlsplit(url).netloc, "user": user.strip(), "password": read_secret("Password")}}
    server = CalDavCalendar(name, url, target.clients.outbound(target.settings.config.network), lambda fresh: given)
    try:
        server.candidates(now := datetime.now(UTC), now + timedelta(1), Deadline.after(20))
    except ToolError as error:
        raise OperatorError(f"Nothing was stored. {error.message.partition('. Try again')[0]}.") from None
    logins = StoredSecret(target.clients, target.settings.resources["calendar_logins"])
    with target.recorded("calendar-login", f"calendar:{name}"):
        logins.write(logins.read(fresh=True) | given)
    typer.echo(f"The server let {user.strip()} read {name}, and the login is stored.")


@app.command("import")
@on_target
def import_file(target: Target, name: CalendarId, file: Annotated[Path, typer.Argument(help="A .ics file.")]) -> None:
    """Add a file's events, and replace those that have changed. Exits with 1 if any is left out."""
    from zoneinfo import ZoneInfo

    from wicketgate.deadline import Deadline
    from wicketgate_calendar.operator.ics_files import LARGEST_FILE_BYTES, in_place_of, split
    from wicketgate_cli.output import progress_bar

    calendar, zone = _stored(target, name), ZoneInfo(_settings(target, name).time_zone)
    if file.stat().st_size > LARGEST_FILE_BYTES:
        raise OperatorError(f"{file} is larger than {LARGEST_FILE_BYTES:,} bytes. Export it in parts.")
    with progress_bar() as bar:
        data, known = file.read_bytes(), calendar.places()
        changed: list[Entry] = []
        problems, unchanged = [], 0
        for entry in bar.track(split(data, zone), description="Reading"):
            if not isinstance(entry, str) and entry.id in known:
                if known[entry.id]["sourceHash"] == entry.source_hash:
                    unchanged += 1
                    continue
                if stored := calendar.get(entry.id, Deadline.after(20)):
                    entry = in_place_of(stored.ics, entry)
            if isinstance(entry, str):
                problems.append(entry)
            else:
                changed.append(entry)
        added = sum(entry.id not in known for entry in changed)
        if added:
            calendar.require_room(added)
        with target.recorded("calendar-import", f"calendar:{name}"):
            for batch in bar.track(list(_batches(changed)), description="Storing"):
                if not any(calendar.store(batch, known) for _ in range(5)):
                    raise OperatorError("The calendar changed during the import. Run it again to store the rest.")
    if (named := re.search(rb"X-WR-TIMEZONE:([!-~]+)", data)) and named[1].decode() != zone.key:
        typer.echo(
            f"Times without a zone are read in {zone.key}, not the file's {shorten(named[1].decode())}.",
            err=True,
        )
    replaced = len(changed) - added
    for problem in problems:
        typer.echo(f"Not imported: {problem}", err=True)
    typer.echo(f"{added} added, {replaced} replaced, {unchanged} unchanged, {len(problems)} left out")
    raise typer.Exit(1 if problems else 0)


def _batches(entries: list["Entry"]) -> Iterator[list["Entry"]]:
    batch: list[Entry] = []
    for entry in entries:
        batch.append(entry)
        if len(batch) == _BATCH_EVENTS or sum(len(each.ics.encode()) for each in batch) > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


@app.command()
@on_target
def export(
    target: Target,
    name: CalendarId,
    file: Annotated[Path | None, typer.Argument(help="A new file. Default: standard output.")] = None,
) -> None:
    """Write every event, whole, as one .ics file."""
    from wicketgate_calendar.operator.ics_files import join
    from wicketgate_cli.output import new_file

    calendar = _stored(target, name)
    pieces = join(resource.ics for resource in calendar.everything())
    if file is None:
        for piece in pieces:
            typer.echo(piece.encode(), nl=False)
        return
    with new_file(file, "utf-8") as out:
        out.writelines(pieces)
