"""The console's ASGI app: its addresses, headers and error pages."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from wicketgate.approvals.requests import TOKEN_PATTERN
from wicketgate.clients import Clients
from wicketgate.config.console import CALLBACK_PATH
from wicketgate.errors import trace_without_values
from wicketgate.oidc.issuers import IssuerUnavailable
from wicketgate.settings import Settings
from wicketgate.telemetry import Metric, measure
from wicketgate_console.flow import ID_PATTERN, INBOX
from wicketgate_console.pages.layout import SIGN_IN_PATH, SIGN_OUT_PATH, notice
from wicketgate_console.refusal import Refusal
from wicketgate_console.visits import Visits

logger = logging.getLogger(__name__)

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'; require-trusted-types-for 'script'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "strict-transport-security": "max-age=31536000",
}
_STATIC = {
    "/console/static/console.css": "text/css",
    "/console/static/console.js": "text/javascript",
    "/console/static/icon.svg": "image/svg+xml",
}
_REQUEST = re.compile(f"(?P<link>/console/requests/(?P<token>{TOKEN_PATTERN}))(/(?P<flow>{ID_PATTERN})(/result)?)?")
# Room for the largest value in base64 with every character percent-encoded.
_LARGEST_FORM_BYTES = 320 * 1024


class Console:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._origin = settings.origin.lower()
        self._visits = Visits(settings, clients)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        address = _REQUEST.fullmatch(scope["path"])
        form = await _read_form(request) if request.method == "POST" else None
        link = address["link"] if address else SIGN_IN_PATH
        response = await run_in_threadpool(_answer, lambda: self._route(request, address, form), link, form)
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    def _route(self, request: Request, address: re.Match[str] | None, form: QueryParams | None) -> Response:
        path, visits = request.scope["path"], self._visits
        if request.headers.get("host", "").lower() != urlsplit(self._origin).netloc:
            raise Refusal(421, "This is not the console's address", "Open the link exactly as the agent gave it.")
        if request.method == "POST" and address:
            return visits.decide(request, address["token"], self._own_form(request, form))
        if request.method == "POST" and path == SIGN_OUT_PATH:
            self._own_form(request, form)
            return visits.sign_out(request)
        if request.method == "GET":
            if address and address["flow"]:
                return visits.show(request, address["token"], address["flow"])
            if address or path == SIGN_IN_PATH:
                return visits.begin(request, address["token"] if address else INBOX)
            if path in ("/console", "/console/"):
                return visits.inbox(request)
            if path == CALLBACK_PATH:
                return visits.signed_in(request) if request.query_params else visits.signed_out(request)
            if path in _STATIC:
                file = Path(__file__).parent / path.removeprefix("/console/")
                return Response(file.read_bytes(), media_type=_STATIC[path])
        raise Refusal(404, "There is no such page", "Open the whole link that the agent gave you.")

    def _own_form(self, request: Request, form: QueryParams | None) -> QueryParams:
        # Under `no-referrer`, browsers give a page's own forms the origin null.
        own_origin = request.headers.get("origin", "null") in ("null", self._origin)
        if not own_origin or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise Refusal(403, "Nothing was decided", "The form was sent from another site.")
        if form is None:
            raise Refusal(413, "Nothing was decided", "The form is too large.", offer_sign_in=True)
        return form


def _answer(work: Callable[[], Response], link: str, form: QueryParams | None) -> Response:
    try:
        return work()
    except Refusal as error:
        refusal = error
        if refusal.status == 403:
            logger.info("The console refused: %s", refusal.title)
            measure(Metric.REFUSALS)
    except IssuerUnavailable as error:
        refusal = Refusal(503, "Signing in is not possible just now", f"The cause: {error}.", offer_sign_in=True)
    except Exception as error:
        logger.error("The console failed: %s", trace_without_values(error))
        refusal = Refusal(500, "Something went wrong", "Sign in again to see where things stand.", offer_sign_in=True)
    # After a fault, nobody knows whether the form counted.
    was_dropped = form is not None and refusal.status != 500 and refusal.title != "Nothing was decided"
    return HTMLResponse(notice(refusal, link, was_dropped), refusal.status)


async def _read_form(request: Request) -> QueryParams | None:
    """None if it is too large."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM_BYTES:
            return None
    return QueryParams(bytes(body))


def build(settings: Settings, clients: Clients) -> Console:
    return Console(settings, clients)
