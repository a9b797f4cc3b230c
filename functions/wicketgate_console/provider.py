"""The console as a public OpenID Connect client: from a redirect to a verified person."""

import json
import logging
from dataclasses import dataclass
from typing import Any, TypeGuard
from urllib.parse import urlencode, urljoin

import jwt

from wicketgate.approvals.requests import Request
from wicketgate.call import Caller
from wicketgate.clients import Clients
from wicketgate.config.console import CALLBACK_PATH
from wicketgate.config.issuers import POOL
from wicketgate.deadline import Deadline
from wicketgate.oidc.issuers import IssuerUnavailable, TrustedIssuer, pool_issuer
from wicketgate.outbound import OutboundError
from wicketgate.settings import CONSOLE_CLIENT, Settings
from wicketgate_console.flow import Flow
from wicketgate_console.refusal import Problem, SignInFailed

logger = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 30
_EXCHANGE_SECONDS = 6
_REPLY_BYTES = 128 * 1024
_LONGEST_SUBJECT = 256
_ALIAS_CLAIMS = ("email", "preferred_username", "upn")


@dataclass(frozen=True)
class Person:
    """Only `Provider.verify` makes one."""

    caller: Caller
    groups: frozenset[str | None]
    """None stands for the console's own approvers."""
    signed_in: float
    expires: float
    nonce: object
    aliases: tuple[str, ...]
    """Other IDs that their access tokens may give them. People may choose these, so they only ever take rights away."""

    @property
    def identity(self) -> str:
        return self.caller.id

    def good_until(self, most_seconds: int) -> float:
        return min(self.expires, self.signed_in + most_seconds)

    def is_approver_of(self, request: Request) -> bool:
        return bool(request.approver_groups) and self.groups.issuperset(request.approver_groups)

    def may_decide(self, request: Request) -> bool:
        names = {name.casefold() for name in (self.identity, *self.aliases)}
        is_barred = request.bars_requester and request.requester.casefold() in names
        return self.is_approver_of(request) and not is_barred


class Provider:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        config = settings.config
        self._console = config.console
        self._client_id = config.console.client_id or settings.resources[CONSOLE_CLIENT]
        name = config.console.issuer
        self._issuer = (
            pool_issuer(settings, clients, self._client_id)
            if name == POOL
            else TrustedIssuer(name, config.issuers[name], clients, config.network)
        )
        self._client = {"client_id": self._client_id, "redirect_uri": settings.origin + CALLBACK_PATH}
        self._outbound = clients.outbound(config.network)
        self._clock = clients.clock

    def sign_in_url(self, flow: Flow, nonce: str) -> str:
        query = self._client | {
            "response_type": "code",
            "scope": " ".join(("openid", *self._console.extra_scopes)),
            "state": flow.id,
            "nonce": nonce,
            "code_challenge": flow.challenge,
            "code_challenge_method": "S256",
            "prompt": "login",
            "max_age": "0",
        }
        return _with_query(self._endpoint("authorization_endpoint"), query)

    def pool_sign_out_url(self) -> str | None:
        """Ends the session that a sign-in leaves for every client of the pool, and leads back to the callback."""
        if self._issuer.name != POOL:
            return None
        query = {"client_id": self._client_id, "logout_uri": self._client["redirect_uri"]}
        return _with_query(urljoin(self._endpoint("authorization_endpoint"), "/logout"), query)

    def offered_sign_out_url(self) -> str | None:
        """Another issuer's session serves the person's other work too, so ending it is left to them."""
        if self._issuer.name == POOL:
            return None
        try:
            return _with_query(self._endpoint("end_session_endpoint"), {"client_id": self._client_id})
        except IssuerUnavailable:
            return None

    def redeem(self, flow: Flow, code: str) -> str:
        """The ID token, not yet verified. The other tokens are dropped."""
        form = self._client | {"grant_type": "authorization_code", "code": code, "code_verifier": flow.verifier}
        try:
            reply = self._outbound.send(
                "POST",
                self._endpoint("token_endpoint"),
                headers={"content-type": "application/x-www-form-urlencoded", "accept": "application/json"},
                body=urlencode(form).encode(),
                deadline=Deadline.after(_EXCHANGE_SECONDS),
                max_bytes=_REPLY_BYTES,
            )
        except OutboundError as error:
            raise IssuerUnavailable(f"issuer {self._issuer.name} cannot be reached: {error}") from None
        try:
            return str(json.loads(reply.body)["id_token"])
        except (ValueError, LookupError, TypeError):
            logger.info("The issuer gave no ID token (HTTP %d)", reply.status)
            raise SignInFailed(Problem.NO_TOKEN) from None

    def verify(self, id_token: str) -> Person:
        """An expired token passes, since it may still show what came of its request."""
        claims = self._claims(id_token)
        now, config = self._clock(), self._issuer.config
        expires, signed_in, subject = claims.get("exp"), claims.get("auth_time"), claims.get(config.subject_claim)
        if not isinstance(expires, int | float):
            raise SignInFailed(Problem.NO_EXPIRY)
        if not isinstance(signed_in, int | float) or not signed_in <= now + _CLOCK_SKEW_SECONDS:
            raise SignInFailed(Problem.NO_AUTH_TIME)
        if not _is_name(subject):
            raise SignInFailed(Problem.NO_SUBJECT)
        held = claims.get(config.groups_claim)
        groups: set[str | None] = {
            each for each in (held if isinstance(held, list) else [held]) if isinstance(each, str)
        }
        if self._console.group in groups or subject in self._console.approver_subjects:
            groups.add(None)
        caller = Caller(self._issuer.name, subject, self._client_id)
        given = list(filter(_is_name, map(claims.get, _ALIAS_CLAIMS)))
        # An operator is likely to have typed an address in lower case.
        names = dict.fromkeys([*given, *(str(name).lower() for name in given)])
        aliases = tuple(Caller(caller.issuer, name).id for name in names if name != subject)
        return Person(caller, frozenset(groups), signed_in, expires, claims.get("nonce"), aliases)

    def _claims(self, id_token: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(id_token)
            key = self._issuer.find_key(header.get("kid"))
            if key is None:
                raise SignInFailed(Problem.UNKNOWN_KEY)
            # Times are checked against our own clock, where the sign-in is used.
            claims = jwt.decode(
                id_token,
                key.for_header(header),
                options={"verify_exp": False, "verify_iat": False, "verify_aud": False},
                issuer=[self._issuer.config.url],
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError):
            raise SignInFailed(Problem.UNVERIFIED) from None
        client = self._client_id
        if claims.get("aud") not in (client, [client]) or claims.get("azp", client) != client:
            raise SignInFailed(Problem.OTHER_CLIENT)
        # Cognito says what a token is in token_use, Keycloak in a typ claim, and RFC 9068 in the header.
        if (
            claims.get("token_use", None if self._issuer.name == POOL else "id") != "id"
            or str(claims.get("typ", "id")).lower() != "id"
            or str(header.get("typ")).lower().endswith("at+jwt")
            or claims.keys() & {"scope", "scp"}
        ):
            raise SignInFailed(Problem.OTHER_KIND)
        return claims

    def _endpoint(self, name: str) -> str:
        url = self._issuer.metadata().get(name)
        if not isinstance(url, str) or not url.startswith(("https://", f"{self._issuer.config.url}/")):
            raise IssuerUnavailable(f"issuer {self._issuer.name} publishes no {name} on HTTPS")
        return url


def _is_name(claim: object) -> TypeGuard[str]:
    return isinstance(claim, str) and 0 < len(claim) <= _LONGEST_SUBJECT and claim.isprintable()


def _with_query(endpoint: str, query: dict[str, str]) -> str:
    return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"
