import itertools
import json
import secrets
import sys
from types import SimpleNamespace

import pytest

from harness.operator import operator_of
from tests.support.agent import Agent
from tests.support.clock import Clock
from wicketgate.config import Config
from wicketgate.outbound import Response
from wicketgate_cli.local.stack import LocalStack
from wicketgate_vault.manifest import VAULT_SCOPES

PUBLIC = "93.184.216.34"
SHOW = (
    "import os, sys; v = os.environ['TOKEN']; print(v, v.encode().hex()); print(repr(v), file=sys.stderr); sys.exit(3)"
)
CONFIG = {
    "limits": {"calls_per_minute": 10_000},
    "vaults": {"default": {"allowed_hosts": ["*.example.com"]}, "other": {"max_secrets": 1}},
    "commands": {
        "show": {
            "description": "Prints its secret.",
            "executable": sys.executable,
            "arguments": ["-S", "-c", SHOW, "{word}"],
            "parameters": {"word": {"pattern": "[a-z-]+"}},
            "variables": ["TOKEN"],
        }
    },
    "grants": [
        {"group": "agents", "scopes": VAULT_SCOPES, "vaults": ["default"]},
        {"group": "others", "scopes": VAULT_SCOPES, "vaults": ["other"]},
        {"group": "readers", "scopes": ["secrets:read"], "vaults": ["default"]},
        {"group": "narrow", "scopes": VAULT_SCOPES, "vaults": ["default"], "secrets": ["just-this"]},
    ],
}


class Internet:
    """The vault's resolver and transport. It connects nowhere."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.sent = []
        self.addresses = itertools.repeat([PUBLIC])
        self.respond = lambda request: Response(200, "OK", [], json.dumps(request.headers).encode())

    def resolve(self, host):
        return next(self.addresses)

    def __call__(self, request):
        self.sent.append(request)
        return self.respond(request)


@pytest.fixture(scope="module")
def stack():
    internet, clock = Internet(), Clock()

    def adjust(function, clients):
        if function in ("vault", "operator"):
            clients.clock, clients.resolver, clients.transport = clock, internet.resolve, internet

    with LocalStack(Config.parse(CONFIG), adjust_clients=adjust) as running:
        running.internet, running.clock = internet, clock
        yield running


@pytest.fixture(autouse=True)
def fresh_world(request):
    # Some files have a stack of their own, without these stand-ins.
    if "stack" in request.fixturenames and hasattr(stack := request.getfixturevalue("stack"), "internet"):
        stack.internet.reset()
        stack.clock.skipped, stack.aws.interceptor = 0, None


@pytest.fixture
def agent_in(stack):
    """Connects a new caller who is in these groups."""
    opened = []

    def connect(*groups, scopes=None, **options):
        token = stack.signer.token(secrets.token_hex(4), scopes, groups)
        opened.append(Agent(stack.url, token, **options).__enter__())
        return opened[-1]

    yield connect
    for agent in opened:
        agent.__exit__()


@pytest.fixture
def agent(agent_in):
    return agent_in("agents")


@pytest.fixture(scope="module")
def wicketgate(stack, tmp_path_factory):
    return operator_of(stack, tmp_path_factory.mktemp("stack"))


@pytest.fixture(scope="module")
def put(wicketgate):
    """Stores a secret as the operator, by default for api.example.com."""

    def store(*options, name=None, value=None):
        name, value = name or f"name-{secrets.token_hex(4)}", value or secrets.token_urlsafe(24)
        hosts = () if "--host" in options else ("--host", "api.example.com")
        handle = wicketgate("vault", "put", name, *hosts, *options, input=f"{value}\n").split()[-1]
        bearer = {"Authorization": f"Bearer {handle}"}
        return SimpleNamespace(name=name, value=value, handle=handle, id=handle[8:-2], bearer=bearer)

    return store
