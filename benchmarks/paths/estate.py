"""A fleet whose stores hold a little, or much."""

import random
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from werkzeug import Request, Response

from benchmarks.caldav import COLLECTION, caldav_server, make_collection
from benchmarks.fleet import Fleet, running_fleet
from benchmarks.options import Options
from wicketgate.audit.writer import AuditWriter
from wicketgate.config import Config
from wicketgate_cli.local.aws_clients import local_clients
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import default_document
from wicketgate_cli.local.state import State, write_state
from wicketgate_infra.metadata import POOL_ID

MIDDLE = datetime(2030, 6, 3, tzinfo=UTC)
"""Of the calendar."""
HOSTED = [f"hosted{number}" for number in range(10)]
ATTENDEES = [f"person{number}@example.com" for number in range(20)]
_PRINT = "import os, sys; print(os.environ['TOKEN'], 'a line of output\\n' * (int(sys.argv[1]) // 17))"


@dataclass(frozen=True)
class Size:
    entra_times: int
    rows: int
    """Of each kind in the inventory."""
    secrets: int
    events: int
    events_a_day: int
    records: int
    items: int
    """In an argument that is a list, up to the tool's limit."""
    reply_bytes: int


SMALL = Size(entra_times=1, rows=20, secrets=5, events=50, events_a_day=4, records=50, items=1, reply_bytes=500)
LARGE = Size(
    10, rows=5000, secrets=1900, events=10_000, events_a_day=40, records=5000, items=500, reply_bytes=1_000_000
)


@dataclass(frozen=True)
class Estate:
    size: Size
    fleet: Fleet
    folder: Path
    target_url: str
    chance: random.Random

    def entity(self, origin: str) -> dict[str, Any]:
        return {
            "originId": origin,
            "name": f"service {self.chance.randrange(10**6)}",
            "providerId": f"account-{self.chance.randrange(30)}",
            "providerType": self.chance.choice(("AWS", "AZURE", "KUBERNETES")),
            "description": self.chance.randbytes(100).hex(),
            "tags": [{"type": "TAG", "key": f"key{number}", "value": "value"} for number in range(4)],
            "additionalData": '{"region": "eu-west-1", "owners": ["a", "b"]}',
        }


@contextmanager
def estate_of(size: Size, options: Options) -> Iterator[Estate]:
    """The vault and the calendar are left to the import commands."""
    (folder := options.scratch / f"estate-{size.rows}").mkdir()

    def echo(request: Request) -> Response:
        row = '{"name": "a \\"quoted\\" name", "url": "https://example.com/a%20b?c=d"},'
        return Response(request.headers["Authorization"] + row * (size.reply_bytes // len(row)))

    with ExitStack() as running:
        caldav_url = running.enter_context(serve_wsgi(caldav_server(folder / "caldav"))) + COLLECTION
        make_collection(caldav_url)
        fleet = running.enter_context(
            running_fleet(config_for(caldav_url), entra_data=options.entra_data(size.entra_times))
        )
        target_url = running.enter_context(serve_wsgi(Request.application(echo)))
        estate, stack = Estate(size, fleet, folder, target_url, random.Random(options.seed)), fleet.stack
        for kind in stack.stand_ins["disco"].rows:
            for number in range(size.rows):
                expiry = f"20{27 + number % 3}-0{1 + number % 9}-01T00:00:00Z"
                stack.stand_ins["disco"].put(kind, estate.entity(f"found-{number}") | {"validityTo": expiry})
        write_earlier_records(fleet, size.records, ["inventory:secrets"])
        stack.run_job("sealer", "seal")
        stack.run_job("entra", "refresh")
        pool = stack.clients.aws("cognito-idp").create_user_pool(PoolName="people")["UserPool"]["Id"]
        stack.settings.resources[POOL_ID] = pool
        write_state(folder, State(stack.settings, stack.signer, stack.aws_url))
        yield estate


def write_earlier_records(fleet: Fleet, count: int, targets: list[str]) -> None:
    """In an hour that the next seal closes, so that they can be pruned too."""
    clients = local_clients(fleet.stack.aws_url, "operator", clock=lambda: time.time() - 3 * 3600)
    writer = AuditWriter(fleet.stack.settings, clients)
    for number in range(count):
        called = {"action": "disco_query_secrets", "actor": f"cognito:agent{number % 9}", "call": str(number)}
        writer.write({"kind": "outcome", "outcome": "ok", "targets": targets, **called})


def config_for(caldav_url: str, **vault: int) -> Config:
    dates = {"start": "2020-01-01T00:00:00Z", "end": "2041-01-01T00:00:00Z", "allowed_attendees": ATTENDEES}
    everything = {"everyone": True, "scopes": default_document()["grants"][0]["scopes"], "vaults": ["default"]}
    printing = {
        "description": "Prints its secret and so many bytes.",
        "executable": sys.executable,
        "arguments": ["-I", "-S", "-c", _PRINT, "{bytes}"],
        "parameters": {"bytes": {"pattern": "[0-9]+"}},
        "variables": ["TOKEN"],
    }
    return Config.parse(
        {
            "limits": {"calls_per_minute": 10**6},
            "agents": {"ci": {}},
            "grants": [
                *(everything | {"calendar": {"id": name, **dates}} for name in ("team", *HOSTED)),
                {"agent": "ci", "scopes": ["entra:read"]},
            ],
            "entra": {"github_token": True},
            "calendars": {"team": {}, **{name: {"caldav_url": caldav_url} for name in HOSTED}},
            "vaults": {"default": vault},
            "commands": {"print": printing},
            "disco": {"subdomain": "stand-in", "identity_url": "https://id.example.com", "max_deletes_per_day": 10**6},
        }
    )
