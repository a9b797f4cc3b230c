"""Whether a person's sign-in is good for one particular request."""

import hashlib
import math

from wicketgate.approvals.requests import APPROVAL_SECONDS, ENTRY_SECONDS, REMEMBERED_SECONDS
from wicketgate.approvals.store import Approvals, Case
from wicketgate.clients import Clients
from wicketgate.tables import ConditionFailed
from wicketgate_console.describing import description_of
from wicketgate_console.flow import Flow
from wicketgate_console.provider import Person
from wicketgate_console.refusal import Refusal, sign_in_again

_CLOSED = {
    "approved": "It has been approved.",
    "used": "It has been approved, and the agent has acted on it.",
    "denied": "It has been refused, and a refusal is final.",
    "cancelled": "The agent has withdrawn it.",
}


class Admission:
    def __init__(self, approvals: Approvals, clients: Clients) -> None:
        self._approvals = approvals
        self._clients = clients

    def nonce(self, flow: Flow) -> str:
        """There is one for a request that does not exist too, so that a link tells nothing before a sign-in."""
        case = self._approvals.get(flow.token)
        return flow.nonce(case.hash if case else "")

    def admit(self, person: Person, flow: Flow) -> Case:
        """The pending request that this person may now see and decide."""
        # First of all, or an agent could withdraw one request and keep the sign-in that was made for it for another.
        unspent = self._spend(person, flow.token)
        case = self._approvals.get(flow.token)
        if case is None:
            raise Refusal(404, "There is no such request", "It may have expired. The agent can ask again.")
        if person.nonce != flow.nonce(case.hash):
            raise sign_in_again("This sign-in was not made for this request in this browser tab.")

        request, now = case.request, self._clients.clock()
        entry = description_of(request).entry
        if not (person.may_decide(request) or (entry and entry.by_requester and person.identity == request.requester)):
            advice = f"You are signed in as {person.identity}, who is not an approver. Pass the link to one who is."
            raise Refusal(403, "You may not decide this request", advice, offer_sign_in=True)
        if case.state != "pending":
            raise Refusal(409, "This request is closed", _CLOSED.get(case.state, "It can no longer be decided."))
        if now >= request.expires:
            raise Refusal(410, "This request has expired", "Nothing was done. The agent can ask again.")

        earliest = max(request.created, flow.began_ms / 1000)
        if person.signed_in < (math.floor(earliest) if person.signed_in % 1 == 0 else earliest):
            raise sign_in_again("The issuer reused an earlier sign-in. Each request needs a new one (prompt=login).")
        # The request's own times come from the table, so this limit does not rest on them.
        if now - person.signed_in > (ENTRY_SECONDS if entry else APPROVAL_SECONDS):
            raise sign_in_again("The sign-in is too old.")
        if not unspent:
            raise sign_in_again("This sign-in has served another request. Each request needs its own.")
        return case

    def _spend(self, person: Person, token: str) -> bool:
        """Ties the sign-in to this request. False if it is tied to another."""
        sign_in = hashlib.sha256(f"{float(person.signed_in)!r} {person.identity}".encode()).hexdigest()
        expiration = int(self._clients.clock()) + REMEMBERED_SECONDS
        item = {"pk": f"sign-in#{sign_in}", "sk": "spent", "v": 1, "spent_on": token, "expiration": expiration}
        try:
            self._approvals.table.put(item, "attribute_not_exists(pk) OR spent_on = :token", token=token)
        except ConditionFailed:
            return False
        return True
