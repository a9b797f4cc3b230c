"""wicketgate.toml as one model. Synth checks all of it, with the settings that each family adds."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, SerializationInfo, ValidationInfo, field_serializer, field_validator, model_validator

from wicketgate import door
from wicketgate.codes import COMMON_CODES
from wicketgate.config.agents import AGENT, MOST_AGENTS, Agent
from wicketgate.config.audit import Audit, Limits
from wicketgate.config.base import THIS_MACHINE, Extensible, Name
from wicketgate.config.console import Console
from wicketgate.config.deployment import Deployment
from wicketgate.config.grants import Grant
from wicketgate.config.issuers import POOL, Cognito, Issuer, declared_issuers
from wicketgate.config.monitoring import Monitoring
from wicketgate.config.network import Network, Server
from wicketgate.config.rules import Rule
from wicketgate.manifest import Access, Function, Manifest, Resource


class Config(Extensible):
    """The one file that says who may do what. It holds no secrets, and no tool can change it."""

    manifests: ClassVar[tuple[Manifest, ...]] = ()
    """Every family, on or off. A deployed function has none, and so cannot use the properties that follow from them."""

    opaque_scopes: ClassVar[tuple[str, ...]] = ()
    """Those of a deployment's families that this machine has not loaded."""

    families: tuple[str, ...] = Field(
        (),
        exclude_if=lambda packages: not packages,
        description="Packages that add families. Each is installed or lies beside this file, and its code is run.",
    )
    cognito: Cognito = Field(default_factory=Cognito)
    issuers: dict[Name, Issuer] = Field(default_factory=dict, validate_default=True)
    agents: dict[Name, Agent] = Field(default_factory=dict, description="Unattended agents, by name.")
    grants: tuple[Grant, ...] = ()
    rules: tuple[Rule, ...] = ()
    deployment: Deployment = Field(default_factory=Deployment)
    server: Server = Field(default_factory=Server)
    network: Network = Field(default_factory=Network)
    limits: Limits = Field(default_factory=Limits)
    audit: Audit = Field(default_factory=Audit)
    monitoring: Monitoring = Field(default_factory=Monitoring)
    console: Console = Field(default_factory=Console, validate_default=True)

    @field_serializer("families")
    def _with_their_places(self, packages: tuple[str, ...], info: SerializationInfo) -> list[str]:
        """Another process on this machine finds a family by its folder."""
        if info.context != THIS_MACHINE:
            return list(packages)
        from wicketgate.families import folder_of

        return [str(folder_of(package)) for package in packages]

    @field_validator("issuers")
    @classmethod
    def _issuers_are_distinct(cls, issuers: dict[str, Issuer], info: ValidationInfo) -> dict[str, Issuer]:
        if POOL in issuers:
            raise ValueError(f"the name {POOL} belongs to the stack's own pool, whose settings are under [{POOL}]")
        if AGENT in issuers:
            raise ValueError(f"the name {AGENT} belongs to the agents under [agents]; choose another")
        if len({issuer.url for issuer in issuers.values()}) < len(issuers):
            raise ValueError("two issuers have the same url")
        if declared_issuers(info) == []:
            raise ValueError("with the pool turned off, declare an issuer of your own")
        return issuers

    @field_validator("agents")
    @classmethod
    def _agents_fit_in_the_pool(cls, agents: dict[str, Agent], info: ValidationInfo) -> dict[str, Agent]:
        if len(agents) > MOST_AGENTS:
            raise ValueError(f"at most {MOST_AGENTS} fit in a function's environment, and there are {len(agents)}")
        if agents and "cognito" in info.data and not info.data["cognito"].enabled:
            raise ValueError("they sign in at the pool, which is turned off; at your own issuer, grant to a client")
        return agents

    @field_validator("console")
    @classmethod
    def _console_has_an_issuer(cls, console: Console, info: ValidationInfo) -> Console:
        issuers = declared_issuers(info)
        if issuers is None or console.issuer in issuers:
            own = info.data.get("issuers", {}).get(console.issuer)
            if own and console.client_id in own.audiences:
                raise ValueError("client_id is also an audience of MCP tokens; give the console a client of its own")
        elif console.issuer != POOL:
            raise ValueError(f"issuer must name one of the issuers: {', '.join(issuers) or 'none is declared'}")
        return console

    @model_validator(mode="after")
    def _suits_its_families(self, info: ValidationInfo) -> Self:
        if info.context is None:
            return self
        from wicketgate.config.divided_tables import require_separate_keys

        require_separate_keys(self.manifests)
        for manifest in self.manifests:
            if manifest.sections:
                self.part(manifest.sections, info.context)
        if self.has_console and self.console.issuer == POOL and not self.cognito.enabled:
            raise ValueError(
                "people must be able to sign in to approve, and the pool is turned off; "
                "under [console] give issuer, client_id, and approver_group or approver_subjects"
            )
        # Cognito refuses a client that may ask for nothing.
        if idle := [name for name in self.agents if not self.agent_scopes(name)]:
            raise ValueError(
                f"no grant gives [agents.{idle[0]}] a scope of a family that is on; "
                f'add a grant with agent = "{idle[0]}", or remove the agent'
            )
        return self

    @staticmethod
    def parse(document: Mapping[str, Any], file: Path | None = None, added: Sequence[Manifest] = ()) -> "Config":
        """Checks a whole document, and runs the code of its `families`. Local paths start from the place of `file`."""
        from wicketgate.config.composing import parse_whole

        return parse_whole(document, file, added)

    def setting(self, path: str) -> Any:
        """The value at a dotted path, or None if a section on the way is left out."""
        value: Any = self
        for step in path.split("."):
            value = None if value is None else getattr(value, step)
        return value

    def enables(self, entry: Function | Resource) -> bool:
        return entry.enabled_by is None or bool(self.setting(entry.enabled_by))

    @property
    def families_on(self) -> list[Manifest]:
        return list(filter(self.enables, self.manifests))

    @property
    def opaque_families(self) -> list[str]:
        return [package for package in self.families if all(package != each.package for each in self.manifests)]

    @property
    def has_console(self) -> bool:
        return self.has_rules_that_ask or any(family.uses("approvals") for family in self.families_on)

    @property
    def has_rules_that_ask(self) -> bool:
        return any(rule.action == "ask" for rule in self.rules)

    @property
    def functions(self) -> list[Function]:
        families = list(map(self.configured, self.families_on))
        invoking = (Access(family.name, ("lambda:InvokeFunction",)) for family in families)
        front = replace(door.FRONT, access=(*invoking, *door.FRONT.access))
        workers = (worker for family in families for worker in family.workers if self.enables(worker))
        return [front, *families, door.SEALER, *workers, *([door.CONSOLE] if self.has_console else [])]

    def configured(self, family: Manifest) -> Manifest:
        """With the access, scopes and tools that this config adds."""
        for_rules = door.ASK_BY_RULE if self.has_rules_that_ask else ()
        return replace(
            family,
            access=tuple(dict.fromkeys((*family.access, *for_rules))),
            scopes=self.scopes_of(family),
            configured_tools=partial(family.tools_from, self) if family.tools_from else tuple,
        )

    def scopes_of(self, family: Manifest) -> tuple[str, ...]:
        own = self.model_dump(include=set(family.sections.model_fields)) if family.sections else {}
        return (*family.scopes, *family.scopes_from(own))

    @property
    def resources(self) -> list[Resource]:
        # The console only serves the families, so its access alone is no reason to make anything.
        users = [function for function in self.functions if function is not door.CONSOLE]
        known = (*door.RESOURCES, *(resource for family in self.families_on for resource in family.resources))
        return [each for each in known if self.enables(each) and any(user.uses(each.name) for user in users)]

    @property
    def scopes(self) -> list[str]:
        """The scopes of the families that are on."""
        return [*(scope for family in self.families_on for scope in self.scopes_of(family)), *self.opaque_scopes]

    @property
    def error_kinds(self) -> dict[str, str]:
        own = (code for family in self.families_on for code in family.codes)
        return {code.name: code.kind for code in (*own, *COMMON_CODES)}

    def agent_scopes(self, name: str) -> list[str]:
        granted = {scope for grant in self.grants if grant.agent == name for scope in grant.scopes}
        return [scope for scope in self.scopes if scope in granted]

    def document(self, context: object = None) -> dict[str, Any]:
        """What `parse` makes the same config from."""
        return self.model_dump(mode="json", context=context)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.document(), sort_keys=True).encode()).hexdigest()
