"""Where a family asks a person, and finds out what they decided. An agent can do no more than that, and cancel."""

import json
import logging
import secrets
import time
from collections.abc import Callable
from typing import Any

from wicketgate.approvals.requests import Decision, Request
from wicketgate.approvals.store import KEPT_SECONDS, Approvals, Case, Recent, new_token
from wicketgate.call import Call
from wicketgate.clients import ONCE, Clients
from wicketgate.errors import ToolError, trace_without_values
from wicketgate.ids import timestamp
from wicketgate.settings import Settings
from wicketgate.suspensions import Suspensions
from wicketgate.telemetry import Metric, measure

logger = logging.getLogger(__name__)

MOST_OPEN_REQUESTS = 20
MOST_UNAPPROVED_REQUESTS = 100
MOST_UNAPPROVED_BYTES = 4_000_000
"""Both count for as long as requests are kept, since the inbox reads them all."""
MOST_MESSAGES_AN_HOUR = 5
LARGEST_REQUEST_BYTES = 256_000
"""DynamoDB allows 400 KB for the whole item, which also gets the decision."""
_LONGEST_PAUSE_MS = 100


class Desk:
    def __init__(self, settings: Settings, clients: Clients, family: str, token_prefix: str) -> None:
        self.approvals = Approvals(settings, clients)
        self._suspensions = Suspensions(settings, clients)
        self._settings = settings
        self._clients = clients
        self._family = family
        self._prefix = token_prefix

    def find_or_open(
        self, call: Call, is_same: Callable[[Case], bool], make: Callable[[dict[str, Any]], Request]
    ) -> Case:
        """The caller's waiting or approved request for the same thing, or else a new one.

        `make` is given the fields that every request has.
        """
        while call.deadline.remaining:
            recent, now = self.approvals.recent(self._prefix, call.caller.id), self._clients.clock()
            current = [case for case in recent.cases if now < case.ends]
            same = list(filter(is_same, current))
            if refused := next((case for case in same if case.state == "denied"), None):
                call.targets.append(f"request:{refused.request.token}")
                raise self._refusal(refused)
            unused = (case for case in same if case.state in ("pending", "approved"))
            if live := next((case for case in unused if not self._is_void(call, case)), None):
                return live
            # Cancelled ones count, or an agent could flood people by asking and cancelling.
            if sum(case.state in ("pending", "cancelled") for case in current) >= MOST_OPEN_REQUESTS:
                message = f"You have {MOST_OPEN_REQUESTS} recent requests that nobody has decided. Wait."
                raise ToolError("TOO_MANY_REQUESTS", message)
            request = make(self._common_fields(call, now))
            if len((text := request.model_dump_json()).encode()) > LARGEST_REQUEST_BYTES:
                raise ToolError(
                    "TOO_LARGE",
                    f"A person must approve this call, and it is too large to show: over {LARGEST_REQUEST_BYTES:,} "
                    "bytes. Nothing ran. Split it into smaller calls.",
                )
            _require_room(recent, text)
            if self.approvals.add(request, recent):
                self._tell_approvers(request, recent)
                return Case(text, "pending")
            time.sleep(secrets.randbelow(_LONGEST_PAUSE_MS) / 1000)
        raise ToolError("UNAVAILABLE", "Too many of your requests arrived at once, and nothing ran. Try again.")

    def _common_fields(self, call: Call, now: float) -> dict[str, Any]:
        caller = call.caller
        who = {"requester": caller.id, "requester_address": caller.address, "client": caller.client}
        token = new_token(self._prefix, caller.id, now)
        return {"token": token, "family": self._family, "tool": call.tool, "created": now, **who}

    def approval_of(self, call: Call, case: Case) -> Decision | None:
        """None while nobody has decided. Raises unless the request is waiting, or was approved and can be used now."""
        if case.state == "denied":
            raise self._refusal(case)
        if case.state not in ("pending", "approved"):
            raise already_closed()
        decision = self.approvals.decision_on(case) if case.state == "approved" else None
        if case.state == "approved" and not (decision and decision.approved):
            raise ToolError(
                "APPROVAL_INVALID", "The request is marked as approved, but not by the console. Tell the operator."
            )
        if self._clients.clock() >= (case.request.usable_until(decision.time) if decision else case.request.expires):
            raise ToolError("REQUEST_EXPIRED", "The request has expired. Make a new one if it is still needed.")
        if self._is_void(call, case):
            raise ToolError(
                "REQUEST_CLOSED", "A suspension has ended this request. Make a new one if it is still needed."
            )
        if decision:
            call.notes["approver"] = decision.approver
        return decision

    def _is_void(self, call: Call, case: Case) -> bool:
        """Suspending the caller or the approver ends a request, and resuming does not bring it back."""
        if call.last_resumed > case.request.created:
            return True
        decision = self.approvals.decision_on(case)
        return decision is not None and self._suspensions.has_stopped(decision.approver_ids, decision.time)

    def cancel(self, case: Case) -> None:
        if case.state == "denied":
            raise self._refusal(case)
        if case.state not in ("pending", "approved"):
            raise already_closed()
        if not self.approvals.close(case, "cancelled"):
            raise ToolError("CONFLICT", "The request was decided or closed just now. Call again.")

    def _refusal(self, case: Case) -> ToolError:
        decision = self.approvals.decision_on(case)
        why = f" Their reason: {decision.reason}" if decision and decision.reason else ""
        return ToolError("REQUEST_DENIED", f"A person refused this request, and that is final. Do not ask again.{why}")

    def _tell_approvers(self, request: Request, before: Recent) -> None:
        """The message holds none of the agent's words. The request stands even if it cannot be sent."""
        sent = sum(case.request.created > request.created - 3600 for case in before.cases)
        if sent >= MOST_MESSAGES_AN_HOUR:
            return
        lines = [
            f"Tool: {request.tool}",
            f"Caller: {request.requester}",
            f"Decide before {timestamp(request.expires)}: {self.approvals.link(request.token)}",
        ]
        if sent + 1 == MOST_MESSAGES_AN_HOUR:
            lines.append(f"This caller's next requests will appear only in the inbox: {self._settings.origin}/console/")
        groups = [group or self._settings.config.console.group or "approvers" for group in request.approver_groups]
        try:
            self._clients.aws("sns", ONCE).publish(
                TopicArn=self._settings.resources["request_topic"],
                Subject=f"Wicketgate: {request.tool} waits for approval",
                Message="\n".join(lines),
                MessageAttributes={"approver_groups": {"DataType": "String.Array", "StringValue": json.dumps(groups)}},
            )
        except Exception as error:
            logger.error("Approvers were not told of %s: %s", request.token, trace_without_values(error))
            measure(Metric.FAULTS)


def _require_room(recent: Recent, text: str) -> None:
    texts = [text, *(case.text for case in recent.cases if case.state not in ("approved", "used"))]
    if len(texts) > MOST_UNAPPROVED_REQUESTS or sum(len(each.encode()) for each in texts) > MOST_UNAPPROVED_BYTES:
        raise ToolError(
            "TOO_MANY_REQUESTS",
            f"Your requests of the last {KEPT_SECONDS // 3600} hours that nobody approved have reached the limit of "
            f"{MOST_UNAPPROVED_REQUESTS}, or of {MOST_UNAPPROVED_BYTES:,} bytes. Nothing ran. Tell your user.",
        )


def already_closed() -> ToolError:
    return ToolError("REQUEST_CLOSED", "The request has been used or cancelled. An approval works once.")
