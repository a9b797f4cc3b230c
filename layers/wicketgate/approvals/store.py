"""Requests and decisions in DynamoDB.

A request's text never changes. The console signs its decision together with the hash of that text, under a key that
a family can only verify with, so nobody who can merely write the table can approve or alter anything.
"""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from wicketgate.approvals.requests import REMEMBERED_SECONDS, TOKEN_PATTERN, Decision, Request
from wicketgate.clients import Clients
from wicketgate.errors import aws_error_code
from wicketgate.settings import Settings

State = Literal["pending", "approved", "denied", "cancelled", "used"]


@dataclass(frozen=True)
class Case:
    """A request as the table holds it. Only `Approvals.decision_on` says whether it was really approved."""

    text: str
    state: State
    decision_text: str | None = None
    signature: str | None = None

    @cached_property
    def request(self) -> Request:
        return Request.model_validate_json(self.text)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def new_token(requester: str, now: float) -> str:
    """It names a request and grants nothing. Its first parts let one query find a caller's recent requests."""
    return _token_prefix(requester, now) + secrets.token_hex(8)


def _token_prefix(requester: str, now: float) -> str:
    return f"conf_{hashlib.sha256(requester.encode()).hexdigest()[:8]}{int(now):08x}"


def _key(token: str) -> dict[str, Any]:
    return {"pk": {"S": token[:13]}, "sk": {"S": token}}


def _statement(decision_text: str) -> bytes:
    # KMS signs at most 4 KB, and a decision can hold a whole secret.
    return f"wicketgate decision {hashlib.sha256(decision_text.encode()).hexdigest()}".encode()


def _case(item: dict[str, Any]) -> Case:
    decision, signature = (item.get(name, {}).get("S") for name in ("decision", "signature"))
    return Case(item["body"]["S"], item["stage"]["S"], decision, signature)


class Approvals:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.table = settings.resources["approvals"]
        self._key_id = settings.resources["approval_key"]
        self._origin = settings.origin
        self._clients = clients

    def link(self, token: str) -> str:
        return f"{self._origin}/console/requests/{token}"

    def add(self, request: Request) -> None:
        item = {
            **_key(request.token),
            "body": {"S": request.model_dump_json()},
            "stage": {"S": "pending"},
            "expiration": {"N": str(int(request.expires) + REMEMBERED_SECONDS)},
        }
        self._clients.aws("dynamodb").put_item(TableName=self.table, Item=item)

    def get(self, token: str) -> Case | None:
        if not re.fullmatch(TOKEN_PATTERN, token):
            return None
        item = (
            self._clients.aws("dynamodb")
            .get_item(TableName=self.table, Key=_key(token), ConsistentRead=True)
            .get("Item")
        )
        case = _case(item) if item else None
        # A request copied under another token would otherwise be usable twice.
        return case if case and case.request.token == token else None

    def recent(self, requester: str) -> list[Case]:
        since = _token_prefix(requester, self._clients.clock() - REMEMBERED_SECONDS)
        pages = (
            self._clients.aws("dynamodb")
            .get_paginator("query")
            .paginate(
                TableName=self.table,
                KeyConditionExpression="pk = :pk AND sk >= :since",
                ExpressionAttributeValues={":pk": _key(since)["pk"], ":since": {"S": since}},
                ProjectionExpression="body, stage",
                ConsistentRead=True,
            )
        )
        cases = (_case(item) for page in pages for item in page["Items"])
        return [case for case in cases if case.request.requester == requester]

    def decide(self, case: Case, decision: Decision) -> bool:
        """For the console. False if the request is no longer pending, so the first decision is the only one."""
        text = decision.model_dump_json()
        signed = self._clients.aws("kms").sign(
            KeyId=self._key_id, Message=_statement(text), MessageType="RAW", SigningAlgorithm="ECDSA_SHA_256"
        )
        values = {"decision": text, "signature": base64.b64encode(signed["Signature"]).decode()}
        return self._move(case, "pending", "approved" if decision.approved else "denied", values)

    def close(self, case: Case, state: Literal["used", "cancelled"]) -> bool:
        """False if someone else moved it on first. A typed value's ciphertext goes with it."""
        return self._move(case, case.state, state, {"decision": "", "signature": ""})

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

    def _move(self, case: Case, was: State, state: State, values: dict[str, str]) -> bool:
        # The mover's own mark lets the SDK repeat a write whose reply was lost, and nobody else.
        values = values | {"stage": state, "mover": secrets.token_hex(16)}
        try:
            self._clients.aws("dynamodb").update_item(
                TableName=self.table,
                Key=_key(case.request.token),
                UpdateExpression="SET " + ", ".join(f"#{name} = :{name}" for name in values),
                ConditionExpression="body = :body AND (#stage = :was OR #mover = :mover)",
                ExpressionAttributeNames={f"#{name}": name for name in values},
                ExpressionAttributeValues={
                    f":{name}": {"S": value} for name, value in (values | {"body": case.text, "was": was}).items()
                },
            )
        except Exception as error:
            if aws_error_code(error) == "ConditionalCheckFailedException":
                return False
            raise
        return True
