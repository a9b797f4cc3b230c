"""A large push with batches side by side, and with the same batches one after another."""

import time
import tomllib
from statistics import median

from benchmarks.options import Options
from benchmarks.report import table
from wicketgate.config import Config
from wicketgate_cli.local.stack import LocalStack, default_document
from wicketgate_cli.mcp_client import McpClient

LATENCY_SECONDS = 0.1
ENTITIES = [
    {"originId": f"s{number}", "providerId": "p", "providerType": "AWS", "name": "n", "description": "x" * 920}
    for number in range(500)
]


def _push(setting: str) -> tuple[int, float]:
    document = default_document()
    document["disco"] |= tomllib.loads(setting)
    config = Config.parse(document)
    with LocalStack(config) as stack, McpClient(stack.url, stack.signer.token()) as client:
        stack.stand_ins["disco"].before = lambda seen: time.sleep(LATENCY_SECONDS)
        times = []
        for _ in range(6):
            started = time.perf_counter()
            batches = client.call("disco_add_replace_secrets", entities=ENTITIES)["batches"]
            times.append((time.perf_counter() - started) * 1000)
    return batches, median(times[1:])


def run(options: Options) -> None:
    results = {"Default": _push(""), "One batch after another": _push("parallel_requests = 1")}
    rows = [(name, batches, ms, results["Default"][1] / ms) for name, (batches, ms) in results.items()]
    title = "500 entities of 1 KB through the MCP endpoint, with 100 ms of upstream latency"
    table(title, ("Sending", "Batches", "ms", "Default / this"), rows)
