"""A provider that checks each grant as the real ones do, and an API that takes only its tokens."""

import base64
import functools
import json
import secrets
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote_plus

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug import Request, Response

CLIENT_ID = "reports:client"
CLIENT_SECRET = "Zq8~client+secret/of=the&reports%41"
REFRESH_TOKEN = "1//refresh-Vb7Kq2Xw9Lm4Tz6Rc1Yh"
ACCOUNT = "reports@project.iam.example.com"
SUBJECT = "calendar@example.com"
KEY_ID = "key-1"
SCOPES = ("reports.read", "reports.write")
APP_ID, INSTALLATION_ID = "1234", "5678"
REPOSITORIES = ("handbook", "website")
PERMISSIONS = {"contents": "read", "issues": "write"}


@functools.cache
def rsa_key(name="registered"):
    return rsa.generate_private_key(65537, 2048)


def pem(key=None):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return (key or rsa_key()).private_bytes(*form).decode()


@functools.cache
def certificate():
    name, now = x509.Name.from_rfc4514_string("CN=reports"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, rsa_key().public_key(), 1, now, now + timedelta(days=1))
    return builder.sign(rsa_key(), hashes.SHA256())


def certificate_pem():
    return certificate().public_bytes(serialization.Encoding.PEM).decode()


def service_account_file(**fields):
    account = {"type": "service_account", "client_email": ACCOUNT, "private_key": pem(), "private_key_id": KEY_ID}
    return json.dumps(account | fields, indent=2)


def json_reply(document, status=200):
    return Response(json.dumps(document), status, mimetype="application/json")


def echo(request):
    return {"url": request.url, "headers": dict(request.headers), "body": request.get_data(as_text=True)}


class Refusal(Exception):
    def __init__(self, error, status=400):
        self.error, self.status = error, status


def require(condition, error, status=400):
    if not condition:
        raise Refusal(error, status)


class TokenHost:
    """A WSGI app. `/token` and GitHub's path issue tokens. Other paths want one, and `/echo` quotes the request."""

    def __init__(self, clock=time.time):
        self.clock = clock
        self.public_key = rsa_key().public_key()
        self.client_secret = CLIENT_SECRET
        self.refresh_tokens = {REFRESH_TOKEN}
        self.on_refresh = "keep"  # Or "add" a new refresh token, or "rotate" to one.
        self.lifetime = 3600
        self.before_exchange = lambda: None  # A response that it returns is sent instead.
        self.exchanges = []  # Every request for a token, refused or not.
        self.tokens = {}  # What each token was granted. Clear it to revoke them.
        self.assertions = []

    @Request.application
    def __call__(self, request):
        request.get_data()
        if request.path != "/token" and not request.path.startswith("/app/installations/"):
            return self._resource(request)
        self.exchanges.append(echo(request))
        try:
            require(request.method == "POST", "invalid_request", 405)
            return self.before_exchange() or (self._oauth if request.path == "/token" else self._github)(request)
        except Refusal as refusal:
            # Careless endpoints quote what they were sent.
            return json_reply({"error": refusal.error, "error_description": str(echo(request))}, refusal.status)

    def _resource(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        grant = self.tokens.get(token)
        if scheme != "Bearer" or not grant or self.clock() >= grant["expires"]:
            return json_reply({"error": "invalid_token"}, 401)
        if request.path.startswith("/repos/") and request.path.split("/")[3] not in grant.get("repositories", ()):
            return json_reply({"message": "Not Found"}, 404)
        return json_reply(echo(request) if request.path == "/echo" else grant)

    def _issue(self, **grant):
        token = secrets.token_urlsafe()
        self.tokens[token] = grant | {"expires": self.clock() + self.lifetime}
        return token

    def _oauth(self, request):
        form, extra = request.form, {}
        scope, subject = form.get("scope", ""), CLIENT_ID
        if form.get("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer":
            claims = self._verify(form.get("assertion", ""), ACCOUNT, request.base_url, 3600, "invalid_grant")
            require(claims.get("sub", SUBJECT) == SUBJECT, "unauthorized_client", 401)
            scope, subject = claims.get("scope", ""), claims.get("sub", ACCOUNT)
            require(scope, "invalid_scope")
        else:
            require(form.get("grant_type") in ("client_credentials", "refresh_token"), "unsupported_grant_type")
            self._authenticate(request)
        require(set(scope.split()) <= set(SCOPES), "invalid_scope")
        if form["grant_type"] == "refresh_token":
            require(form.get("refresh_token") in self.refresh_tokens, "invalid_grant")
            if self.on_refresh == "rotate":
                self.refresh_tokens.clear()
            if self.on_refresh != "keep":
                extra["refresh_token"] = secrets.token_urlsafe()
                self.refresh_tokens.add(extra["refresh_token"])
        token = self._issue(subject=subject, scopes=scope.split(), audience=form.get("audience"))
        return json_reply({"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime} | extra)

    def _authenticate(self, request):
        """With `client_secret` set to None, the client is a public one."""
        form, basic = request.form, request.authorization
        require(bool(basic) + ("client_secret" in form) + ("client_assertion" in form) <= 1, "invalid_request")
        if assertion := form.get("client_assertion"):
            kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
            require(form.get("client_assertion_type") == kind, "invalid_request")
            require(assertion not in self.assertions, "invalid_client", 401)
            claims = self._verify(assertion, CLIENT_ID, request.base_url, 600, "invalid_client")
            require(claims.get("sub") == CLIENT_ID and claims.get("jti"), "invalid_client", 401)
            return
        given = (form.get("client_id"), form.get("client_secret"))
        if basic:
            given = (unquote_plus(basic.username), unquote_plus(basic.password))
        require(given == (CLIENT_ID, self.client_secret), "invalid_client", 401)

    def _verify(self, assertion, issuer, audience, longest, error, algorithms=("RS256", "PS256", "ES256")):
        self.assertions.append(assertion)
        # The times are checked below, by this host's clock.
        options = {"require": ["iat", "exp"], "verify_exp": False, "verify_iat": False, "verify_nbf": False}
        status = 400 if error == "invalid_grant" else 401
        try:
            header = jwt.get_unverified_header(assertion)
            require(header["alg"] in algorithms, error, status)
            key = jwt.Key.load(self.public_key, header["alg"])
            claims = jwt.decode(assertion, key, algorithms, options, issuer=issuer, audience=audience)
        except jwt.PyJWTError:
            raise Refusal(error, status) from None
        now = self.clock()
        require(max(claims["iat"], claims.get("nbf", 0)) <= now < claims["exp"] <= now + longest, error, status)
        thumbprint = base64.urlsafe_b64encode(certificate().fingerprint(hashes.SHA256())).decode().rstrip("=")
        require(header.get("kid", KEY_ID) == KEY_ID and header.get("x5t#S256", thumbprint) == thumbprint, error, status)
        return claims

    def _github(self, request):
        assertion = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self._verify(assertion, APP_ID, None, 600, "Bad credentials", ["RS256"])
        require(request.path == f"/app/installations/{INSTALLATION_ID}/access_tokens", "Not Found", 404)
        repositories = request.json.get("repositories") or REPOSITORIES
        permissions = request.json.get("permissions", PERMISSIONS)
        require(set(repositories) <= set(REPOSITORIES), "No such repository", 422)
        within = (name in PERMISSIONS and level in ("read", PERMISSIONS[name]) for name, level in permissions.items())
        require(all(within), "No such permission", 422)
        token = self._issue(repositories=list(repositories), permissions=permissions)
        expires = datetime.fromtimestamp(self.tokens[token]["expires"], UTC)
        return json_reply({"token": token, "expires_at": f"{expires:%Y-%m-%dT%H:%M:%SZ}"}, 201)
