"""From a bearer token to a verified caller and their rights."""

import hashlib
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import anyio.to_thread
import jwt

from wicketgate.call import Caller, Rights
from wicketgate.config.agents import AGENT
from wicketgate.config.rules import Rule
from wicketgate.oidc.issuers import TrustedIssuer
from wicketgate.oidc.keys import ALGORITHMS, SigningKey
from wicketgate.settings import Settings

_CLOCK_SKEW_SECONDS = 30
# API Gateway allows 10,240 bytes for all headers together.
_LONGEST_TOKEN = 16_384
_LONGEST_NAME = 256
_REMEMBERED_TOKENS = 1000
_STANDARD_SCOPE_CLAIMS = ("scope", "scp")
_ID_TOKEN_CLAIMS = ("nonce", "at_hash", "c_hash")
_SCHEME_AND_HOST = re.compile(r"^https?://[a-z0-9.:-]+(?=/|$)", re.IGNORECASE | re.ASCII)

Reason = Literal[
    "bad_claim",
    "bad_signature",
    "expired",
    "not_a_jwt",
    "not_an_access_token",
    "not_yet_valid",
    "too_long",
    "unknown_issuer",
    "unknown_key",
    "wrong_algorithm",
    "wrong_audience",
    "wrong_client",
    "wrong_type",
]
"""Why a token was refused, for programs. Unlike the description, it never changes."""

# The most specific class comes first. The texts are ours, so that nothing from a token reaches a response header.
_REASONS: tuple[tuple[type[Exception], Reason, str], ...] = (
    (jwt.ExpiredSignatureError, "expired", "the token has expired"),
    (jwt.ImmatureSignatureError, "not_yet_valid", "the token's nbf or iat lies in the future"),
    (jwt.InvalidSignatureError, "bad_signature", "the signature does not verify"),
    (jwt.InvalidAlgorithmError, "wrong_algorithm", "the token's algorithm does not belong to its key"),
    (Exception, "bad_claim", "a claim has the wrong type"),
)


class InvalidToken(Exception):
    def __init__(self, reason: Reason, description: str) -> None:
        super().__init__(description)
        self.reason = reason


@dataclass(frozen=True)
class Principal:
    """Only `TokenVerifier` makes one, so whoever holds it knows that the token was checked."""

    caller: Caller
    rights: Rights
    issuer: TrustedIssuer
    issued_at: float
    fingerprint: str
    """Tells tokens apart in the log, and cannot be turned back into one."""
    rules: Mapping[int, Rule]
    """Those that cover this caller."""


@dataclass(frozen=True)
class _Accepted:
    principal: Principal
    key_id: str | None
    key: SigningKey
    expires: float

    @property
    def still_holds(self) -> bool:
        """Only time and the issuer's keys can change a verdict. Each fetch of the keys makes new objects."""
        return time.time() < self.expires and self.principal.issuer.known_key(self.key_id) is self.key


class TokenVerifier:
    def __init__(self, settings: Settings, issuers: Sequence[TrustedIssuer]) -> None:
        self._settings = settings
        self._issuers = {issuer.config.url: issuer for issuer in issuers}
        self._accepted: dict[bytes, _Accepted] = {}
        """By the hash of the whole token, so that no token stays in memory."""

    async def verify(self, token: str) -> Principal:
        digest = hashlib.sha256(token.encode(errors="surrogatepass")).digest()
        if (accepted := self._accepted.get(digest)) is None or not accepted.still_holds:
            accepted = await self._check(token)
            if len(self._accepted) >= _REMEMBERED_TOKENS:
                self._accepted.clear()
            self._accepted[digest] = accepted
        return accepted.principal

    async def _check(self, token: str) -> _Accepted:
        header, claimed = _read_unverified(token)
        issuer = self._issuers.get(claimed["iss"]) if isinstance(claimed.get("iss"), str) else None
        if issuer is None:
            raise InvalidToken("unknown_issuer", "the token's iss is not exactly the url of a configured issuer")
        # Headers that carry or point to keys (jwk, jku, x5u, x5c) are never read.
        key = issuer.known_key(header.get("kid")) or await anyio.to_thread.run_sync(issuer.find_key, header.get("kid"))
        if key is None:
            raise InvalidToken("unknown_key", "the issuer has no signing key with the token's kid")
        claims = _read_verified(token, header, key)
        client = next((_name(claims, claim) for claim in issuer.config.client_claims if claim in claims), None)
        _check_is_access_token(header, claims, issuer, client)
        self._check_audience(claims, issuer, client)

        caller = _caller(claims, issuer, client)
        groups = _strings(claims.get(issuer.config.groups_claim))
        grants = (g for g in self._settings.config.grants if g.matches(caller.issuer, caller.subject, client, groups))
        # The signed part only: a signature has several spellings, which would give one token several fingerprints.
        fingerprint = hashlib.sha256(token.rpartition(".")[0].encode()).hexdigest()[:32]
        rights = Rights(tuple(grants), _scopes(claims, issuer))
        rules = enumerate(self._settings.config.rules)
        own = {
            number: rule for number, rule in rules if rule.covers_caller(caller.issuer, caller.subject, client, groups)
        }
        return _Accepted(
            Principal(caller, rights, issuer, claims["iat"], fingerprint, own), header.get("kid"), key, claims["exp"]
        )

    def _check_audience(self, claims: dict[str, Any], issuer: TrustedIssuer, client: str | None) -> None:
        if issuer.pool_clients is not None:
            if client not in issuer.pool_clients:
                raise InvalidToken("wrong_client", "the token was issued to a client that is not for this server")
            # Cognito sets aud only if a person's client sent `resource`. Scopes that carry our URL bind it as well.
            if "aud" not in claims and _scopes(claims, issuer):
                return
        accepted = set(map(_canonical, issuer.config.audiences or (self._settings.public_url,)))
        if accepted.isdisjoint(map(_canonical, _strings(claims.get("aud")))):
            raise InvalidToken("wrong_audience", "the token's aud does not name this server")


def _canonical(audience: str) -> str:
    """Letter case means nothing in a URL's scheme and host. It counts in the path, and in any other audience."""
    return _SCHEME_AND_HOST.sub(lambda start: start[0].lower(), audience)


def _read_unverified(token: str) -> tuple[dict[str, Any], dict[str, Any]]:
    if len(token) > _LONGEST_TOKEN:
        raise InvalidToken("too_long", f"the token is longer than {_LONGEST_TOKEN} characters")
    try:
        parts = jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError, RecursionError):
        raise InvalidToken("not_a_jwt", "the token is not a well-formed JWT") from None
    if parts["header"].get("alg") not in ALGORITHMS:
        raise InvalidToken("wrong_algorithm", "the token is not signed with an asymmetric algorithm")
    return parts["header"], parts["payload"]


def _read_verified(token: str, header: dict[str, Any], key: SigningKey) -> dict[str, Any]:
    try:
        claims = jwt.decode(
            token,
            key.for_header(header),
            options={"require": ["exp", "iat"], "verify_aud": False},
            leeway=_CLOCK_SKEW_SECONDS,
        )
    except jwt.MissingRequiredClaimError as error:
        raise InvalidToken("bad_claim", f"the token has no {error.claim}") from None
    except (jwt.PyJWTError, TypeError, OverflowError) as error:
        raise next(InvalidToken(reason, text) for kind, reason, text in _REASONS if isinstance(error, kind)) from None
    if any(type(claims[name]) not in (int, float) for name in ("exp", "iat")):
        raise InvalidToken("bad_claim", "a claim has the wrong type")
    return claims


def _check_is_access_token(
    header: dict[str, Any], claims: dict[str, Any], issuer: TrustedIssuer, client: str | None
) -> None:
    """An ID token proves who someone is to a client. It is signed by the same key, and gives no access here."""
    if issuer.config.require_at_jwt and str(header.get("typ")).lower() not in ("at+jwt", "application/at+jwt"):
        raise InvalidToken("wrong_type", "the token's typ is not at+jwt")
    # Cognito says what a token is in token_use, and Keycloak in a typ claim.
    labelled_otherwise = (
        claims.get("token_use", "access" if issuer.pool_clients is None else None) != "access"
        or str(claims.get("typ")).lower() in ("id", "refresh", "offline", "logout")
        or "at_hash" in claims
    )
    # Idira's ID tokens differ only in having no scope. Entra ID's have roles, as its app-only tokens do,
    # but they name no client other than their audience.
    has_scopes = any(claim in claims for claim in _STANDARD_SCOPE_CLAIMS) or (
        any(claim in claims for claim in issuer.config.scope_claims)
        and client not in (None, *_strings(claims.get("aud")))
        and not any(claim in claims for claim in _ID_TOKEN_CLAIMS)
    )
    if labelled_otherwise or not has_scopes:
        raise InvalidToken(
            "not_an_access_token", "the token is an ID token or has no scope claim; send an access token"
        )


def _caller(claims: dict[str, Any], issuer: TrustedIssuer, client: str | None) -> Caller:
    subject = _name(claims, issuer.config.subject_claim)
    if client is None or client not in issuer.agents:
        return Caller(issuer.name, subject, client, _address(claims))
    # Cognito makes the client the subject only under client credentials. Anything else is a person using that client.
    if subject != client:
        raise InvalidToken("wrong_client", "the token was issued to an agent's client, but not for client credentials")
    return Caller(AGENT, issuer.agents[client], client)


def _address(claims: dict[str, Any]) -> str | None:
    names = (
        ("upn", "preferred_username")
        if claims.get("email_verified") is False
        else ("email", "upn", "preferred_username")
    )
    texts = (text for name in names for text in _strings(claims.get(name)))
    return next((text for text in texts if 0 < len(text) <= _LONGEST_NAME and text.isprintable()), None)


def _name(claims: dict[str, Any], claim: str) -> str:
    value = claims.get(claim)
    if not isinstance(value, str) or not value.strip() or len(value) > _LONGEST_NAME or not value.isprintable():
        raise InvalidToken("bad_claim", f"the token's {claim} is missing or is not a name")
    return value


def _strings(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _scopes(claims: dict[str, Any], issuer: TrustedIssuer) -> frozenset[str]:
    # Only the first: a user's roles must not widen what the user delegated to this client.
    held = next((claims[claim] for claim in issuer.config.scope_claims if claim in claims), None)
    spelt = [scope for text in _strings(held) for scope in text.split()]
    prefix = issuer.config.request_scope_prefix
    return frozenset(
        scope.removeprefix(prefix) for scope in spelt if scope.startswith(prefix) or issuer.pool_clients is None
    )
