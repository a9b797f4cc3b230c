"""The console's ASGI app.

There is no session. The page that follows a sign-in holds its ID token, the browser holds the flow in a cookie, and a
decision needs both. Another site has neither, which is also the defence against forged requests.
"""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from wicketgate.approvals.requests import ENTRY_SECONDS, TOKEN_PATTERN
from wicketgate.approvals.store import Approvals
from wicketgate.clients import Clients
from wicketgate.config.console import CALLBACK_PATH
from wicketgate.errors import trace_without_values
from wicketgate.oidc.issuers import IssuerUnavailable
from wicketgate.settings import Settings
from wicketgate.telemetry import Metric, measure
from wicketgate_console import pages
from wicketgate_console.admission import Admission
from wicketgate_console.deciding import Deciding
from wicketgate_console.describing import description_of
from wicketgate_console.flow import Flow
from wicketgate_console.provider import Provider
from wicketgate_console.refusal import Refusal, sign_in_again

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
_LINK = re.compile(f"/console/requests/({TOKEN_PATTERN})")
# Room for the largest value in base64 with every character percent-encoded, and an ID token.
_LARGEST_FORM_BYTES = 320 * 1024


class Console:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._origin = settings.origin.lower()
        self._secure = self._origin.startswith("https:")
        self._clock = clients.clock
        self._approvals = Approvals(settings, clients)
        self._provider = Provider(settings, clients)
        self._admission = Admission(self._approvals, clients)
        self._deciding = Deciding(settings, clients, self._approvals)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._route(Request(scope, receive))
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        path, method = request.scope["path"], request.method
        if request.headers.get("host", "").lower() != urlsplit(self._origin).netloc:
            return _notice(421, "This is not the console's address", "Open the link exactly as the agent gave it.")
        if method == "GET" and path in _STATIC:
            file = Path(__file__).parent / path.removeprefix("/console/")
            return Response(file.read_bytes(), media_type=_STATIC[path])
        if method == "GET" and path == CALLBACK_PATH:
            token = request.query_params.get("state", "").rpartition(".")[0]
            if re.fullmatch(TOKEN_PATTERN, token):
                return await self._answer(token, lambda: self._show(request, token))
        if link := _LINK.fullmatch(path):
            if method == "GET":
                return await self._answer(link[1], lambda: self._begin(link[1]))
            if method == "POST":
                form = await _read_form(request)
                return await self._answer(link[1], lambda: self._decide(request, link[1], form))
        return _notice(404, "There is no such page", "Open the whole link that the agent gave you.")

    async def _answer(self, token: str, work: Callable[[], Response]) -> Response:
        link = self._approvals.link(token)
        try:
            return await run_in_threadpool(work)
        except Refusal as refusal:
            if refusal.status == 403:
                logger.info("The console refused: %s", refusal.title)
                measure(Metric.REFUSALS)
            return _notice(refusal.status, refusal.title, refusal.advice, link if refusal.offer_sign_in else None)
        except IssuerUnavailable as error:
            return _notice(503, "Signing in is not possible just now", f"The cause: {error}.", link)
        except Exception as error:
            logger.error("The console failed: %s", trace_without_values(error))
            return _notice(500, "Something went wrong", "Sign in again to see where the request stands.", link)

    def _begin(self, token: str) -> Response:
        flow = Flow.begin(token, self._clock())
        response = RedirectResponse(self._provider.sign_in_url(flow, self._admission.nonce(flow)), 303)
        return self._with_cookie(response, token, flow.cookie, ENTRY_SECONDS)

    def _show(self, request: Request, token: str) -> Response:
        flow, query = self._flow(request, token), request.query_params
        if query["state"] != flow.state:
            raise sign_in_again("This sign-in was not begun in this browser tab.")
        if "code" not in query:
            raise sign_in_again("The issuer did not sign you in.")
        id_token = self._provider.redeem(flow, query["code"])
        person = self._provider.verify(id_token)
        asked = self._admission.admit(person, flow).request
        described = description_of(asked)
        entry_key = self._deciding.entry_key if described.entry else None
        return HTMLResponse(pages.request_page(asked, described, person, id_token, entry_key, self._clock()))

    def _decide(self, request: Request, token: str, form: QueryParams | None) -> Response:
        headers = request.headers
        # Under `no-referrer`, browsers give a page's own forms the origin null.
        own_origin = headers.get("origin", "null") in ("null", self._origin)
        if not own_origin or headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise Refusal(403, "Nothing was decided", "The form was sent from another site.")
        if form is None:
            raise Refusal(413, "Nothing was decided", "The form is too large.", offer_sign_in=True)
        flow = self._flow(request, token)
        person = self._provider.verify(form.get("id_token", ""))
        case = self._admission.admit(person, flow)
        decision = self._deciding.decide(case, person, form, request.client.host if request.client else "")
        if decision.approved:
            response = _notice(200, "Approved", "Tell the agent to carry on. You can close this tab.")
        else:
            response = _notice(200, "Refused", "Nothing was changed or shown. You can close this tab.")
        return self._with_cookie(response, token, "", 0)

    def _flow(self, request: Request, token: str) -> Flow:
        flow = Flow.from_cookie(token, request.cookies.get(self._cookie_name(token), ""))
        if flow is None:
            raise sign_in_again("This browser has no sign-in under way for the request. Cookies must be allowed.")
        return flow

    def _cookie_name(self, token: str) -> str:
        return f"__Host-{token}" if self._secure else token

    def _with_cookie(self, response: Response, token: str, value: str, seconds: int) -> Response:
        # Strict would keep it from the redirect that comes back from the issuer.
        name = self._cookie_name(token)
        response.set_cookie(name, value, max_age=seconds, secure=self._secure, httponly=True, samesite="lax")
        return response


async def _read_form(request: Request) -> QueryParams | None:
    """None if it is too large."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM_BYTES:
            return None
    return QueryParams(bytes(body))


def _notice(status: int, title: str, text: str, sign_in_at: str | None = None) -> Response:
    return HTMLResponse(pages.notice(title, text, sign_in_at), status)


def build(settings: Settings, clients: Clients) -> Console:
    return Console(settings, clients)
