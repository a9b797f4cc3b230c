"""`wicketgate audit`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wicketgate.errors import OperatorError
from wicketgate_cli.target import (
    DEFAULT_STACK,
    DirOption,
    ProfileOption,
    RegionOption,
    StackOption,
    Target,
    on_target,
    open_target,
)

if TYPE_CHECKING:
    from wicketgate.audit.store import Store
    from wicketgate.audit.verifier import Verifier

app = typer.Typer(no_args_is_help=True, help="Read, verify, export and prune the audit log.")


def _time(text: str) -> str:
    from wicketgate.audit.hours import normal_time

    try:
        return normal_time(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _time_option(help: str) -> Any:
    return typer.Option(parser=_time, metavar="TIME", help=help)


Since = Annotated[str | None, _time_option("From this day or time (ISO 8601; UTC unless it has an offset).")]
Until = Annotated[str | None, _time_option("Up to, and without, this day or time.")]
Expected = Annotated[str | None, typer.Option(metavar="NUMBER:HASH", help="A seal that you kept, from `audit seal`.")]


def _check_range(since: str | None, until: str | None) -> None:
    if since and until and since >= until:
        raise OperatorError("--since must be earlier than --until.")


def _reference(text: str | None) -> tuple[int, str] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,10}):([0-9a-f]{64})", text.strip().lower())):
        raise OperatorError("--expect-seal takes NUMBER:HASH, as `wicketgate audit seal` prints it.")
    return int(match[1]), match[2]


def _store(target: Target) -> "Store":
    from wicketgate.audit.store import Store
    from wicketgate.clients import Timeouts

    return Store(target.settings, target.clients, Timeouts(read_seconds=10, attempts=6))


def _open(target: Target) -> tuple["Store", "Verifier"]:
    from wicketgate.audit.verifier import Verifier

    store = _store(target)
    return store, Verifier(store, store.public_key, target.clients.clock())


@app.command("list")
@on_target
def list_events(
    target: Target,
    since: Since = None,
    until: Until = None,
    actor: Annotated[str | None, typer.Option(help="ISSUER:SUBJECT, or an operator's ARN.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name, or an action such as operator:prune.")] = None,
    touched: Annotated[str | None, typer.Option("--target", help="KIND:NAME, or the name alone.")] = None,
    outcome: Annotated[str | None, typer.Option(help="ok, an error code, or unfinished.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many of the newest matches. 0 lists them all.")] = 50,
    form: Annotated[Literal["table", "jsonl", "csv"], typer.Option("--format")] = "table",
) -> None:
    """List records, oldest first. The hours that are read are verified, and the verdict goes to standard error."""
    from wicketgate.audit.listing import Event, Filters, Listing
    from wicketgate_cli.audit_output import conclude, write_events
    from wicketgate_cli.output import progress_bar

    _check_range(since, until)
    _, verifier = _open(target)
    listing = Listing(verifier, Filters(since, until, actor, tool, touched, outcome))
    span = verifier.hours_within(since, until)
    if limit:
        events: list[Event] = []
        with progress_bar() as bar:
            for hour in bar.track(span[::-1], description="Searching"):
                events[:0] = listing.of_hour(hour, limit - len(events))
                if len(events) == limit:
                    span = span[span.index(hour) :]
                    break
        write_events(events, form, sys.stdout)
    else:
        with progress_bar(not sys.stdout.isatty()) as bar:
            watched = bar.track(span, description="Listing")
            write_events((event for hour in watched for event in listing.of_hour(hour)), form, sys.stdout)
    conclude(verifier, span, err=True)


@app.command()
def verify(
    export: Annotated[Path | None, typer.Argument(help="Verify this export offline, instead of a deployment.")] = None,
    since: Since = None,
    until: Until = None,
    public_key: Annotated[Path | None, typer.Option(help="The key that you kept, from `audit key`.")] = None,
    expect_seal: Expected = None,
    max_age: Annotated[int | None, typer.Option(min=1, help="Minutes the newest seal may lag; 30 by default.")] = None,
    folder: DirOption = None,
    stack: StackOption = DEFAULT_STACK,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Check records against the signed seals, by whole hours. A failure names the first bad record and exits with 1."""
    from wicketgate.audit.verifier import MAX_SEAL_AGE_MINUTES, Verifier
    from wicketgate_cli.audit_output import conclude
    from wicketgate_cli.audit_verify import Demand, read_public_key, verify_export, verify_range

    _check_range(since, until)
    demand = Demand(since, until, _reference(expect_seal), max_age or MAX_SEAL_AGE_MINUTES)
    key = read_public_key(public_key) if public_key else None
    if export:
        if not key or not demand.expected:
            raise OperatorError("An export cannot vouch for itself. Give --public-key and --expect-seal.")
        verifier, span = verify_export(export, key, demand)
    else:
        target = open_target(folder=folder, stack=stack, profile=profile, region=region)
        store = _store(target)
        verifier = Verifier(store, key or store.public_key, target.clients.clock(), demand.max_age_minutes)
        span = verify_range(verifier, demand)
    if not span and verifier.report.valid:
        raise OperatorError(f"Nothing was verified: that range is outside the log, which begins {verifier.first_hour}.")
    conclude(verifier, span)


@app.command()
@on_target
def export(
    target: Target,
    file: Annotated[Path, typer.Argument(help="Where to write. It must not exist.")],
    since: Since = None,
    until: Until = None,
    form: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="Only jsonl can be verified later. The default is csv for a .csv file."),
    ] = None,
    expect_seal: Expected = None,
) -> None:
    """Write the log to a file, and verify it. The file is kept even if that fails."""
    from wicketgate.audit import hours
    from wicketgate.audit.listing import Filters, Listing
    from wicketgate_cli.audit_export import export_lines
    from wicketgate_cli.audit_output import conclude, write_events
    from wicketgate_cli.audit_verify import Demand, verify_export
    from wicketgate_cli.output import new_file, progress_bar

    _check_range(since, until)
    expected = _reference(expect_seal)
    store, verifier = _open(target)
    span = verifier.hours_within(since, until)
    if not span:
        raise OperatorError(f"Nothing was exported: that range is outside the log, which begins {verifier.first_hour}.")
    if form == "csv" or (form is None and file.suffix.lower() == ".csv"):
        if expected:
            verifier.expect(*expected, span[0])
        listing = Listing(verifier, Filters(since, until))
        # Excel takes a file without the byte order mark for a legacy code page.
        with new_file(file, "utf-8-sig") as out, progress_bar() as bar:
            watched = bar.track(span, description="Exporting")
            write_events((event for hour in watched for event in listing.of_hour(hour)), "csv", out)
        conclude(verifier, span)
        return
    first_seal = min(verifier.first_seal_for(span[0]), expected[0] if expected else sys.maxsize)
    with new_file(file, "utf-8") as out, progress_bar() as bar:
        out.writelines(export_lines(store, verifier, span, first_seal, bar.track(span, description="Exporting")))
    until = until and min(until, hours.start_of(verifier.end_hour))
    written, span = verify_export(file, store.public_key, Demand(since, until, expected))
    # A delete marker, for one, shows only in the bucket.
    for finding in verifier.report.findings:
        written.report.add(finding.message)
    conclude(written, span)


@app.command()
@on_target
def key(target: Target) -> None:
    """Print the public key of the seals. Keep it outside the AWS account."""
    typer.echo(_store(target).public_key.pem, nl=False)


@app.command()
@on_target
def seal(target: Target) -> None:
    """Print the newest seal as NUMBER:HASH. Keep it outside the AWS account, for --expect-seal."""
    _, verifier = _open(target)
    if verifier.report.findings:
        raise OperatorError(f"FAILED: {verifier.report.findings[0].message}")
    if not verifier.newest:
        raise OperatorError("There is no seal yet. The sealer runs every five minutes.")
    typer.echo(verifier.newest.reference)


@app.command()
@on_target
def prune(
    target: Target,
    before: Annotated[str, _time_option("Delete the whole hours that end by this day or time.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    discard_evidence: Annotated[
        bool, typer.Option("--discard-evidence", help="Prune even if those hours fail verification.")
    ] = False,
) -> None:
    """Delete old records for good, behind a signed checkpoint. If it is interrupted, run it again."""
    from wicketgate.audit import hours
    from wicketgate_cli.audit_prune import delete_hour, request_checkpoint
    from wicketgate_cli.audit_verify import Demand, verify_range
    from wicketgate_cli.output import progress_bar

    store, verifier = _open(target)
    newest, boundary = verifier.newest, hours.start_of(before[:13])
    if not newest or before[:13] > newest.open_from:
        latest = f"The latest --before is {hours.start_of(newest.open_from)}." if newest else "There is no seal yet."
        raise OperatorError(f"Only hours that a seal has closed can be pruned. {latest}")
    span, report = verify_range(verifier, Demand(until=boundary)), verifier.report
    if not report.valid and not discard_evidence:
        raise OperatorError(
            f"Nothing was deleted, because verification failed: {report.findings[0].message} "
            "Export those hours, then give --discard-evidence."
        )
    if span and not yes:
        count = report.sealed + report.late + report.suspect
        typer.confirm(f"Delete {count:,} records from before {boundary} for good?", abort=True)

    with target.recorded("prune", f"before:{boundary}", reason=None if report.valid else report.findings[0].message):
        if span:
            request_checkpoint(target, before[:13])
        # What may go is read from the signed seal, whatever the sealer replied.
        checkpoint = _open(target)[1].newest or newest
        with progress_bar() as bar:
            doomed = hours.between(checkpoint.first_hour, min(checkpoint.kept_from, before[:13]))
            deleted = sum(delete_hour(target, store, hour) for hour in bar.track(doomed, description="Deleting"))
    typer.echo(f"Deleted {deleted:,} records. The log begins at {hours.start_of(checkpoint.kept_from)}.")
