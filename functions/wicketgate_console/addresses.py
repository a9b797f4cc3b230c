"""The e-mail address of whoever asks. It is for people to read, and decides nothing."""

import logging
from functools import lru_cache

from wicketgate.approvals.requests import Request
from wicketgate.clients import ONCE, Clients
from wicketgate.config.issuers import POOL
from wicketgate.door import CONSOLE_POOL
from wicketgate.errors import aws_error_code, trace_without_values
from wicketgate.settings import Settings

logger = logging.getLogger(__name__)

_KEPT_SECONDS = 600
_PAUSE_SECONDS = 30


class Addresses:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._pool = settings.resources.get(CONSOLE_POOL)
        self._clients = clients
        self._cached = lru_cache(maxsize=1024)(lambda subject, period: self._look_up(subject))
        self._paused_until = 0.0

    def of_requester(self, request: Request) -> str | None:
        return request.requester_address or self.of(request.requester)

    def of(self, identity: str) -> str | None:
        """The pool's access tokens hold no address, so the pool is asked."""
        issuer, _, subject = identity.partition(":")
        now = self._clients.clock()
        if issuer != POOL or not self._pool or now < self._paused_until:
            return None
        try:
            return self._cached(subject, now // _KEPT_SECONDS)
        except Exception as error:
            logger.warning("The pool gave no address: %s", trace_without_values(error))
            # Or an inbox would wait out one timeout for each of its rows.
            self._paused_until = self._clients.clock() + _PAUSE_SECONDS
            return None

    def _look_up(self, subject: str) -> str | None:
        try:
            user = self._clients.aws("cognito-idp", ONCE).admin_get_user(UserPoolId=self._pool, Username=subject)
        except Exception as error:
            if aws_error_code(error) == "UserNotFoundException":
                return None
            raise
        return next((each["Value"] for each in user["UserAttributes"] if each["Name"] == "email"), None)
