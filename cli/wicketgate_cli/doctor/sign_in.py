"""All that a client reads before it has a token."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from wicketgate.errors import shorten
from wicketgate.oidc.redirects import TERMINAL_REDIRECT
from wicketgate_cli.doctor.findings import Broken, Finding, Visitor, checked, json_object

_RESOURCE = "/.well-known/oauth-protected-resource"
_LET_THROUGH = "Whatever stands in front of the API must pass /.well-known/* through, without a token."


def check_health(visitor: Visitor) -> Finding:
    reply = visitor.request("GET", f"{visitor.origin}/healthz")
    if reply.status_code == 421:
        raise Broken(
            "Wicketgate does not accept this host name.",
            "Use the stack's PublicUrl, or set deployment.domain (behind a proxy, server.allowed_hosts).",
        )
    if reply.status_code >= 500:
        raise Broken(f"/healthz answers {reply.status_code}.", "The front function fails to start. Read its log group.")
    if json_object(reply).get("status") != "ok":
        raise Broken(
            f"/healthz answers {reply.status_code}, and not as Wicketgate does.",
            "Use the stack's PublicUrl, and let any proxy pass /healthz through.",
        )
    return Finding("ok", "Endpoint", f"{visitor.origin} is up.")


def examine(visitor: Visitor) -> Iterator[Finding]:
    yield checked("Challenge", partial(_check_challenge, visitor))
    yield checked("Origin check", partial(_check_origin, visitor))
    metadata = checked("Resource metadata", partial(_check_resource, visitor))
    yield metadata
    if metadata.verdict != "ok":
        return
    yield checked("Relayed issuer metadata", partial(_check_relay, visitor))
    for issuer in visitor.document(visitor.origin + _RESOURCE)["authorization_servers"][:10]:
        try:
            document = _issuer_metadata(visitor, str(issuer))
        except Broken as broken:
            yield broken.finding(f"Issuer {issuer}")
            continue
        yield checked(f"Issuer {issuer}", partial(_check_issuer, visitor, document))
        yield checked(f"PKCE at {issuer}", partial(_check_pkce, document))
        if (registration := document.get("registration_endpoint")) == f"{visitor.origin}/register":
            yield checked("Client registration", partial(_check_registration, visitor, registration))


def _check_challenge(visitor: Visitor) -> str:
    reply = visitor.request("POST", visitor.url, json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
    if reply.status_code != 401:
        raise Broken(
            f"A request without a token gets {reply.status_code}, not 401.",
            "Something in front of Wicketgate answers, redirects or adds a token. Let it pass /mcp through unchanged.",
        )
    if "www-authenticate" not in reply.headers and "x-amzn-remapped-www-authenticate" in reply.headers:
        raise Broken(
            "The gateway renamed WWW-Authenticate to x-amzn-Remapped-WWW-Authenticate.",
            "Clients that fall back to /.well-known still sign in. For others, restore it in CloudFront.",
            "warn",
        )
    pointer = re.search(r'resource_metadata="([^"]*)"', reply.headers.get("www-authenticate", ""))
    if not pointer:
        raise Broken(
            "The 401 has no WWW-Authenticate header with resource_metadata.",
            "Remove any authorizer from the API, and let any proxy pass that header on.",
        )
    if pointer[1] != f"{visitor.origin}{_RESOURCE}/mcp":
        raise Broken(
            f"The challenge points to {shorten(pointer[1], 200)}.",
            "Use that host, or set deployment.domain to this one.",
        )
    return "401, pointing to the resource metadata."


def _check_origin(visitor: Visitor) -> str:
    if visitor.request("POST", visitor.url, json={}, headers={"Origin": "https://doctor.invalid"}).status_code != 403:
        raise Broken("A request from an unknown web origin is not refused.", "Let any proxy pass the Origin header on.")
    return "Other sites' pages are refused."


def _check_resource(visitor: Visitor) -> str:
    for path in (f"{_RESOURCE}/mcp", _RESOURCE):
        document = visitor.document(visitor.origin + path)
        if not isinstance(document.get("authorization_servers"), list) or not document["authorization_servers"]:
            raise Broken(f"{path} serves no metadata that names an issuer.", _LET_THROUGH)
        if document.get("resource") != visitor.url:
            raise Broken(
                f"The metadata is for {shorten(str(document.get('resource')), 200)}, so clients will reject it here.",
                "Give clients that URL, or set deployment.domain to this host.",
            )
    return "Served at both paths, for this URL."


def _check_relay(visitor: Visitor) -> str:
    reply = visitor.request("GET", f"{visitor.origin}/.well-known/oauth-authorization-server")
    document = json_object(reply)
    if reply.status_code == 503:
        raise Broken(
            f"Wicketgate says: {document.get('error_description')}.",
            "Correct that issuer's url, with any trailing slash. It must be reachable from the internet.",
        )
    if "issuer" not in document:
        raise Broken("It is not served, and the Idira broker's Discover may need it.", _LET_THROUGH)
    return "Served."


def _issuer_metadata(visitor: Visitor, issuer: str) -> dict[str, Any]:
    """In the order that the MCP specification gives clients."""
    parts = urlsplit(issuer)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    places = [f"{origin}/.well-known/{name}{path}" for name in ("oauth-authorization-server", "openid-configuration")]
    document = next(
        filter(None, map(visitor.document, [*places, f"{origin}{path}/.well-known/openid-configuration"])), {}
    )
    if not document:
        raise Broken("It publishes no metadata, so clients cannot sign in there.", "Correct its url under [issuers].")
    if document.get("issuer") != issuer:
        named = shorten(str(document.get("issuer")), 200)
        raise Broken(f"Its metadata calls it {named}.", f'Set url = "{named}", exactly, under [issuers].')
    return document


def _check_issuer(visitor: Visitor, document: dict[str, Any]) -> str:
    if missing := [name for name in ("authorization_endpoint", "token_endpoint") if not document.get(name)]:
        raise Broken(
            f"Its metadata has no {missing[0]}.", "Turn on the code flow at the issuer. A Cognito pool needs a domain."
        )
    if not (document.get("jwks_uri") and visitor.document(str(document["jwks_uri"])).get("keys")):
        raise Broken(
            "It publishes no signing keys.",
            "Have it issue signed JWTs, and set jwks_url or jwks under [issuers].",
            "warn",
        )
    registers = document.get("registration_endpoint") or document.get("client_id_metadata_document_supported")
    return "Metadata and keys are served." + (
        "" if registers else " Clients need a client ID: see `wicketgate connect`."
    )


def _check_registration(visitor: Visitor, url: str) -> str:
    if "client_id" not in json_object(visitor.request("POST", url, json={"redirect_uris": [TERMINAL_REDIRECT]})):
        raise Broken(
            "/register gives no client ID, so a client needs more than the URL.",
            "Let any proxy pass /register through, without a token.",
            "warn",
        )
    return "A client whose redirect URI the pool knows needs only the URL."


def _check_pkce(document: dict[str, Any]) -> str:
    if "S256" not in (document.get("code_challenge_methods_supported") or ()):
        raise Broken(
            "S256 is not advertised, so clients that follow the specification will stop.",
            "Turn on PKCE at the issuer. For the stack's own pool, set cognito.own_metadata = true.",
        )
    return "S256 is advertised."
