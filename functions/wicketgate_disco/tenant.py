"""Runs GraphQL operations on the tenant, and words what goes wrong."""

import logging
from typing import Any

from pydantic_core import to_json

from wicketgate.clients import Clients
from wicketgate.config import Config
from wicketgate.credentials.minting import Minter
from wicketgate.credentials.token_requests import json_object
from wicketgate.deadline import Deadline
from wicketgate.errors import shorten
from wicketgate.outbound import Response
from wicketgate_disco.attempts import Sender, UpstreamError
from wicketgate_disco.config import DiscoConfig
from wicketgate_disco.kinds import Operation
from wicketgate_disco.login import Credentials, Login

logger = logging.getLogger(__name__)

LARGEST_REQUEST_BYTES = 64_000
"""Idira allows 64 KB. It does not say which kind of KB, or whether the document counts, so this is the strictest."""
DENIED = "UPSTREAM_DENIED"
_ERRORS_SHOWN = 5


def request_body(operation: Operation, variables: dict[str, Any]) -> bytes:
    return to_json({"query": operation.document, "variables": variables, "operationName": operation.name})


def malformed() -> UpstreamError:
    return UpstreamError("UPSTREAM_ERROR", "Idira's reply does not fit its schema. Try again.", may_have_run=True)


class Tenant:
    def __init__(self, config: Config, clients: Clients, credentials: Credentials) -> None:
        if (disco := config.part(DiscoConfig).disco) is None:
            raise ValueError("The config has no [disco] section")
        self.config = disco
        outbound = clients.outbound(config.network)
        self._sender = Sender(self.config, outbound)
        self._login = Login(self.config.token_endpoint, self._sender, credentials, Minter(outbound, clients.clock))

    def run(
        self, operation: Operation, variables: dict[str, Any], deadline: Deadline, *, confidential: bool = False
    ) -> dict[str, Any]:
        """The value of the operation's root field. With `confidential`, nothing that Idira says is repeated."""
        body = request_body(operation, variables)
        if len(body) > LARGEST_REQUEST_BYTES:
            raise UpstreamError(
                "INVALID_ARGUMENT", f"The filter makes a request of over {LARGEST_REQUEST_BYTES:,} bytes. Shorten it."
            )
        token, may_have_run = None, False
        try:
            for _ in range(2):
                token = self._login.token(operation.telemetry_type, deadline, refused=token)
                headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
                reply, earlier_may_have_run = self._sender.post(
                    self.config.graphql_endpoint,
                    headers,
                    body,
                    operation.telemetry_type,
                    deadline,
                    # A second delete would report nothing deleted if the first one had landed.
                    repeatable=operation.action != "delete",
                )
                may_have_run |= earlier_may_have_run
                document = json_object(reply.body)
                errors = _errors_in(document)
                if not _refuses_token(reply, document):
                    return _read(operation, reply, document, _describe(errors, token, confidential))
            raise _denied(operation)
        except UpstreamError as error:
            error.may_have_run |= may_have_run
            logger.warning("%s failed: %s", operation.name, error)
            raise


def _refuses_token(reply: Response, document: dict[str, Any]) -> bool:
    """Not if the operation ran and only a field inside its result was refused."""
    data, errors = document.get("data"), document.get("errors")
    if (isinstance(data, dict) and any(data.values())) or not isinstance(errors, list):
        return reply.status == 401
    entries = [entry for entry in errors if isinstance(entry, dict)]
    ran = any(isinstance(path := entry.get("path"), list) and len(path) > 1 for entry in entries)
    return reply.status == 401 or (not ran and any(str(e.get("errorType")).startswith("Unauthorized") for e in entries))


def _errors_in(document: dict[str, Any]) -> list[tuple[str, str]]:
    listed = document.get("errors") or []
    entries = (entry if isinstance(entry, dict) else {} for entry in (listed if isinstance(listed, list) else [None]))
    return [(str(entry.get("errorType") or ""), str(entry.get("message") or "")) for entry in entries]


def _describe(errors: list[tuple[str, str]], token: str, confidential: bool) -> str:
    if errors and confidential:
        # A validation message can quote its input, escaped or cut in ways that no search would find.
        return f"{len(errors)} errors, whose text is withheld because the request held a secretValue"
    texts = (": ".join(filter(None, error)) or "an error without a message" for error in errors[:_ERRORS_SHOWN])
    more = f"; and {len(errors) - _ERRORS_SHOWN} more" if len(errors) > _ERRORS_SHOWN else ""
    return "; ".join(shorten(text.replace(token, "[REDACTED]"), 300) for text in texts) + more


def _read(operation: Operation, reply: Response, document: dict[str, Any], errors: str) -> dict[str, Any]:
    if reply.status == 403:
        raise _denied(operation)
    data = document.get("data")
    value = data.get(operation.root) if isinstance(data, dict) else None
    may_have_run = not 300 <= reply.status < 500
    if errors:
        raise UpstreamError("UPSTREAM_REJECTED", f"Idira reported: {errors}.", may_have_run=may_have_run, data=value)
    if not 200 <= reply.status < 300:
        message = f"Idira answered HTTP {reply.status}. If that lasts, the operator should check the URL in [disco]."
        raise UpstreamError("UPSTREAM_ERROR", message, may_have_run=may_have_run)
    if not isinstance(value, dict):
        raise malformed()
    return value


def _denied(operation: Operation) -> UpstreamError:
    role = "Machines Admin" if operation.action == "query" else "Machines External Data Contributor"
    return UpstreamError(DENIED, f"Idira refused the service user. To {operation.action}, it needs the role {role}.")
