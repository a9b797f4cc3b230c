"""A fleet with faulty surroundings, and upstreams that note every effect."""

import json
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import flask
from werkzeug import Request, Response

from benchmarks.caldav import COLLECTION, caldav_server, make_collection
from benchmarks.fleet import Fleet, running_fleet
from benchmarks.load.faults import Faults, TransactionTokens
from harness.operator import operator_of
from wicketgate.config import Config
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import default_document
from wicketgate_disco.operator.stand_in import LOGIN, Seen
from wicketgate_vault.store.secrets import SECRET_ID

MARKER = re.compile(r"mark-\d+-\d+z")
"""Each change carries one of its own, by which it is found afterwards."""
CALENDARS = ("team", "hosted")
ATTENDEE = "ana@example.com"
_NOTE_AND_SHOW = (
    "import os, sys, time; open(sys.argv[1], 'a').write(f'{sys.argv[2]} {time.time()}\\n'); print(os.environ['TOKEN'])"
)


@dataclass
class World:
    faults: Faults
    folder: Path
    fleet: Fleet = field(init=False)
    target_url: str = ""
    caldav_url: str = ""
    handle: str = ""
    planted: list[str] = field(default_factory=list)
    effects: list[tuple[str, float]] = field(default_factory=list)
    """The marker of each request, command and delete that was carried out, and when it was sent."""

    @property
    def secret_id(self) -> str:
        return SECRET_ID.fullmatch(self.handle)[1]

    def all_effects(self) -> list[tuple[str, float]]:
        lines = (line.split() for line in (self.folder / "commands").read_text().splitlines())
        return [*self.effects, *((marker, float(sent)) for marker, sent in lines)]

    def plant(self) -> str:
        self.planted.append(secrets.token_urlsafe(24))
        return self.planted[-1]

    def serve_target(self, request: Request) -> Response:
        self.effects.append((request.path.strip("/"), request.environ["sent"]))
        return Response(json.dumps(dict(request.headers)), headers={"X-Seen": request.headers["Authorization"]})

    def note_deletes(self, seen: Seen) -> None:
        if b"deleteExternal" in seen.body:
            self.effects += [(marker, flask.request.environ["sent"]) for marker in MARKER.findall(seen.body.decode())]


@contextmanager
def faulty_world(faults: Faults, folder: Path, call_seconds: float) -> Iterator[World]:
    world = World(faults, folder)
    (folder / "commands").touch()
    with ExitStack() as running:
        target = faults.around(Request.application(world.serve_target), "target")
        world.target_url = running.enter_context(serve_wsgi(target))
        world.caldav_url = (
            running.enter_context(serve_wsgi(faults.around(caldav_server(folder / "caldav"), "caldav"))) + COLLECTION
        )
        world.fleet = running.enter_context(running_fleet(_config(world, call_seconds), between=faults.around))
        running.callback(faults.end)
        stack = world.fleet.stack
        stack.aws.interceptor, stack.stand_ins["disco"].before = TransactionTokens(), world.note_deletes
        for name, app in (("issuer", stack.issuer.app), ("idira", stack.stand_ins["disco"].app)):
            app.wsgi_app = faults.around(app.wsgi_app, name)
        stack.stand_ins["entra"].serve = faults.around(stack.stand_ins["entra"].serve, "github")
        for name, pool in world.fleet.pools.items():
            pool.kill_after = partial(faults.kill_after, name)
        _store_secrets(world)
        yield world


def _store_secrets(world: World) -> None:
    wicketgate = operator_of(world.fleet.stack, world.folder)
    policy = ("--host", world.target_url.removeprefix("http://"), "--method", "POST", "--command", "note")
    world.handle = wicketgate("vault", "put", "planted", *policy, input=world.plant()).split()[-1]
    make_collection(world.caldav_url)
    wicketgate("calendar", "login", "hosted", "--user", "ana", input=world.plant())
    world.planted.append(LOGIN["client_secret"])


def _config(world: World, call_seconds: float) -> Config:
    dates = {"start": "2020-01-01T00:00:00Z", "end": "2041-01-01T00:00:00Z", "allowed_attendees": [ATTENDEE]}
    note = {
        "description": "Notes that it ran, and prints its secret.",
        "executable": sys.executable,
        "arguments": ["-I", "-S", "-c", _NOTE_AND_SHOW, str(world.folder / "commands"), "{marker}"],
        "parameters": {"marker": {"pattern": "[a-z0-9-]+"}},
        "variables": ["TOKEN"],
    }
    everything = {"everyone": True, "scopes": default_document()["grants"][0]["scopes"], "vaults": ["default"]}
    return Config.parse(
        {
            "server": {"call_seconds": call_seconds},
            "grants": [everything | {"calendar": {"id": name, **dates}} for name in CALENDARS],
            "calendars": {"team": {}, "hosted": {"caldav_url": world.caldav_url, "caldav_invitations": True}},
            "vaults": {"default": {}},
            "commands": {"note": note},
            "disco": {"subdomain": "stand-in", "identity_url": "https://identity.example.com"},
        }
    )
