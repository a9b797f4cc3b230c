"""What a client reads in order to sign in: the metadata documents and the challenges that point to them."""

from collections.abc import Iterable, Sequence
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wicketgate.config.issuers import POOL
from wicketgate.oidc.issuers import IssuerUnavailable, TrustedIssuer
from wicketgate.settings import Settings
from wicketgate_front.refusals import unavailable
from wicketgate_front.registration import REGISTRATION_PATH, register

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SERVER_METADATA = "/.well-known/oauth-authorization-server"
_CACHEABLE = {"Cache-Control": "public, max-age=300"}


class Discovery:
    def __init__(self, settings: Settings, issuers: Sequence[TrustedIssuer]) -> None:
        self._settings = settings
        self._issuers = issuers
        config, first = settings.config, issuers[0]
        # Clients rarely manage to ask for more later, so they are told at once of every scope that may be of use.
        granted = {scope for grant in config.grants if grant.issuer == first.name for scope in grant.scopes}
        offered = [scope for scope in settings.scopes if scope in granted] or settings.scopes
        self._sign_in_scopes = [first.requestable(scope) for scope in offered]
        # The root document belongs to the first issuer, so beside others the pool gets a path of its own.
        self._pool_path = "" if first.name == POOL else f"/{POOL}"

    def routes(self) -> list[Route]:
        routes = [
            Route(_RESOURCE_METADATA, self._describe_resource),
            Route(f"{_RESOURCE_METADATA}/mcp", self._describe_resource),
            Route(_SERVER_METADATA, partial(self._relay, self._issuers[0])),
        ]
        if self._pool_path and self._issuers[-1].name == POOL:
            routes.append(Route(_SERVER_METADATA + self._pool_path, partial(self._relay, self._issuers[-1])))
        if self._issuers[-1].name == POOL and self._settings.config.cognito.own_metadata:
            routes.append(Route(REGISTRATION_PATH, partial(register, self._settings), methods=["POST"]))
        return routes

    def challenge(self, error: str = "", description: str = "", scopes: Iterable[str] = ()) -> str:
        """The value of WWW-Authenticate."""
        parameters = {
            "error": error,
            "error_description": description,
            "resource_metadata": f"{self._settings.origin}{_RESOURCE_METADATA}/mcp",
            "scope": " ".join(scopes or self._sign_in_scopes),
        }
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)

    def _advertised_url(self, issuer: TrustedIssuer) -> str:
        if issuer.name == POOL and self._settings.config.cognito.own_metadata:
            return self._settings.origin + self._pool_path
        return issuer.config.url

    async def _describe_resource(self, request: Request) -> Response:
        document = {
            "resource": self._settings.public_url,
            "resource_name": "Wicketgate",
            "authorization_servers": [self._advertised_url(issuer) for issuer in self._issuers],
            "scopes_supported": self._sign_in_scopes,
            "bearer_methods_supported": ["header"],
        }
        return JSONResponse(document, headers=_CACHEABLE)

    def _relay(self, issuer: TrustedIssuer, request: Request) -> Response:
        try:
            document = issuer.metadata()
        except IssuerUnavailable as error:
            return unavailable(error)
        if self._advertised_url(issuer) != issuer.config.url:
            # Registration is ours. Cognito supports the rest without saying so, and clients stop without PKCE.
            document = document | {
                "issuer": self._advertised_url(issuer),
                "registration_endpoint": self._settings.origin + REGISTRATION_PATH,
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
                "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
                "response_types_supported": ["code"],
                "scopes_supported": [issuer.requestable(scope) for scope in self._settings.scopes],
            }
        return JSONResponse(document, headers=_CACHEABLE)
