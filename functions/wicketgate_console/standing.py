"""Where a request stands, in words for a person."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from wicketgate.approvals.requests import Decision, Request
from wicketgate.approvals.store import Approvals, Case
from wicketgate.call import Caller
from wicketgate.errors import ToolError
from wicketgate.settings import Settings
from wicketgate.suspensions import Suspensions
from wicketgate_console.describing import description_of


@dataclass(frozen=True)
class Standing:
    title: str
    text: str
    tone: Literal["yes", "no", "nothing"] = "nothing"
    status: int = 200
    deadline: float | None = None
    """Until when the agent can use the approval."""


def standing_of(case: Case, now: float, obstacle: str | None = None) -> Standing | None:
    """None while it can be decided."""
    nothing = "nothing was stored" if description_of(case.request).entry else "nothing was done"
    if case.state == "used":
        return Standing("Approved and used", "The agent has used the approval. The audit log has the result.", "yes")
    if case.state == "denied":
        return Standing("Refused", f"The refusal is final, and {nothing}.", "no")
    if case.state not in ("pending", "approved"):
        return Standing("Cancelled", f"The request was cancelled, and {nothing}.", status=409)
    if now >= case.ends and case.state == "approved":
        return Standing("Not used in time", f"The approval lapsed before the agent used it, so {nothing}.", status=410)
    if now >= case.ends:
        return Standing("Expired", f"The request has expired, and {nothing}. The agent can ask again.", status=410)
    if obstacle:
        return Standing("Nothing can come of this request", f"{obstacle}, so {nothing}.", status=409)
    if case.state == "approved":
        return Standing("Approved", "Nothing happens until the agent carries on.", "yes", deadline=case.ends)
    return None


class Obstacles:
    """Only tells people. The family makes its own checks before it acts."""

    def __init__(self, settings: Settings, approvals: Approvals, suspensions: Suspensions) -> None:
        self._config = settings.config.digest
        self._approvals = approvals
        self._suspensions = suspensions

    def is_of_another_config(self, request: Request) -> bool:
        return request.config not in (None, self._config)

    def to(self, case: Case) -> str | None:
        request = case.request
        if self.is_of_another_config(request):
            return "Wicketgate's config has changed since the agent asked"
        issuer, _, subject = request.requester.partition(":")
        try:
            resumed = self._suspensions.refuse_if_suspended(Caller(issuer, subject, request.client), math.inf)
        except ToolError:
            return "An operator has suspended the caller who asked"
        if resumed > request.created:
            return "The caller has been suspended since they asked"
        # The console cannot verify a decision, and text that is none is for the family to refuse.
        with suppress(ValidationError):
            decision = Decision.model_validate_json(case.decision_text or "")
            if self._suspensions.has_stopped(decision.approver_ids, decision.time):
                return "The approver has been suspended since they decided"
        if self._approvals.has_changed(request):
            return "What it is about was changed or deleted after the agent asked"
        return None
