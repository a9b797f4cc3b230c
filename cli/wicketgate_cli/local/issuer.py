"""A stand-in OAuth issuer shaped like a Cognito pool. It signs in whoever asks, so it must stay on loopback."""

import base64
import hashlib
import html
import itertools
import secrets
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from flask import Flask, redirect, request
from flask.typing import ResponseReturnValue

from wicketgate.config.base import LOOPBACK_HOSTS
from wicketgate.config.console import CALLBACK_PATH
from wicketgate_cli.local.signer import CLIENT_ID, CONSOLE_CLIENT_ID, DEFAULT_SUBJECT, TOKEN_SECONDS, Signer

_SESSION_COOKIE = "stand-in-session"
_SESSION_SECONDS = 3600
_SIGN_IN_PAGE = """<!doctype html>
<html lang="en"><meta name="color-scheme" content="light dark"><title>Stand-in sign-in</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<body style="font: 1rem/1.5 system-ui; max-width: 26rem; margin: 15vh auto; padding: 1rem">
<h1>Stand-in sign-in</h1><p>The local stack asks for no password. Approvers: {approvers}.</p>
<form method="post"><label>User <input name="user" value="{user}" required></label> <button>Sign in</button></form>
"""


class _SignIn(NamedTuple):
    subject: str
    time: float


class ConfidentialClient(NamedTuple):
    secret: str
    scopes: list[str]


def _presented_client() -> str:
    return (request.authorization.username if request.authorization else request.form.get("client_id")) or ""


class StandInIssuer:
    """Client credentials, and the code flow with PKCE, in which `login_hint` picks the subject.

    `prompt=login` brings up a page that asks. As at Cognito, that leaves a session in the browser, which signs
    the same person in to every client for an hour or until `/logout`.
    """

    def __init__(self, signer: Signer, approver_group: str | None = None) -> None:
        self.signer = signer
        self.clock: Callable[[], float] = time.time
        self.approvers = {DEFAULT_SUBJECT}
        self.ignores_prompt = False
        """Answers `prompt=login` with the last sign-in, as a careless issuer would."""
        self.id_token_claims: dict[str, Any] = {}
        """These replace an ID token's own. None removes a claim."""
        self.confidential_clients: dict[str, ConfidentialClient] = {}
        self.redirects: dict[str, list[str]] = {}
        """For each public client, its redirect URIs. They are compared exactly."""
        self._approver_group = approver_group
        self._last_sign_in: _SignIn | None = None
        self._sessions: dict[str, _SignIn] = {}
        self._sign_ins = itertools.count()
        self._codes: dict[str, tuple[dict[str, str], _SignIn]] = {}
        self.app = Flask(__name__)
        self.app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
        self.app.get("/.well-known/openid-configuration")(self._metadata)
        self.app.get("/jwks")(self._keys)
        self.app.route("/authorize", methods=["GET", "POST"])(self._authorize)
        self.app.post("/token")(self._token)
        self.app.get("/logout")(self._logout)

    def _metadata(self) -> ResponseReturnValue:
        # Like Cognito's document, it mentions neither PKCE nor public clients.
        url = self.signer.url
        return {
            "issuer": url,
            "authorization_endpoint": f"{url}/authorize",
            "token_endpoint": f"{url}/token",
            "jwks_uri": f"{url}/jwks",
            "response_types_supported": ["code"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        }

    def _keys(self) -> ResponseReturnValue:
        return self.signer.jwks

    def _objection(self, asked: dict[str, str]) -> tuple[str, str] | None:
        """Why the pool would not show its sign-in page."""
        client, target = asked.get("client_id", ""), asked.get("redirect_uri", "")
        if client not in self.redirects:
            return "invalid_request", "The pool has no such client."
        if target not in self.redirects[client]:
            return "redirect_mismatch", "redirect_uri is not registered. Add it, exactly, to cognito.callback_urls."
        ours = [f"{self.signer.resource}/{scope}" for scope in self.signer.scopes] if client == CLIENT_ID else []
        if not {"openid", *ours}.issuperset(asked.get("scope", "").split()):
            return "invalid_scope", "The client may ask only for openid and the scopes that the server advertises."
        # The pool would allow these two. The stand-in asks for no password, so it is stricter.
        if urlsplit(target).hostname not in LOOPBACK_HOSTS:
            return "invalid_request", "redirect_uri must be on loopback"
        if asked.get("code_challenge_method") != "S256" or not asked.get("code_challenge"):
            return "invalid_request", "PKCE with S256 is required"
        return None

    def _authorize(self) -> ResponseReturnValue:
        asked = request.args.to_dict()
        if objection := self._objection(asked):
            return {"error": objection[0], "error_description": objection[1]}, 400
        subject = asked.get("login_hint", DEFAULT_SUBJECT)
        session = self._sessions.get(request.cookies.get(_SESSION_COOKIE, ""))
        if request.method == "POST":
            # Unlike Cognito's it has a fraction, so that sign-ins differ even within one tick of the clock.
            sign_in = self._last_sign_in = _SignIn(request.form["user"], self.clock() + next(self._sign_ins) / 1e6)
        elif session and asked.get("prompt") != "login" and self.clock() < session.time + _SESSION_SECONDS:
            sign_in = session
        elif asked.get("prompt") != "login" and asked.get("client_id") != CONSOLE_CLIENT_ID:
            sign_in = _SignIn(subject, self.clock())
        elif self._last_sign_in and self.ignores_prompt:
            sign_in = self._last_sign_in
        else:
            approvers = html.escape(", ".join(sorted(self.approvers)))
            return _SIGN_IN_PAGE.format(approvers=approvers, user=html.escape(subject))
        code = secrets.token_urlsafe()
        self._codes[code] = asked, sign_in
        response = redirect(f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked.get('state', '')})}")
        if request.method == "POST":
            session_id = secrets.token_urlsafe()
            self._sessions[session_id] = sign_in
            response.set_cookie(_SESSION_COOKIE, session_id, _SESSION_SECONDS, httponly=True)
        return response

    def _logout(self) -> ResponseReturnValue:
        """Cognito takes its own two parameters, not OpenID's, and only the console's client has a sign-out URL."""
        target = urlsplit(request.args.get("logout_uri", ""))
        is_registered = target.hostname in LOOPBACK_HOSTS and target[2:] == (CALLBACK_PATH, "", "")
        if request.args.get("client_id") != CONSOLE_CLIENT_ID or not is_registered:
            return {"error": "invalid_request", "error_description": "logout_uri is not registered"}, 400
        self._sessions.pop(request.cookies.get(_SESSION_COOKIE, ""), None)
        response = redirect(target.geturl())
        response.delete_cookie(_SESSION_COOKIE)
        return response

    def _token(self) -> ResponseReturnValue:
        if request.form.get("grant_type") == "client_credentials":
            return self._client_token()
        asked, sign_in = self._codes.pop(request.form.get("code", ""), ({}, None))
        digest = hashlib.sha256(request.form.get("code_verifier", "").encode()).digest()
        if (
            sign_in is None
            or asked["code_challenge"] != base64.urlsafe_b64encode(digest).decode().rstrip("=")
            or asked["redirect_uri"] != request.form.get("redirect_uri")
            or asked["client_id"] != _presented_client()
        ):
            return {"error": "invalid_grant"}, 400
        scope = asked.get("scope", "")
        token = self.signer.token(sign_in.subject, scope=scope, aud=asked.get("resource"), client_id=asked["client_id"])
        reply = {"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS}
        return reply | {"id_token": self._id_token(asked, sign_in)} if "openid" in scope.split() else reply

    def _client_token(self) -> ResponseReturnValue:
        basic, form = request.authorization, request.form
        client_id = _presented_client()
        secret = (basic.password if basic else form.get("client_secret")) or ""
        client = self.confidential_clients.get(client_id)
        if client is None or not secrets.compare_digest(secret.encode(), client.secret.encode()):
            return {"error": "invalid_client"}, 400
        # Like Cognito, it passes over scopes that the client may not have, and gives all if none is asked for.
        asked = form.get("scope", "").split()
        scopes = [scope for scope in client.scopes if not asked or f"{self.signer.resource}/{scope}" in asked]
        if not scopes:
            return {"error": "invalid_scope"}, 400
        token = self.signer.client_token(client_id, scopes)
        return {"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS}

    def _id_token(self, asked: dict[str, str], sign_in: _SignIn) -> str:
        now = int(self.clock())
        claims = {
            "iss": self.signer.url,
            "aud": asked.get("client_id"),
            "sub": sign_in.subject,
            "token_use": "id",
            "nonce": asked.get("nonce"),
            "auth_time": sign_in.time,
            "cognito:groups": [self._approver_group] if sign_in.subject in self.approvers else None,
            "iat": now,
            "exp": now + 3600,
        }
        return self.signer.sign(claims | self.id_token_claims)
