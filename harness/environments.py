"""Built bundles, each run in an interpreter that sees nothing else."""

import json
import secrets
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import urlsplit

from wicketgate.settings import variable_name
from wicketgate_cli.local.aws_clients import OFFLINE_ENVIRONMENT
from wicketgate_cli.local.stack import LocalStack
from wicketgate_infra.bundling import Bundler, Platform

MODERN = "2026-07-28"


@dataclass(frozen=True)
class Bundle:
    handler: str
    path: Sequence[Path]
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Usage:
    cpu_ms: float
    """In an environment's first invocation, this includes starting Python and importing."""
    seconds: float
    """On the clock, in the handler alone."""
    peak_mb: float
    raised: bool


class NoReply(Exception):
    """The handler raised, or its process ended."""


class Environment:
    """One execution environment."""

    def __init__(self, bundle: Bundle, log: IO[bytes] | None = None) -> None:
        # -B, because Lambda's file system is read-only and keeps no bytecode.
        command = [sys.executable, "-I", "-S", "-B", str(Path(__file__).with_name("runtime.py")), bundle.handler]
        self.process = subprocess.Popen(
            [*command, *bundle.path],
            env=dict(bundle.variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log or subprocess.DEVNULL,
            text=True,
            # A group that holds a frozen process is hung up on when the shell that started it ends.
            process_group=0,
        )
        self.usage: Usage | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass

    def __call__(self, event: dict[str, Any], context: object = None) -> Any:
        self.usage = None
        try:
            print(json.dumps(event), file=self.process.stdin, flush=True)
            usage, reply = (json.loads(self.process.stdout.readline()) for _ in range(2))
        except (BrokenPipeError, ValueError):
            raise NoReply("the process ended") from None
        self.usage = Usage(**usage)
        if self.usage.raised:
            raise NoReply(reply)
        return reply


def variables_for(stack: LocalStack, principal: str, aws_url: str | None = None) -> dict[str, str]:
    names = {variable_name(name): value for name, value in stack.settings.resources.items()}
    return OFFLINE_ENVIRONMENT | names | {"AWS_ENDPOINT_URL": aws_url or stack.aws_url, "AWS_ACCESS_KEY_ID": principal}


def our_bundles(stack: LocalStack, aws_url: str | None = None) -> dict[str, Bundle]:
    bundler, config = Bundler(Platform()), stack.settings.config
    layer = bundler.layer(config) / "python"
    return {
        function.name: Bundle(
            function.handler, (bundler.function(function, config), layer), variables_for(stack, function.name, aws_url)
        )
        for function in config.functions
    }


def mcp_event(url: str, token: str, method: str, *, version: str = MODERN, **params: Any) -> dict[str, Any]:
    headers = {
        "host": urlsplit(url).netloc,
        "authorization": f"Bearer {token}",
        "accept": "application/json, text/event-stream",
        "content-type": "application/json",
        "mcp-protocol-version": version,
    }
    if version == MODERN:
        headers |= {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
        prefix = "io.modelcontextprotocol/"
        params["_meta"] = {f"{prefix}protocolVersion": MODERN, f"{prefix}clientCapabilities": {}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return gateway_event("POST", "/mcp", "", headers, body)


def gateway_event(method: str, path: str, query: str, headers: Mapping[str, str], body: str) -> dict[str, Any]:
    """In API Gateway's payload format 2.0."""
    return {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": query,
        "headers": dict(headers),
        "requestContext": {
            "requestId": secrets.token_urlsafe(12),
            "http": {"method": method, "path": path, "sourceIp": "192.0.2.1"},
        },
        "body": body,
        "isBase64Encoded": False,
    }


def result_of(response: dict[str, Any]) -> dict[str, Any]:
    """Raises unless the request succeeded, so that a fast failure is never taken for speed."""
    result = json.loads(response["body"]).get("result") if response["statusCode"] == 200 else None
    if not result or result.get("isError"):
        raise RuntimeError(f"The request failed: {str(response)[:500]}")
    return result
