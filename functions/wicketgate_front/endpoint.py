"""The /mcp endpoint: nothing reaches the MCP server without a verified token."""

import logging
import uuid
from typing import Any

from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from wicketgate.deadline import Deadline
from wicketgate.errors import InsufficientScope
from wicketgate.oidc.issuers import IssuerUnavailable
from wicketgate.telemetry import Metric, measure
from wicketgate_front.calls import RequestContext
from wicketgate_front.discovery import Discovery
from wicketgate_front.refusals import refusal, unavailable
from wicketgate_front.tokens import InvalidToken, Principal, TokenVerifier

logger = logging.getLogger(__name__)

LARGEST_BODY_BYTES = 4 * 1024 * 1024


class McpEndpoint:
    def __init__(self, server: Server[Any], verifier: TokenVerifier, discovery: Discovery, call_seconds: float) -> None:
        self._server = server
        self._verifier = verifier
        self._discovery = discovery
        self._call_seconds = call_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline = Deadline.after(self._call_seconds)
        outcome = await self._authenticate(Headers(scope=scope))
        if isinstance(outcome, Response):
            await outcome(scope, receive, send)
            return
        # API Gateway's own ID, which its access log has too. A client cannot choose it.
        request_id = scope.get("aws.event", {}).get("requestContext", {}).get("requestId") or str(uuid.uuid4())
        request = scope["wicketgate.request"] = RequestContext(
            outcome, deadline, request_id, (scope["client"] or ("",))[0]
        )

        async def send_unless_scope_is_missing(message: Message) -> None:
            # The decision is made on the message as the SDK parsed it, so there is no second reading to disagree with.
            if request.missing_scope is None:
                await send(message)
            elif message["type"] == "http.response.start":
                await self._ask_for_scope(request, request.missing_scope)(scope, receive, send)

        # A manager can run only once and Lambda has no lifespan, so each request gets its own. It holds no state.
        manager = StreamableHTTPSessionManager(
            self._server, json_response=True, stateless=True, max_request_body_size=LARGEST_BODY_BYTES
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send_unless_scope_is_missing)

    async def _authenticate(self, headers: Headers) -> Principal | Response:
        scheme, _, token = ",".join(headers.getlist("authorization")).partition(" ")
        if scheme.lower() != "bearer":
            challenge = {"WWW-Authenticate": self._discovery.challenge()}
            return refusal(401, "unauthorized", "Send an access token as `Authorization: Bearer ...`.", challenge)
        try:
            return await self._verifier.verify(token.strip())
        except InvalidToken as error:
            logger.info("A token was refused: %s", error, extra={"fields": {"outcome": "INVALID_TOKEN"}})
            measure(Metric.REFUSALS)
            challenge = {"WWW-Authenticate": self._discovery.challenge("invalid_token", str(error))}
            return refusal(401, "invalid_token", str(error), challenge, reason=error.reason)
        except IssuerUnavailable as error:
            logger.error("A token could not be checked: %s", error)
            return unavailable(error)

    def _ask_for_scope(self, request: RequestContext, missing: str) -> Response:
        principal = request.principal
        further = {
            scope for grant in principal.rights.grants for scope in grant.scopes if scope in request.further_scopes
        }
        # With what the token already has, because some clients ask for these scopes and no others.
        scopes = [
            principal.issuer.requestable(scope) for scope in sorted({missing, *further, *principal.rights.scopes})
        ]
        challenge = {"WWW-Authenticate": self._discovery.challenge("insufficient_scope", scopes=scopes)}
        return refusal(403, "insufficient_scope", InsufficientScope(missing).message, challenge)
