"""Dynamic client registration (RFC 7591) for the pool, which has none. Nothing is stored and nothing is granted.

The answer is the ID of the pool's public client. That is no secret, and the pool alone decides where it redirects.
"""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from wicketgate.errors import shorten
from wicketgate.oidc.redirects import pool_redirects
from wicketgate.settings import POOL_CLIENT, Settings
from wicketgate_front.arguments import decode
from wicketgate_front.refusals import refusal

REGISTRATION_PATH = "/register"
LARGEST_REGISTRATION_BYTES = 16 * 1024


async def register(settings: Settings, request: Request) -> Response:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_REGISTRATION_BYTES:
            return refusal(413, "invalid_client_metadata", f"Send at most {LARGEST_REGISTRATION_BYTES:,} bytes.")
    match decode(body.decode(errors="replace"), dict):
        case {"redirect_uris": [_, *_] as asked} if all(isinstance(uri, str) for uri in asked):
            return _answer(settings, asked)
    return refusal(400, "invalid_client_metadata", "Send a JSON object whose redirect_uris lists at least one URI.")


def _answer(settings: Settings, asked: list[str]) -> Response:
    registered = pool_redirects(settings.config.cognito.callback_urls)
    if unknown := [uri for uri in asked if uri not in registered]:
        return refusal(
            400,
            "invalid_redirect_uri",
            f"The pool does not redirect to {shorten(' or '.join(unknown), 600)}. Give the client a fixed port, and "
            "have the operator add each URI, exactly, to cognito.callback_urls in wicketgate.toml and deploy. "
            "`wicketgate connect` prints a set-up for well-known clients.",
        )
    client = {
        "client_id": settings.resources[POOL_CLIENT],
        "redirect_uris": asked,
        "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    }
    return JSONResponse(client, 201, {"Cache-Control": "no-store"})
