"""How a family, or a part of the door, says what it needs. The stack, the local stack and the docs follow from it.

`enabled_by` is the dotted path of the setting in wicketgate.toml that turns an entry on. Without one it is always on.
"""

import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from wicketgate.codes import Code

if TYPE_CHECKING:
    from wicketgate.config import Config
    from wicketgate.config.base import Section
    from wicketgate.config.grants import GrantPart
    from wicketgate.tools import Tool


@dataclass(frozen=True)
class Resource:
    """Something that the stack creates. A function finds it in `Settings.resources[name]`."""

    name: str
    purpose: str
    enabled_by: str | None = None
    adopted_with: tuple[str, ...] = ()
    """Resources that are useless apart from this one, such as the key to a table."""


@dataclass(frozen=True)
class Bucket(Resource):
    write_once: bool = False
    """Versioned, and no object can be overwritten."""
    lock_days_from: str | None = None
    """The dotted path of the setting that turns Object Lock on."""


@dataclass(frozen=True)
class Table(Resource):
    """Keyed by the strings `pk` and `sk`."""

    expiry_attribute: str | None = None
    divided: bool = False
    """Functions share it, and each reaches only the items whose `pk` starts with its own prefix."""


@dataclass(frozen=True)
class Key(Resource):
    """In KMS."""

    spec: Literal["SYMMETRIC_DEFAULT", "ECC_NIST_P256", "RSA_3072", "HMAC_256"] = "SYMMETRIC_DEFAULT"

    @property
    def usage(self) -> str:
        return {"ECC_NIST_P256": "SIGN_VERIFY", "HMAC_256": "GENERATE_VERIFY_MAC"}.get(self.spec, "ENCRYPT_DECRYPT")


@dataclass(frozen=True)
class Secret(Resource):
    """Created empty. An operator command stores its value."""


@dataclass(frozen=True)
class Topic(Resource):
    """In SNS."""

    emails_from: str | None = None
    """The dotted path of a setting that lists the addresses to subscribe."""


@dataclass(frozen=True)
class Access:
    """IAM actions on one resource, or on another function."""

    resource: str
    actions: tuple[str, ...]
    prefix: str = ""
    """Narrows a bucket's object actions. In a divided table, it takes the place of the function's `key_prefix`."""
    unprefixed_keys: bool = False
    """In a divided table, reaches the keys without a `#` instead. Those were stored before it was divided."""
    every_key: bool = False
    """In a divided table, reaches all of it."""


@dataclass(frozen=True)
class Schedule:
    """Invokes its function with `{"job": job}`. `minutes` is a number or the dotted path of a setting."""

    job: str
    minutes: int | str


@dataclass(frozen=True)
class OutsideSecrets:
    """Secrets in Secrets Manager that the stack did not make, and the KMS keys that encrypt them."""

    arns: tuple[str, ...]
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sandbox:
    """For a function that runs other people's programs.

    Its role may not even write a log, and each tenant ID gets execution environments of its own.
    """

    section: str
    """The one section of the config that its bundle holds."""
    programs_from: str
    """The dotted path of a setting that names a folder, which is deployed as `programs`."""
    layers_from: str
    """The dotted path of a setting that lists Lambda layers."""


@dataclass(frozen=True)
class Function:
    """`package.app.build(settings, clients)` makes the handler, and `package.entry.handler` is what Lambda calls.

    A worker has no tools, and only serves a schedule or a family. A site is an ASGI app under `/NAME/`.
    """

    name: str
    package: str
    purpose: str
    kind: Literal["front", "family", "worker", "site"] = "family"
    enabled_by: str | None = None
    access: tuple[Access, ...] = ()
    outside_secrets: "Callable[[Config], Iterable[OutsideSecrets]] | None" = None
    other_services: tuple[str, ...] = ()
    """AWS services that it calls, besides those that `access` names."""
    schedules: tuple[Schedule, ...] = ()
    also_invoked_by: str | None = None
    """The dotted path of a setting that lists IAM principals, besides the functions and schedules that use it."""
    joins_vpc: bool = False
    """It reaches addresses of the operator's choosing, so `[deployment.vpc]` covers it unless that says otherwise."""
    sandbox: Sandbox | None = None
    memory_mb: int = 1024
    timeout_seconds: int = 25

    @property
    def handler(self) -> str:
        return f"{self.package}.entry.handler"

    @property
    def key_prefix(self) -> str:
        """What its keys in a divided table start with."""
        return f"{self.name}#"

    @property
    def speaks_http(self) -> bool:
        return self.kind in ("front", "site")

    @property
    def services(self) -> set[str]:
        return {*self.other_services, *(action.partition(":")[0] for each in self.access for action in each.actions)}

    def uses(self, resource: str) -> bool:
        return any(access.resource == resource for access in self.access)


@dataclass(frozen=True)
class Alarm:
    """On a metric that the family passes to `measure`. It fires when there is one, or after hours without."""

    name: str
    metric: str
    meaning: str
    silent_hours: int | None = None


@dataclass(frozen=True)
class Probe:
    """A call that changes nothing, with which `wicketgate doctor` tries the family."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    fault: Callable[[Mapping[str, Any]], tuple[str, str] | None] = lambda result: None
    """What is wrong according to the result, and its fix."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Manifest(Function):
    """A family: `package.manifest.MANIFEST`. Its tools are `package.tools.TOOLS`."""

    scopes: tuple[str, ...]
    sections: "type[Section] | None" = None
    """Each of its fields is a top-level section of wicketgate.toml. `config.part(sections)` reads them."""
    grant: "type[GrantPart] | None" = None
    """Each of its fields is a setting of a grant. `grant.part(...)` reads them."""
    resources: tuple[Resource, ...] = ()
    workers: tuple[Function, ...] = ()
    operator_access: tuple[Access, ...] = ()
    """What its operator commands need."""
    alarms: "Callable[[Config], Iterable[Alarm]]" = lambda config: ()
    probe: Probe | None = None
    scopes_from: Callable[[Mapping[str, Any]], Iterable[str]] = lambda document: ()
    """Further scopes that the config declares. It is given the document as written, which may be wrong in any way."""
    tools_from: "Callable[[Config], Sequence[Tool[Any]]] | None" = None
    """Further tools that the config declares."""
    bundled_file_from: str | None = None
    """The dotted path of a `LocalFile` setting. The file is deployed beside the family's package."""
    configured_tools: "Callable[[], Sequence[Tool[Any]]]" = tuple
    """Set by `Config.configured`."""
    codes: tuple[Code, ...] = ()
    """Its own error codes. One that is declared nowhere counts as a fault."""

    def tools(self) -> "list[Tool[Any]]":
        return [*importlib.import_module(f"{self.package}.tools").TOOLS, *self.configured_tools()]
