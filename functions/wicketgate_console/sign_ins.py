"""From an issuer's code to the person behind a flow.

The ID token waits in the table, since a few of them would overfill the browser's cookies. It is verified whenever it
is read, and is of no use without the cookie whose digest its nonce holds.
"""

import hashlib
import math

from wicketgate.clients import Clients
from wicketgate.errors import ToolError
from wicketgate.oidc.issuers import IssuerUnavailable
from wicketgate.suspensions import Suspensions
from wicketgate.tables import ConditionFailed, Table
from wicketgate_console.flow import FLOW_SECONDS, Flow
from wicketgate_console.provider import Person, Provider
from wicketgate_console.refusal import Refusal, sign_in_again


class SignIns:
    def __init__(self, provider: Provider, table: Table, suspensions: Suspensions, clients: Clients) -> None:
        self._provider = provider
        self._table = table
        self._suspensions = suspensions
        self._clock = clients.clock

    def complete(self, flow: Flow, code: str | None) -> None:
        """A failure is kept for the flow's page to show, because the browser must first go to sign out."""
        if code is None:
            return
        try:
            id_token = self._provider.redeem(flow, code)
            # At once, or an agent could withdraw one request and keep the sign-in that was made for it for another.
            self._spend(self._verified(flow, id_token), flow.token)
            self._keep(f"flow#{flow.id}", "token", id_token=id_token)
        except Refusal as refusal:
            self._keep(f"flow#{flow.id}", "problem", cause=refusal.advice)
        except IssuerUnavailable as error:
            self._keep(f"flow#{flow.id}", "problem", cause=f"Signing in was not possible: {error}.")

    def is_complete(self, flow: Flow) -> bool:
        return self._table.get(f"flow#{flow.id}", "token") is not None

    def person(self, flow: Flow) -> Person:
        """Their sign-in may be too old to decide or list with. See `Person.good_until`."""
        kept = self._table.get(f"flow#{flow.id}", "token")
        if kept is None:
            problem = self._table.get(f"flow#{flow.id}", "problem")
            raise sign_in_again(problem["cause"] if problem else "The issuer did not sign you in.")
        person = self._verified(flow, kept["id_token"])
        if self._clock() - person.signed_in > FLOW_SECONDS:
            raise sign_in_again("The sign-in is too old.")
        try:
            self._suspensions.refuse_if_suspended(person.caller, person.signed_in)
        except ToolError as error:
            if error.code == "TOKEN_REVOKED":
                raise sign_in_again("An operator has revoked sign-ins as old as this one.") from None
            raise Refusal(
                403, "Your access is suspended", "You can decide nothing until an operator ends it."
            ) from None
        return person

    def _verified(self, flow: Flow, id_token: str) -> Person:
        person = self._provider.verify(id_token)
        if not flow.made(person.nonce):
            raise sign_in_again("This sign-in was not made for this request in this browser.")
        require_later(person, flow.began_ms / 1000)
        return person

    def _spend(self, person: Person, token: str) -> None:
        sign_in = hashlib.sha256(f"{float(person.signed_in)!r} {person.identity}".encode()).hexdigest()
        try:
            self._keep(
                f"sign-in#{sign_in}", "spent", "attribute_not_exists(pk) OR spent_on = :spent_on", spent_on=token
            )
        except ConditionFailed:
            raise sign_in_again("This sign-in has served another request. Each request needs its own.") from None

    def _keep(self, pk: str, sk: str, condition: str = "", **fields: str) -> None:
        item = {"pk": pk, "sk": sk, "v": 1, "expiration": int(self._clock()) + FLOW_SECONDS, **fields}
        self._table.put(item, condition, return_old=False, **(fields if condition else {}))


def require_later(person: Person, earliest: float) -> None:
    if person.signed_in < (math.floor(earliest) if person.signed_in % 1 == 0 else earliest):
        raise sign_in_again("The issuer reused an earlier sign-in. Each request needs a new one (prompt=login).")
