"""`wicketgate approvals`. There is no command that approves, since only the console can sign a decision."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wicketgate.errors import OperatorError, shorten
from wicketgate.ids import timestamp
from wicketgate_cli.target import Target, on_target

if TYPE_CHECKING:
    from wicketgate.approvals.store import Approvals, Case

app = typer.Typer(help="See and cancel agents' requests. Only the console can approve one.", no_args_is_help=True)

_WAITING = "waiting"
_LABELS = {
    "caller": "Caller",
    "address": "Address",
    "created": "Asked",
    "ends": "Until",
    "decidedBy": "Decided by",
    "link": "Link",
}
# With the fillers and the braille blank, which are printable and draw nothing.
_PADDING = re.compile(r"[\s\u115f\u1160\u2800\u3164\uffa0]+")


@app.command("list")
@on_target
def list_requests(
    target: Target,
    everything: Annotated[
        bool, typer.Option("--all", help="Also those of the last 26 hours that wait no more.")
    ] = False,
    form: Annotated[Literal["text", "jsonl"], typer.Option("--format", help="jsonl has the arguments too.")] = "text",
) -> None:
    """List the requests that wait for a person, oldest first."""
    approvals, now = _approvals(target), target.clients.clock()
    cases = [case for case in approvals.everyones() if everything or _state(case, now) == _WAITING]
    for summary in (_summary(case, approvals, now) for case in cases):
        # JSON escapes everything but printable ASCII, which leaves nothing that a terminal acts on.
        typer.echo(json.dumps(summary, separators=(",", ":")) if form == "jsonl" else _as_text(summary))
    if not cases:
        typer.echo("There are no recent requests." if everything else "No request is waiting.", err=True)


@app.command()
@on_target
def cancel(
    target: Target,
    request: Annotated[str, typer.Argument(metavar="TOKEN|LINK", help="The request's token, or its link.")],
    reason: Annotated[str | None, typer.Option(help="Goes into the audit log.")] = None,
) -> None:
    """Cancel a request that waits, or an approval that has not been used. The agent can ask again."""
    from wicketgate.approvals.requests import TOKEN_PATTERN

    approvals = _approvals(target)
    token = re.search(rf"(?:^|/)({TOKEN_PATTERN})(?:$|[/?#])", request.strip())
    if not token:
        raise OperatorError(f"{shorten(request)!r} is no request's token or link. See `wicketgate approvals list`.")
    case = approvals.get(token[1])
    if case is None:
        raise OperatorError(f"This deployment has no request {token[1]}.")
    if (state := _state(case, target.clients.clock())) not in (_WAITING, "approved"):
        raise OperatorError(f"There is nothing to cancel: the request is {state}.")
    with target.recorded("approvals-cancel", f"request:{token[1]}", reason=reason):
        if not approvals.close(case, "cancelled"):
            raise OperatorError("The request was decided or used just now, and was not cancelled. Try again.")
    typer.echo(f"Cancelled {token[1]}. To keep its agent from asking again, use `wicketgate suspend`.")


def _approvals(target: Target) -> "Approvals":
    from wicketgate.approvals.store import Approvals

    target.resource("approvals", 'Nothing in this deployment asks a person. A rule with action = "ask" would.')
    return Approvals(target.settings, target.clients)


def _state(case: "Case", now: float) -> str:
    if case.state in ("pending", "approved") and now >= case.ends:
        return "expired"
    return {"pending": _WAITING, "denied": "refused"}.get(case.state, case.state)


def _summary(case: "Case", approvals: "Approvals", now: float) -> dict[str, Any]:
    request, state = case.request, _state(case, now)
    return {
        "token": request.token,
        "state": state,
        "tool": request.tool or request.action,
        "caller": request.requester,
        "address": request.requester_address,
        "client": request.client,
        "reason": request.reason,
        "created": timestamp(request.created),
        "ends": timestamp(case.ends) if state in (_WAITING, "approved", "expired") else None,
        "decidedBy": case.decided_by,
        "link": approvals.link(request.token),
        "description": request.description and request.description.model_dump(mode="json", exclude_defaults=True),
    }


def _as_text(summary: dict[str, Any]) -> str:
    lines = [f"{summary['state']}  {_unpadded(summary['tool'])}  {summary['token']}"]
    lines += [f"  {label + ':':<16}{_unpadded(summary[name])}" for name, label in _LABELS.items() if summary[name]]
    if reason := _unpadded(summary["reason"]):
        lines.append(f"  The agent says: {json.dumps(reason, ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _unpadded(text: str) -> str:
    """Padding could wrap the rest of a text into what looks like a line of ours."""
    return shorten(_PADDING.sub(" ", text).strip(), 280)
