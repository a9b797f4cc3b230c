"""Whether a person's sign-in is good for one particular request."""

from wicketgate.approvals.requests import APPROVAL_SECONDS, ENTRY_SECONDS, Request
from wicketgate.approvals.store import Approvals, Case
from wicketgate.clients import Clients
from wicketgate_console.describing import description_of
from wicketgate_console.flow import Flow
from wicketgate_console.provider import Person
from wicketgate_console.refusal import Refusal, sign_in_again
from wicketgate_console.sign_ins import require_later

BARRED = "Your own agent asked for this, and the rule says that someone else must approve it."


def may_approve(person: Person, request: Request) -> bool:
    entry = description_of(request).entry
    return person.may_decide(request) or bool(entry and entry.by_requester and person.identity == request.requester)


def decides_until(person: Person, request: Request) -> float:
    """The request's own times come from the table, so this limit does not rest on them."""
    return person.good_until(ENTRY_SECONDS if description_of(request).entry else APPROVAL_SECONDS)


class Admission:
    def __init__(self, approvals: Approvals, clients: Clients) -> None:
        self._approvals = approvals
        self._clock = clients.clock

    def nonce(self, flow: Flow) -> str:
        """There is one for a request that does not exist too, so that a link shows nothing before a sign-in."""
        case = self._approvals.get(flow.token)
        return flow.nonce(case.hash if case else "")

    def to_see(self, person: Person, flow: Flow) -> Case:
        case = self._approvals.get(flow.token)
        if case is None:
            advice = "It may have expired. The agent can ask again."
            raise Refusal(404, "There is no such request", advice, code="NOT_FOUND")
        if person.nonce != flow.nonce(case.hash):
            raise sign_in_again("This sign-in was not made for this request as it now reads.", "APPROVAL_INVALID")
        if not (person.is_approver_of(case.request) or may_approve(person, case.request)):
            advice = f"You are signed in as {person.identity}, who is not an approver of it. Pass this link to one."
            link = self._approvals.link(flow.token)
            raise Refusal(
                403, "You may not decide this request", advice, code="FORBIDDEN", offer_sign_in=True, to_copy=link
            )
        return case

    def require_fresh(self, person: Person, request: Request) -> None:
        require_later(person, request.created)
        if self._clock() >= decides_until(person, request):
            cause = "The sign-in has expired: it is too old to decide with. The request still waits."
            raise sign_in_again(cause, "FORBIDDEN")
