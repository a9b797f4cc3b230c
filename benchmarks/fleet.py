"""The local stack with every function as its built bundle, in processes that are handled as Lambda handles them."""

import base64
import logging
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any
from wsgiref.types import WSGIApplication

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from benchmarks.moto_at_scale import moto_at_scale
from harness.environments import Bundle, Environment, NoReply, Usage, gateway_event, our_bundles
from wicketgate.config import Config
from wicketgate.manifest import Function
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import LocalStack


@dataclass(frozen=True)
class Invocation:
    function: str
    event: dict[str, Any]
    reply: Any
    usage: Usage | None
    """None if the process ended first."""
    died: str | None
    """How the process ended, unless it was killed on purpose."""


class Pool:
    """One invocation at a time in each process, a new process when none is idle, and idle ones frozen."""

    def __init__(self, function: Function, bundle: Bundle, log: IO[bytes], seen: list[Invocation]) -> None:
        self._function, self._bundle, self._log, self._seen = function, bundle, log, seen
        self._idle: list[Environment] = []
        self._lock = threading.Lock()
        self.started: list[Environment] = []
        self.kill_after: Callable[[], float | None] = lambda: None
        """Asked at each invocation in a warm process: after how many seconds to kill it, if at all."""

    def __call__(self, event: dict[str, Any], context: object = None) -> Any:
        with self._lock:
            if warm := bool(self._idle):
                environment = self._idle.pop()
            else:
                self.started.append(environment := Environment(self._bundle, self._log))
        early = self.kill_after() if warm else None
        killing = threading.Timer(self._function.timeout_seconds if early is None else early, environment.process.kill)
        environment.process.send_signal(signal.SIGCONT)
        killing.start()
        reply, started = None, time.monotonic()
        try:
            reply = environment(event)
            return reply
        finally:
            killing.cancel()
            died = None
            if early is None and environment.usage is None:
                died = f"status {environment.process.wait()} after {time.monotonic() - started:.1f} s"
            self._seen.append(Invocation(self._function.name, event, reply, environment.usage, died))
            if early is None and environment.usage:
                environment.process.send_signal(signal.SIGSTOP)
                self._idle.append(environment)
            else:
                environment.__exit__()

    def stop(self) -> None:
        """The next invocation is a cold start."""
        self._idle.clear()
        for environment in self.started:
            environment.__exit__()


class Fleet:
    def __init__(self, config: Config | None, entra_data: Path | None, log: IO[bytes]) -> None:
        self.stack = LocalStack(
            config, options={"entra": {"data": entra_data}}, wrap_front=lambda _: partial(self._gateway, "front")
        )
        self.pools: dict[str, Pool] = {}
        self.invocations: list[Invocation] = []
        self.log = log
        """All that the functions have printed."""

    def launch(self, aws_url: str) -> None:
        self.bundles = our_bundles(self.stack, aws_url)
        for function in self.stack.settings.config.functions:
            pool = self.pools[function.name] = Pool(function, self.bundles[function.name], self.log, self.invocations)
            if function.kind == "site":
                self.stack.sites[function.name] = partial(self._gateway, function.name)
            elif function.kind != "front":
                self.stack.aws.functions[function.name] = pool

    def stop(self) -> None:
        for pool in self.pools.values():
            pool.stop()

    async def _gateway(self, function: str, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = (await request.body()).decode()
        event = gateway_event(request.method, request.url.path, request.url.query, request.headers, body)
        try:
            reply = await anyio.to_thread.run_sync(self.pools[function], event)
        except NoReply:
            await JSONResponse({"message": "Internal Server Error"}, 500)(scope, receive, send)
            return
        content = reply.get("body", "")
        content = base64.b64decode(content) if reply.get("isBase64Encoded") else content
        response = Response(content, reply["statusCode"], reply.get("headers"))
        for cookie in reply.get("cookies", ()):
            response.headers.append("set-cookie", cookie)
        await response(scope, receive, send)


@contextmanager
def running_fleet(
    config: Config | None = None,
    *,
    entra_data: Path | None = None,
    between: Callable[[WSGIApplication], WSGIApplication] = lambda aws: aws,
) -> Iterator[Fleet]:
    """`between` stands between the functions and AWS. The operator's clients go round it."""
    with ExitStack() as running:
        running.enter_context(moto_at_scale())
        # It would print a traceback for each process that is killed on purpose.
        local_aws = logging.getLogger("wicketgate_cli.local.aws")
        running.callback(setattr, local_aws, "disabled", local_aws.disabled)
        local_aws.disabled = True
        fleet = Fleet(config, entra_data, running.enter_context(tempfile.TemporaryFile("a+b")))
        running.enter_context(fleet.stack)
        running.callback(fleet.stop)
        fleet.launch(running.enter_context(serve_wsgi(between(fleet.stack.aws))))
        yield fleet
