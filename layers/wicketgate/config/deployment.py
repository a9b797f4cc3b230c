"""How the stack is laid out in AWS. The local stack ignores all of it."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, ValidationInfo, field_validator

from wicketgate import door
from wicketgate.config.base import Section
from wicketgate.manifest import Bucket, Function, Key, Resource, Table

_ARN = r"arn:aws[a-z-]*:{service}:[a-z0-9-]+:[0-9]{{12}}:"
_ADOPTED_AS: dict[type[Resource], tuple[str, str]] = {
    Table: (r"[A-Za-z0-9_.-]{3,255}", "a table's name, not its ARN"),
    Bucket: (r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "a bucket's name, not its ARN or URL"),
    Key: (_ARN.format(service="kms") + r"key/[a-z0-9-]+", "a key's ARN, not its ID or an alias"),
}


def _one_of(name: str, names: Iterable[str]) -> str:
    if name not in (known := list(names)):
        raise ValueError(f"{name} is not one of {', '.join(known)}")
    return name


def _functions(info: ValidationInfo) -> list[Function]:
    manifests = info.context["manifests"] if info.context else ()
    return [*door.FUNCTIONS, *(function for manifest in manifests for function in (manifest, *manifest.workers))]


def _function(name: str, info: ValidationInfo) -> str:
    return _one_of(name, (function.name for function in _functions(info))) if info.context else name


def _not_sandboxed(name: str, info: ValidationInfo) -> str:
    if any(function.sandbox and function.name == name for function in _functions(info)):
        raise ValueError(f"the {name} is isolated by tenant and its role may do nothing, which rules this out")
    return name


def _host_name(name: str) -> str:
    if len(name) > 200 or not re.fullmatch(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]+", name):
        raise ValueError("must be a host name such as mcp.example.com, with no scheme, port, path or wildcard")
    return name


FunctionName = Annotated[str, AfterValidator(_function)]
OrdinaryFunction = Annotated[FunctionName, AfterValidator(_not_sandboxed)]


class Domain(Section):
    """A host name of your own. It changes the MCP URL, and so the audience of tokens. The default endpoint goes off."""

    name: Annotated[str, StringConstraints(to_lower=True), AfterValidator(_host_name)] = Field(
        description="The host name, such as `mcp.example.com`."
    )
    certificate_arn: str = Field(
        pattern=f"^{_ARN.format(service='acm')}certificate/[a-z0-9-]+$",
        description="An issued ACM certificate for that name, in the stack's region.",
    )
    hosted_zone_id: str | None = Field(
        None,
        pattern=r"^Z[A-Z0-9]{1,31}$",
        description="The Route 53 zone that gets the record. Without one, point a CNAME at the output `DomainTarget`.",
    )


class Vpc(Section):
    """Puts functions into your VPC, which `network.private_networks` needs."""

    subnets: tuple[Annotated[str, Field(pattern=r"^subnet-[0-9a-f]{8,17}$")], ...] = Field(
        min_length=1, max_length=16, description="IDs of private subnets with a way out to AWS's APIs, such as NAT."
    )
    security_groups: tuple[Annotated[str, Field(pattern=r"^sg-[0-9a-f]{8,17}$")], ...] = Field(
        min_length=1, max_length=5, description="IDs of security groups. They need no inbound rule."
    )
    functions: tuple[OrdinaryFunction, ...] | None = Field(
        None,
        min_length=1,
        description="The functions that join. Default: the families that reach addresses of your choosing. "
        "Add `front` and `console` for a private issuer. Never a sandboxed one.",
    )

    def is_joined_by(self, function: Function) -> bool:
        return function.joins_vpc if self.functions is None else function.name in self.functions


class Deployment(Section):
    """How the stack is laid out in AWS."""

    stage: str | None = Field(
        None,
        pattern=r"^[a-z][a-z0-9-]{0,19}$",
        description="Names the stack `Wicketgate-STAGE`. Another stage is another stack, with data of its own.",
    )
    architecture: Literal["x86_64", "arm64"] = Field("x86_64", description="The functions' processor.")
    memory_mb: dict[FunctionName, Annotated[int, Field(ge=256, le=10_240)]] = Field(
        default_factory=dict,
        description="Memory by function, such as `{ front = 2048 }`. Most have 1,024 MB otherwise.",
    )
    snap_start: tuple[OrdinaryFunction, ...] = Field(
        (),
        description="Functions that start from a snapshot, each of which AWS bills by the hour. Never a sandboxed one.",
    )
    domain: Domain | None = Field(None, description="A host name of your own.")
    vpc: Vpc | None = Field(None, description="A VPC for the functions that reach private addresses.")
    adopt: dict[str, str] = Field(
        default_factory=dict,
        description="Existing tables and buckets by name, and keys by ARN, to use in place of the stack's own, "
        'such as `{ counters = "counters-restored" }`.',
    )

    @field_validator("adopt")
    @classmethod
    def _adopts_what_fits(cls, adopt: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if info.context is None:
            return adopt
        known = [*door.RESOURCES, *(each for manifest in info.context["manifests"] for each in manifest.resources)]
        forms = {each.name: _ADOPTED_AS[type(each)] for each in known if type(each) in _ADOPTED_AS}
        for name, value in adopt.items():
            pattern, wanted = forms[_one_of(name, forms)]
            if not re.fullmatch(pattern, value):
                raise ValueError(f"{name} takes {wanted}")
        if len(set(adopt.values())) < len(adopt):
            raise ValueError("two entries name the same resource")
        # A new stack would otherwise put a fresh key beside old data, and could neither open nor verify it.
        for group in ((each.name, *each.adopted_with) for each in known):
            if 0 < len(missing := [name for name in group if name not in adopt]) < len(group):
                raise ValueError(
                    f"{', '.join(group)} only work together, so also name {' and '.join(missing)}; "
                    "the outputs of the stack that wrote the data have the values"
                )
        return adopt
