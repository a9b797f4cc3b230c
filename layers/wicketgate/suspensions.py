"""The kill switch. Operator commands write it, and the front reads it on every call."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from wicketgate.call import Caller
from wicketgate.clients import QUICK, Clients, Timeouts
from wicketgate.errors import ToolError
from wicketgate.settings import Settings
from wicketgate.tables import ConditionFailed, Item, Table

FORMAT = 1
EVERYONE = "all"
_SORT_KEY = "suspension"
_LATER_THAN_THE_LAST = "attribute_not_exists(issuedBefore) OR issuedBefore < :time"


def subject_key(subject: str) -> str:
    """`subject` is bare, for that subject at any issuer, or a caller's whole ID as the audit log shows it."""
    return f"subject:{subject}"


def client_key(client: str) -> str:
    return f"client:{client}"


@dataclass(frozen=True)
class Suspension:
    key: str
    since: float | None
    """None once it has ended."""
    issued_before: float | None
    """Tokens issued before this stay refused after it has ended."""
    resumed: float | None


class Suspensions:
    def __init__(self, settings: Settings, clients: Clients, timeouts: Timeouts = QUICK) -> None:
        self._table = Table(clients, settings.resources["suspensions"], timeouts)

    def refuse_if_suspended(self, caller: Caller, issued_at: float) -> float:
        """Otherwise returns when a suspension of this caller last ended, or 0."""
        keys = [EVERYONE, subject_key(caller.subject), subject_key(caller.id)]
        keys += [client_key(caller.client)] if caller.client else []
        found = [_suspension(item) for item in self._table.get_many((key, _SORT_KEY) for key in keys)]
        if any(suspension.since is not None for suspension in found):
            raise ToolError(
                "SUSPENDED", "An operator has suspended this access. Stop, and tell the person you work for."
            )
        if any(issued_at < (suspension.issued_before or 0) for suspension in found):
            raise ToolError("TOKEN_REVOKED", "An operator has revoked tokens as old as this one. Sign in again.")
        return max((suspension.resumed or 0 for suspension in found), default=0)

    def has_stopped(self, caller_ids: Iterable[str], since: float) -> bool:
        """Whether any of them is suspended, or has been at some time after `since`."""
        try:
            return any(self.refuse_if_suspended(Caller.of(each), math.inf) > since for each in caller_ids)
        except ToolError:
            return True

    def all(self) -> list[Suspension]:
        return [_suspension(item) for item in self._table.scan()]

    def suspend(self, key: str, now: float) -> None:
        self._update(key, "SET since = if_not_exists(since, :time), v = :format", now)

    def resume(self, key: str, now: float) -> None:
        self._update(key, "SET resumed = :time, v = :format REMOVE since", now)

    def revoke_tokens(self, key: str, issued_before: float) -> None:
        # The time only moves forward, so that no command brings a revoked token back.
        with suppress(ConditionFailed):
            self._update(key, "SET issuedBefore = :time, v = :format", issued_before, _LATER_THAN_THE_LAST)

    def _update(self, key: str, change: str, time: float, condition: str = "") -> None:
        self._table.update(key, _SORT_KEY, change, condition, time=round(time, 3), format=FORMAT)


def _suspension(item: Item) -> Suspension:
    return Suspension(item["pk"], item.get("since"), item.get("issuedBefore"), item.get("resumed"))
