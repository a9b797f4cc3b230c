"""From an issuer's code to the person behind a flow.

The ID token waits in the table, since a few of them would overfill the browser's cookies. It is verified whenever it
is read, and is of no use without the cookie whose digest its nonce holds.
"""

import hashlib
import logging
import math

from wicketgate.call import Caller
from wicketgate.clients import Clients
from wicketgate.errors import ToolError
from wicketgate.oidc.issuers import IssuerUnavailable
from wicketgate.suspensions import Suspensions
from wicketgate.tables import ConditionFailed, Table
from wicketgate_console.flow import FLOW_SECONDS, Flow
from wicketgate_console.provider import Person, Provider
from wicketgate_console.refusal import Problem, Refusal, SignInFailed, sign_in_again

logger = logging.getLogger(__name__)


class SignIns:
    def __init__(self, provider: Provider, table: Table, suspensions: Suspensions, clients: Clients) -> None:
        self._provider = provider
        self._table = table
        self._suspensions = suspensions
        self._clock = clients.clock

    def complete(self, flow: Flow, code: str | None) -> Problem | None:
        """Anyone can make up a flow, so nothing is stored before an ID token has verified."""
        if code is None:
            return Problem.NO_CODE
        try:
            id_token = self._provider.redeem(flow, code)
            # At once, or an agent could withdraw one request and keep the sign-in that was made for it for another.
            self._spend(self._verified(flow, id_token), flow.token)
        except SignInFailed as failure:
            return failure.problem
        except IssuerUnavailable as error:
            logger.warning("A sign-in was not possible: %s", error)
            return Problem.UNAVAILABLE
        self._keep(f"flow#{flow.id}", "token", id_token=id_token)
        return None

    def is_complete(self, flow: Flow) -> bool:
        return self._table.get(f"flow#{flow.id}", "token") is not None

    def person(self, flow: Flow, if_none: Problem = Problem.NO_CODE) -> Person:
        """Only says who they are. See `require_active` and `Person.good_until`."""
        kept = self._table.get(f"flow#{flow.id}", "token")
        if kept is None:
            raise SignInFailed(if_none)
        person = self._verified(flow, kept["id_token"])
        if self._clock() - person.signed_in > FLOW_SECONDS:
            raise sign_in_again("The sign-in is too old.")
        return person

    def require_active(self, person: Person) -> None:
        try:
            for caller in (person.caller, *map(Caller.of, person.aliases)):
                self._suspensions.refuse_if_suspended(caller, person.signed_in)
        except ToolError as error:
            if error.code == "TOKEN_REVOKED":
                raise sign_in_again("An operator has revoked sign-ins as old as this one.", error.code) from None
            advice = "You can decide nothing until an operator ends it."
            raise Refusal(403, "Your access is suspended", advice, code=error.code) from None

    def has_noted(self, flow: Flow, note: str) -> bool:
        return self._table.get(f"flow#{flow.id}", f"noted#{note}") is not None

    def note(self, flow: Flow, note: str) -> None:
        self._keep(f"flow#{flow.id}", f"noted#{note}")

    def _verified(self, flow: Flow, id_token: str) -> Person:
        person = self._provider.verify(id_token)
        if not flow.made(person.nonce):
            raise SignInFailed(Problem.OTHER_FLOW)
        require_later(person, flow.began_ms / 1000)
        return person

    def _spend(self, person: Person, token: str) -> None:
        sign_in = hashlib.sha256(f"{float(person.signed_in)!r} {person.identity}".encode()).hexdigest()
        try:
            self._keep(
                f"sign-in#{sign_in}", "spent", "attribute_not_exists(pk) OR spent_on = :spent_on", spent_on=token
            )
        except ConditionFailed:
            raise SignInFailed(Problem.SPENT) from None

    def _keep(self, pk: str, sk: str, condition: str = "", **fields: str) -> None:
        item = {"pk": pk, "sk": sk, "v": 1, "expiration": int(self._clock()) + FLOW_SECONDS, **fields}
        self._table.put(item, condition, return_old=False, **(fields if condition else {}))


def require_later(person: Person, earliest: float) -> None:
    if person.signed_in < (math.floor(earliest) if person.signed_in % 1 == 0 else earliest):
        raise SignInFailed(Problem.REUSED)
