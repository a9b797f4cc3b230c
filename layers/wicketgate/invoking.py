"""Invokes another function, once."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from wicketgate.clients import Clients, Timeouts
from wicketgate.errors import trace_without_values

logger = logging.getLogger(__name__)

# One attempt: the SDK's retries would run a change twice.
_INVOKE = Timeouts(read_seconds=23, attempts=1)


class NoAnswer(Exception):
    def __init__(self, *, may_have_run: bool) -> None:
        self.may_have_run = may_have_run


class Functions:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        # A socket's timeout is fixed for each client, so the wait for one reply is bounded from outside.
        self._executor = ThreadPoolExecutor(max_workers=64)

    def invoke(self, function: str, payload: bytes, seconds: float, **options: str) -> Any:
        sending = self._executor.submit(self._send, function, payload, options)
        try:
            return sending.result(seconds)
        except Exception as error:
            logger.error("Invoking %s failed: %s", function, trace_without_values(error))
            raise NoAnswer(may_have_run=not (sending.cancel() or _surely_did_not_run(error))) from None

    def _send(self, function: str, payload: bytes, options: dict[str, str]) -> Any:
        response = self._clients.aws("lambda", _INVOKE).invoke(FunctionName=function, Payload=payload, **options)
        reply = json.load(response["Payload"])
        if "FunctionError" in response:
            raise ChildProcessError
        return reply


def _surely_did_not_run(error: Exception) -> bool:
    from botocore.exceptions import ClientError, ConnectTimeoutError, EndpointConnectionError

    if isinstance(error, ClientError):
        return bool(error.response["ResponseMetadata"]["HTTPStatusCode"] < 500)
    return isinstance(error, ConnectTimeoutError | EndpointConnectionError)
