"""Sends one request to Idira, again if that is safe and there is time."""

import base64
import math
import secrets
import time
from email.utils import parsedate_to_datetime

from wicketgate import __version__
from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.outbound import Outbound, OutboundError, Response
from wicketgate_disco.config import Disco

LARGEST_REPLY_BYTES = 16_000_000
_ATTEMPTS = 3
_ATTEMPT_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.5
_PASSING_STATUSES = (429, 500, 502, 503, 504)


class UpstreamError(ToolError):
    def __init__(self, code: str, message: str, *, may_have_run: bool = False, data: object = None) -> None:
        super().__init__(code, message)
        self.may_have_run = may_have_run
        self.data = data
        """What came beside GraphQL errors."""


def telemetry(integration: str, kind: str, version: str, vendor: str) -> str:
    """The value of x-cybr-telemetry, which Idira asks every integration to send."""
    return base64.urlsafe_b64encode(f"in={integration}&it={kind}&iv={version}&vn={vendor}".encode()).decode()


class Sender:
    def __init__(self, config: Disco, outbound: Outbound) -> None:
        self._config = config
        self._outbound = outbound

    def post(
        self, url: str, headers: dict[str, str], body: bytes, kind: str, deadline: Deadline, *, repeatable: bool
    ) -> tuple[Response, bool]:
        """The first reply that is no passing failure, and whether an attempt before it may have run."""
        headers = headers | {
            "Accept": "application/json",
            "x-cybr-telemetry": telemetry("Wicketgate", kind, __version__, self._config.telemetry_vendor),
        }
        may_have_run, attempt = False, 0
        while True:
            pause = _FIRST_PAUSE_SECONDS * 2**attempt * secrets.SystemRandom().uniform(0.5, 1)
            attempt += 1
            try:
                reply = self._outbound.send(
                    "POST",
                    url,
                    headers=headers,
                    body=body,
                    deadline=deadline.within(_ATTEMPT_SECONDS) if repeatable else deadline,
                    max_bytes=LARGEST_REPLY_BYTES,
                    keep_alive=True,
                )
                if reply.status not in _PASSING_STATUSES:
                    return reply, may_have_run
                may_have_run |= reply.status != 429
                pause = max(pause, _asked_pause(reply))
                cause = f"Idira answered HTTP {reply.status}"
            except OutboundError as error:
                may_have_run |= error.sent
                cause = f"The request to Idira failed: {error}"
                if error.kind in ("refused", "too_large"):
                    advice = "Ask for fewer rows or fields." if error.sent else "The operator must correct [disco]."
                    raise UpstreamError("UPSTREAM_ERROR", f"{cause}. {advice}", may_have_run=may_have_run) from None
            if attempt == _ATTEMPTS or pause >= deadline.remaining or (may_have_run and not repeatable):
                advice = "" if may_have_run and not repeatable else f" Try again in {math.ceil(pause)} s."
                raise UpstreamError("UPSTREAM_UNAVAILABLE", f"{cause}.{advice}", may_have_run=may_have_run)
            time.sleep(pause)


def _asked_pause(reply: Response) -> float:
    asked = reply.headers.get("retry-after", "").strip()
    try:
        return int(asked[:9]) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
