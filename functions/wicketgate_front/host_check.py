"""Exact Host and Origin checks, against DNS rebinding and calls from other sites' pages."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from wicketgate.settings import Settings
from wicketgate_front.refusals import refusal

_UNKNOWN_ORIGIN = (
    "The Origin header is not in server.allowed_origins. "
    "To let this client in, the operator adds its origin to that list in wicketgate.toml and deploys."
)


class HostCheck:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = {urlsplit(settings.public_url).netloc.lower(), *settings.config.server.allowed_hosts}
        self._origins = {settings.origin.lower(), *settings.config.server.allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        app = self._app
        if ",".join(headers.getlist("host")).lower() not in self._hosts:
            app = refusal(421, "invalid_host", "The Host header is not this server's, nor in server.allowed_hosts.")
        elif any(origin.lower() not in self._origins for origin in headers.getlist("origin")):
            app = refusal(403, "invalid_origin", _UNKNOWN_ORIGIN)
        await app(scope, receive, send)
