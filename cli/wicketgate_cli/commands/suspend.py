"""`suspend`, `resume` and `suspensions`: the kill switch."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError, shorten
from wicketgate_cli.target import Target, on_target

if TYPE_CHECKING:
    from wicketgate.suspensions import Suspensions

app = typer.Typer()

Subject = Annotated[str | None, typer.Option(help="A token's subject, or ISSUER:SUBJECT as the audit log shows it.")]
Client = Annotated[str | None, typer.Option(help="An OAuth client's ID.")]
Everyone = Annotated[bool, typer.Option("--all", help="Every caller.")]
IssuedBefore = Annotated[
    bool,
    typer.Option("--issued-before", help="Refuse for good the tokens issued before the suspension, or before TIME."),
]
Time = Annotated[
    str | None,
    typer.Argument(metavar="[TIME]", help="With --issued-before: `now`, or a time like 2027-01-02T15:04:05Z."),
]
Reason = Annotated[str | None, typer.Option(help="Goes into the audit log.")]


@app.command()
@on_target
def suspend(
    target: Target,
    time: Time = None,
    subject: Subject = None,
    client: Client = None,
    everyone: Everyone = False,
    issued_before: IssuedBefore = False,
    reason: Reason = None,
) -> None:
    """Stop a caller, a client or everyone, from their next call on."""
    from wicketgate_infra.metadata import POOL_ID

    key, now = _key(subject, client, everyone), target.clients.clock()
    cutoff = _cutoff(issued_before, time, default=now, now=now)
    # Stopping someone must work during an incident that has also broken the log.
    with target.recorded("suspend", key, reason=reason, even_unrecorded=True):
        _store(target).suspend(key, now)
        if cutoff is not None:
            _store(target).revoke_tokens(key, cutoff)
    typer.echo(f"Suspended {key}. A call that is already running ends within 30 s.")
    if subject and "@" in subject and POOL_ID in target.settings.resources:
        hint = "In the default pool a subject is a UUID, not an email address. `wicketgate user add EMAIL` prints it."
        typer.echo(hint, err=True)


@app.command()
@on_target
def resume(
    target: Target,
    time: Time = None,
    subject: Subject = None,
    client: Client = None,
    everyone: Everyone = False,
    issued_before: IssuedBefore = False,
    reason: Reason = None,
) -> None:
    """End a suspension. Other suspensions that match the same caller stay."""
    key = _key(subject, client, everyone)
    active = {entry.key: entry.since for entry in _store(target).all() if entry.since is not None}
    if key not in active:
        raise OperatorError(f"{key} is not suspended. Suspended now: {', '.join(active) or 'nobody'}.")
    cutoff = _cutoff(issued_before, time, default=active.pop(key), now=target.clients.clock())
    with target.recorded("resume", key, reason=reason):
        # In this order, so that there is no moment at which an old token works.
        if cutoff is not None:
            _store(target).revoke_tokens(key, cutoff)
        _store(target).resume(key, target.clients.clock())
    typer.echo(f"Resumed {key}." + (f" Still suspended: {', '.join(active)}." if active else ""))


@app.command()
@on_target
def suspensions(target: Target) -> None:
    """List who is suspended, and whose old tokens stay refused."""
    from wicketgate.ids import timestamp

    lines = [
        f"{entry.key}: {state} {timestamp(moment)}"
        for entry in _store(target).all()
        for state, moment in (("suspended since", entry.since), ("refusing tokens issued before", entry.issued_before))
        if moment is not None
    ]
    typer.echo("\n".join(lines) or "Nobody is suspended.")


def _key(subject: str | None, client: str | None, everyone: bool) -> str:
    from wicketgate.suspensions import EVERYONE, client_key, subject_key

    subject, client = (subject or "").strip(), (client or "").strip()
    if [bool(subject), bool(client), everyone].count(True) != 1:
        raise OperatorError("Give exactly one of --subject, --client and --all.")
    return subject_key(subject) if subject else client_key(client) if client else EVERYONE


def _cutoff(wanted: bool, text: str | None, *, default: float, now: float) -> float | None:
    if text is None:
        return default if wanted else None
    if not wanted:
        raise OperatorError(f"{shorten(text)!r} was not expected. Name the caller with --subject or --client.")
    if text == "now":
        return now
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise OperatorError(f"{shorten(text)!r} is not `now` or a time with a zone, such as 2027-01-02T15:04:05Z.")
    if moment.timestamp() > now:
        raise OperatorError("That time lies in the future, so even new tokens would be refused until then.")
    return moment.timestamp()


def _store(target: Target) -> "Suspensions":
    from wicketgate.suspensions import Suspensions

    return Suspensions(target.settings, target.clients)
