"""Assembles the front's ASGI app."""

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from wicketgate.clients import Clients
from wicketgate.oidc.issuers import trusted_issuers
from wicketgate.settings import Settings
from wicketgate_front.calls import Calls
from wicketgate_front.discovery import Discovery
from wicketgate_front.endpoint import McpEndpoint
from wicketgate_front.host_check import HostCheck
from wicketgate_front.protocol import build_server
from wicketgate_front.tokens import TokenVerifier


def build(settings: Settings, clients: Clients) -> HostCheck:
    issuers = trusted_issuers(settings, clients)
    discovery = Discovery(settings, issuers)
    server = build_server(settings, Calls(settings, clients))
    endpoint = McpEndpoint(server, TokenVerifier(settings, issuers), discovery, settings.config.server.call_seconds)
    routes = [Route("/mcp", endpoint), Route("/mcp/", endpoint), Route("/healthz", _health), *discovery.routes()]
    # No route of the gateway can end in a slash, so the inbox's address may arrive by the default route.
    routes.append(Route("/console/", _to_the_inbox))
    app: ASGIApp = Router(routes, redirect_slashes=False)
    if origins := settings.config.server.allowed_origins:
        app = CORSMiddleware(app, origins, ["GET", "POST", "DELETE"], ["*"], expose_headers=["WWW-Authenticate"])
    return HostCheck(app, settings)


async def _to_the_inbox(request: Request) -> Response:
    return RedirectResponse(f"/console?{request.url.query}".removesuffix("?"))


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})
