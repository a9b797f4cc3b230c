"""The real handlers on loopback, with moto for AWS and stand-ins for everything else."""

import importlib
import importlib.resources
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from starlette.types import ASGIApp, Receive, Scope, Send

from wicketgate.assembly import assemble
from wicketgate.clients import BULK, Clients
from wicketgate.config import Config
from wicketgate.config.base import THIS_MACHINE
from wicketgate.config.console import CALLBACK_PATH
from wicketgate.config.issuers import POOL
from wicketgate.door import CONSOLE, CONSOLE_POOL
from wicketgate.families import operator_module, own_manifests
from wicketgate.manifest import Manifest
from wicketgate.oidc.redirects import codex_redirect, pool_redirects
from wicketgate.settings import (
    AGENT_CLIENTS,
    AGENT_POOL,
    AGENT_TOKEN_URL,
    CONSOLE_CLIENT,
    LAYER_VERSION,
    POOL_CLIENT,
    POOL_ISSUER,
    PUBLIC_URL,
    Settings,
    join_agent_clients,
)
from wicketgate_cli.local.aws import MOTO_LOCK, LocalAws
from wicketgate_cli.local.aws_clients import local_clients
from wicketgate_cli.local.call_log import log_line
from wicketgate_cli.local.issuer import ConfidentialClient, StandInIssuer
from wicketgate_cli.local.kept import Kept, KeptAgent
from wicketgate_cli.local.moto_data import restore_agent
from wicketgate_cli.local.resources import open_resources, read_resources
from wicketgate_cli.local.serving import LOOPBACK, listen, listen_preferably, serve_asgi, serve_wsgi
from wicketgate_cli.local.signer import CLIENT_ID, CONSOLE_CLIENT_ID, DEFAULT_SUBJECT, Signer, new_private_key
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.rule_checks import check_rules


def default_document() -> dict[str, Any]:
    """Every family is on, and every caller may do everything. Each family's `operator/dev.toml` has its part."""
    grant: dict[str, Any] = {"everyone": True, "scopes": [scope for each in own_manifests() for scope in each.scopes]}
    document: dict[str, Any] = {"grants": [grant]}
    for family in own_manifests():
        if (file := importlib.resources.files(family.package) / "operator" / "dev.toml").is_file():
            sections = tomllib.loads(file.read_text("utf-8"))
            grant |= sections.pop("grant", {})
            document |= sections
    return document


class LocalStack:
    """A context manager. The stand-in issuer plays the Cognito pool; other issuers in the config stay real.

    A family's `operator/local.py` may have `start(stack, document)`, which points its sections of the config at a
    stand-in and returns that. `options` holds further arguments for it, by the family's name.

    With `kept`, it starts where an earlier stack's `snapshot` left off, and port 0 prefers that stack's port.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        port: int = 0,
        kept: Kept | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        extra_families: Sequence[Manifest] = (),
        adjust_clients: Callable[[str, Clients], None] | None = None,
        wrap_front: Callable[[ASGIApp], ASGIApp] | None = None,
    ) -> None:
        document = config.document(THIS_MACHINE) if config else default_document()
        self._added = [
            *(each for each in (config.manifests if config else ()) if each not in own_manifests()),
            *extra_families,
        ]
        self._config = Config.parse(document, added=self._added)
        self._port = port
        self._kept = kept or Kept.model_construct(format=1, issuer_key=new_private_key())
        self._stand_in_readers: dict[str, Callable[[], Any]] = {}
        self.moved: set[str] = set()
        """The servers that are not on the port that was kept for them."""
        self._options = options or {}
        self._functions = {function.name: function for function in self._config.functions}
        self.stand_ins: dict[str, Any] = {}
        self._adjust_clients = adjust_clients
        self._wrap_front = wrap_front
        self._running = ExitStack()
        self.sites: dict[str, ASGIApp] = {}
        self.aws = LocalAws()

    def __enter__(self) -> Self:
        with ExitStack() as self._running:
            self._start()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def _start(self) -> None:
        self.warnings = check_rules(self._config, build_catalogue(self._config.functions))
        listener = listen(self._port) if self._port else listen_preferably(self._kept.ports.get("front", 0))
        self._running.enter_context(listener)
        self.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/mcp"
        self._keep_port("front", self.url)
        self.aws_url = self.serve(self.aws, "aws")
        self.clients = self._clients_for("operator")

        groups = sorted({grant.group for grant in self._config.grants if grant.group and grant.issuer == POOL})
        self.signer = Signer("", self.url, list(self._config.scopes), groups, self._kept.issuer_key)
        self.issuer = StandInIssuer(self.signer, self._config.console.group)
        if CONSOLE.name in self._functions:
            self.issuer.clock = self._clients_for(CONSOLE.name).clock
        self.signer.url = self.serve(self.issuer.app, "issuer")

        self.resources = {
            PUBLIC_URL: self.url,
            LAYER_VERSION: "local",
            POOL_ISSUER: self.signer.url,
            POOL_CLIENT: CLIENT_ID,
            CONSOLE_CLIENT: CONSOLE_CLIENT_ID,
            **(self._register_agents() if self._config.agents else {}),
            **({CONSOLE_POOL: self._pool_of_people()} if CONSOLE.name in self._functions else {}),
            **open_resources(self.clients, self._config.resources, self._kept),
            **{name: name for name in self._functions},
        }
        config = self._pointed_at_stand_ins()
        self.settings = Settings.of(config, self.resources, build_catalogue(config.functions))
        self.issuer.redirects = {
            CLIENT_ID: pool_redirects(config.cognito.callback_urls),
            CONSOLE_CLIENT_ID: [self.settings.origin + CALLBACK_PATH],
        }

        for name, function in self._functions.items():
            if function.kind != "front":
                self.restart(name)
        front = self.build("front")
        front = self._wrap_front(front) if self._wrap_front else front

        async def gateway(scope: Scope, receive: Receive, send: Send) -> None:
            sites = (site for name, site in self.sites.items() if f"{scope['path']}/".startswith(f"/{name}/"))
            await next(sites, front)(scope, receive, send)

        self._running.enter_context(serve_asgi(gateway, listener))

    def _pool_of_people(self) -> str:
        """Where the console looks up the default user's address, as it would in AWS."""
        cognito, address = self.clients.aws("cognito-idp", BULK), f"{DEFAULT_SUBJECT}@example.com"
        pool: str = cognito.create_user_pool(PoolName="people")["UserPool"]["Id"]
        attributes = [{"Name": "email", "Value": address}]
        cognito.admin_create_user(UserPoolId=pool, Username=DEFAULT_SUBJECT, UserAttributes=attributes)
        log_line(resource="pool_id", value=pool)
        return pool

    def _register_agents(self) -> dict[str, str]:
        """The clients are kept in moto's Cognito too, where `agent credentials` looks as it would in AWS."""
        cognito, agents = self.clients.aws("cognito-idp", BULK), {}
        pool = cognito.create_user_pool(PoolName="agents")["UserPool"]["Id"]
        for name in self._config.agents:
            made = cognito.create_user_pool_client(UserPoolId=pool, ClientName=name, GenerateSecret=True)[
                "UserPoolClient"
            ]
            new = KeptAgent(client_id=made["ClientId"], client_secret=made["ClientSecret"])
            agent = self._kept.agents.setdefault(name, new)
            with MOTO_LOCK:
                restore_agent(pool, new.client_id, agent)
            agents[name], scopes = agent.client_id, self._config.agent_scopes(name)
            self.issuer.confidential_clients[agent.client_id] = ConfidentialClient(agent.client_secret, scopes)
        token_url = f"{self.signer.url}/token"
        return {AGENT_CLIENTS: join_agent_clients(agents), AGENT_POOL: pool, AGENT_TOKEN_URL: token_url}

    def _pointed_at_stand_ins(self) -> Config:
        document = self._config.document(THIS_MACHINE)
        document.setdefault("network", {})["allow_loopback_http"] = True
        # Codex's URI follows from the URL, and a config cannot know which port the stack will get.
        callback_urls = [*self._config.cognito.callback_urls, codex_redirect(self.url)]
        document.setdefault("cognito", {}).update(enabled=True, callback_urls=callback_urls)
        for family in self._config.families_on:
            if local := operator_module(family.package, "local"):
                self.stand_ins[family.name] = local.start(self, document, **self._options.get(family.name, {}))
        return Config.parse(document, added=self._added)

    def serve(self, app: WSGIApplication, name: str = "") -> str:
        """Its base URL. It is served on loopback for as long as the stack runs. With a name, its port is kept."""
        url = self._running.enter_context(serve_wsgi(app, self._kept.ports.get(name, 0)))
        if name:
            self._keep_port(name, url)
        return url

    def _keep_port(self, name: str, url: str) -> None:
        port = urlsplit(url).port or 0
        if self._kept.ports.get(name, port) != port:
            self.moved.add(name)
        self._kept.ports[name] = port

    def keep(self, name: str, read: Callable[[], Any]) -> Any:
        """Keeps a stand-in's own data, of which `read` gives a copy fit for JSON. Returns what was kept, or None."""
        self._stand_in_readers[name] = read
        return self._kept.stand_ins.get(name)

    def read_stand_ins(self) -> dict[str, Any]:
        return {name: read() for name, read in self._stand_in_readers.items()}

    def snapshot(self) -> Kept:
        now = self._kept.model_copy(update={"stand_ins": self._kept.stand_ins | self.read_stand_ins()})
        read_resources(self._config.resources, self.resources, into=now)
        return now

    def build(self, name: str) -> Any:
        """A new instance of a function, as after a cold start."""
        return assemble(self._functions[name], self.settings, self._clients_for(name))

    def _clients_for(self, principal: str) -> Clients:
        clients = local_clients(self.aws_url, principal)
        if self._adjust_clients:
            self._adjust_clients(principal, clients)
        return clients

    def restart(self, name: str) -> None:
        running = self.sites if self._functions[name].kind == "site" else self.aws.functions
        running[name] = self.build(name)

    def run_job(self, function: str, job: str) -> Any:
        """Does what the function's schedule would."""
        return self.aws.functions[function]({"job": job}, None)
