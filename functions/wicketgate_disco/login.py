"""The service user's platform token."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from wicketgate.credentials.exchanges import ClientCredentials
from wicketgate.credentials.minting import ExchangeFailed, Minter
from wicketgate.credentials.token_replies import REFUSED
from wicketgate.credentials.token_requests import TokenRequest
from wicketgate.deadline import Deadline
from wicketgate.errors import trace_without_values
from wicketgate.outbound import Response
from wicketgate_disco.attempts import Sender, UpstreamError

logger = logging.getLogger(__name__)

_KEY = "service user"
_REFUSAL_ADVICE = (
    " The service user must be an OAuth confidential client; `wicketgate disco login` stores its login again."
)

Credentials = Callable[..., dict[str, Any]]
"""`StoredSecret.read`, or something like it."""


class Login:
    def __init__(self, url: str, sender: Sender, credentials: Credentials, minter: Minter) -> None:
        self._url = url
        self._sender = sender
        self._credentials = credentials
        self._minter = minter
        self._user: tuple[ClientCredentials, str] | None = None

    def token(self, kind: str, deadline: Deadline, refused: str | None = None) -> str:
        if self._user and (held := self._minter.cached(_KEY, *self._user)) and held.token != refused:
            return held.token
        self._user = user = self._read_user()
        try:
            return self._minter.token(_KEY, *user, deadline, refused=refused, send=partial(self._send, kind)).token
        except ExchangeFailed as error:
            advice = _REFUSAL_ADVICE if error.code == REFUSED else ""
            raise UpstreamError(error.code, f"Signing in to Idira failed. {error.message}{advice}") from None

    def _read_user(self) -> tuple[ClientCredentials, str]:
        # Read afresh, since tokens are rare and an old password could lock the service user out.
        try:
            user = self._credentials(fresh=True)
        except Exception as error:
            logger.error("Reading the service user failed: %s", trace_without_values(error))
            raise UpstreamError("UNAVAILABLE", "The service user's login could not be read. Try again.") from None
        if not user.get("client_id") or not user.get("client_secret"):
            raise UpstreamError(
                "NOT_CONFIGURED", "No Idira service user is stored. The operator must run `wicketgate disco login`."
            )
        # The config has checked the URL, and only Idira can judge the name.
        return ClientCredentials.model_construct(token_url=self._url, client_id=user["client_id"]), user[
            "client_secret"
        ]

    def _send(self, kind: str, request: TokenRequest, deadline: Deadline) -> Response:
        try:
            return self._sender.post(request.url, request.headers, request.body, kind, deadline, repeatable=True)[0]
        except UpstreamError as error:
            raise ExchangeFailed(error.code, error.message) from None
