"""Requests and decisions in DynamoDB.

A request's text never changes. The console signs its decision together with the hash of that text, under a key that
a family can only verify with, so nobody who can merely write the table can approve or alter anything.
"""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from wicketgate.approvals.requests import REMEMBERED_SECONDS, TOKEN_PATTERN, Decision, Request, Seconds
from wicketgate.call import RULE_TOKEN_PREFIX
from wicketgate.clients import Clients
from wicketgate.settings import Settings
from wicketgate.tables import ConditionFailed, Item, Table

State = Literal["pending", "approved", "denied", "cancelled", "used"]

KEPT_SECONDS = 26 * 3600
"""From its creation. That outlasts the longest wait, and the refusal or the use that can follow."""
# It sorts after every token, so that one query reads it with the requests.
_HEAD = "~"
_TARGETS_CHECKED = 32
# The mover's own mark lets the SDK repeat a write whose reply was lost, and nobody else.
_STILL_AS_READ = "body = :body AND (stage = :was OR mover = :mover)"


@dataclass(frozen=True)
class Case:
    """A request as the table holds it. Only `Approvals.decision_on` says whether it was really approved."""

    text: str
    state: State
    decision_text: str | None = None
    signature: str | None = None
    decided_by: str | None = None
    decided_at: float | None = None

    @cached_property
    def request(self) -> Request:
        return Request.model_validate_json(self.text)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def ends(self) -> float:
        """Until when it can be decided, or be used, or stands as a refusal of the same request."""
        decided_at = self.decided_at or self.request.created
        if self.state == "denied":
            return max(decided_at + REMEMBERED_SECONDS, self.request.expires)
        return self.request.usable_until(decided_at) if self.state == "approved" else self.request.expires


@dataclass(frozen=True)
class Recent:
    """One caller's requests of one kind."""

    cases: list[Case]
    revision: int


def new_token(prefix: str, requester: str, now: float) -> str:
    """It names a request and grants nothing. Its first parts let one query find a caller's recent requests."""
    return f"{prefix}{hashlib.sha256(requester.encode()).hexdigest()[:8]}{int(now):08x}{secrets.token_hex(8)}"


def _partition(token: str) -> str:
    """A rule's requests are filed under their family, whose role reaches no others."""
    kind, _, rest = token[:-24].partition(".")
    return rest.replace(".", "#") if rest else kind


def _statement(decision_text: str) -> bytes:
    # KMS signs at most 4 KB, and a decision can hold a whole secret.
    return f"wicketgate decision {hashlib.sha256(decision_text.encode()).hexdigest()}".encode()


class _Stored(BaseModel, strict=True, defer_build=True):
    """A case's fields, under the names that its item has for them."""

    text: str = Field(alias="body")
    state: State = Field(alias="stage")
    decision_text: str | None = Field(None, alias="decision")
    signature: str | None = None
    decided_by: str | None = Field(None, alias="decidedBy")
    decided_at: Seconds | None = Field(None, alias="decidedAt")


def _cases(items: Iterable[Item]) -> Iterator[Case]:
    for item in (item for item in items if "body" in item):
        # A family can write its own items, and must not be able to break the inbox for all.
        with suppress(ValidationError):
            case = Case(**dict(_Stored.model_validate(item)))
            token = case.request.token
            # Only format 1 lacks a description, and it had no rules.
            if case.request.description is None and token.startswith(RULE_TOKEN_PREFIX):
                continue
            # A request copied under another token would otherwise be usable twice.
            if re.fullmatch(TOKEN_PATTERN, token) and (_partition(token), token) == (item["pk"], item["sk"]):
                yield case


class Approvals:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.table = Table(clients, settings.resources["approvals"])
        self._key_id = settings.resources["approval_key"]
        self._origin = settings.origin
        self._clients = clients

    def link(self, token: str) -> str:
        return f"{self._origin}/console/requests/{token}"

    def get(self, token: str) -> Case | None:
        item = self.table.get(_partition(token), token) if re.fullmatch(TOKEN_PATTERN, token) else None
        return next(_cases([item]), None) if item else None

    def each(self) -> Iterator[Case]:
        """In no order, with only a page of them in memory at a time."""
        since = self._clients.clock() - KEPT_SECONDS
        return (case for case in _cases(self.table.scan()) if case.request.created > since)

    def everyones(self) -> list[Case]:
        """Oldest first."""
        return sorted(self.each(), key=lambda case: case.request.created)

    def recent(self, prefix: str, requester: str) -> Recent:
        oldest = new_token(prefix, requester, self._clients.clock() - KEPT_SECONDS)
        items = list(self.table.query(_partition(oldest), first=oldest))
        revision = next((item["revision"] for item in items if item["sk"] == _HEAD), 0)
        return Recent([case for case in _cases(items) if case.request.requester == requester], revision)

    def add(self, request: Request, seen: Recent) -> bool:
        """False if another was added since `seen` was read, so that limits and duplicates hold under a race."""
        key = {"pk": _partition(request.token), "expiration": int(request.created) + KEPT_SECONDS}
        return self.table.write(
            self.table.putting(key | {"sk": request.token, "body": request.model_dump_json(), "stage": "pending"}),
            self.table.putting(
                key | {"sk": _HEAD, "revision": seen.revision + 1},
                "attribute_not_exists(pk) OR revision = :seen",
                seen=seen.revision,
            ),
        )

    def decide(self, case: Case, decision: Decision) -> bool:
        """For the console. False if the request is no longer pending, so the first decision is the only one."""
        text = decision.model_dump_json()
        signed = self._clients.aws("kms").sign(
            KeyId=self._key_id, Message=_statement(text), MessageType="RAW", SigningAlgorithm="ECDSA_SHA_256"
        )
        values = {"decision": text, "signature": base64.b64encode(signed["Signature"]).decode()}
        who = {"decidedBy": decision.approver, "decidedAt": round(decision.time, 3)}
        return self._move(case, "pending", "approved" if decision.approved else "denied", values | who)

    def close(self, case: Case, state: Literal["used", "cancelled"]) -> bool:
        """False if someone else moved it on first. A typed value's ciphertext goes with it."""
        return self._move(case, case.state, state, {"decision": "", "signature": ""})

    def note_change(self, family: str, target: str) -> None:
        """Lets the console say that a request about this target is out of date. It decides nothing."""
        now = self._clients.clock()
        change = "SET changedAt = :now, expiration = :expiration"
        self.table.update(f"{family}#changed", target, change, now=round(now, 3), expiration=int(now) + KEPT_SECONDS)

    def has_changed(self, request: Request) -> bool:
        """Whether something that the request is about has changed since it was made."""
        targets = request.description.targets if request.description else ()
        noted = (self.table.get(f"{request.family}#changed", target) for target in targets[:_TARGETS_CHECKED])
        times = (item.get("changedAt") for item in noted if item)
        return any(isinstance(time, int | float) and time > request.created for time in times)

    def decision_on(self, case: Case) -> Decision | None:
        """The console's decision on exactly this request, or None if there is no such thing."""
        if not case.decision_text or not case.signature:
            return None
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import ec

        try:
            signature = base64.b64decode(case.signature)
            self._public_key.verify(signature, _statement(case.decision_text), ec.ECDSA(hashes.SHA256()))
        except (InvalidSignature, ValueError):
            return None
        decision = Decision.model_validate_json(case.decision_text)
        return decision if decision.request_hash == case.hash else None

    @cached_property
    def _public_key(self) -> Any:
        from cryptography.hazmat.primitives.serialization import load_der_public_key

        return load_der_public_key(self._clients.aws("kms").get_public_key(KeyId=self._key_id)["PublicKey"])

    def _move(self, case: Case, was: State, state: State, values: Mapping[str, Any]) -> bool:
        changes = {**values, "stage": state, "mover": secrets.token_hex(16)}
        change, token = "SET " + ", ".join(f"#{name} = :{name}" for name in changes), case.request.token
        try:
            self.table.update(_partition(token), token, change, _STILL_AS_READ, body=case.text, was=was, **changes)
        except ConditionFailed:
            return False
        return True
