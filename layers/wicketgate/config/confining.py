"""Holds an added family's manifest to what is its own. This bounds its role, not what its code does at synth."""

import importlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from wicketgate import door, settings
from wicketgate.codes import COMMON_CODES
from wicketgate.config import Config
from wicketgate.config.grants import Grant
from wicketgate.errors import OperatorError
from wicketgate.manifest import Bucket, Function, Key, Manifest, Secret, Table
from wicketgate.telemetry import Metric
from wicketgate.tools import Tool

FAMILY_NAME = r"(?=.{2,24}$)[a-z][a-z0-9]*(_[a-z0-9]+)*"
_SHARED_ACCESS = (door.COUNT, door.CLAIM_KEYS)
"""With these a role reaches only its own keys."""
_ONLY_OURS = ("outside_secrets", "also_invoked_by", "sandbox", "workers", "tools_from", "bundled_file_from")
_SERVICES = {Table: "dynamodb", Bucket: "s3", Key: "kms", Secret: "secretsmanager"}
# The first word of each command, and of each construct, output and alarm that the stack names itself.
_DOOR_WORDS = (
    *(
        "agent",
        "alarm",
        "api",
        "approvals",
        "conf",
        "auditor",
        "call",
        "cdk",
        "client",
        "connect",
        "default",
        "demo",
        "dev",
        "doctor",
    ),
    *("domain", "explain", "faults", "gateway", "init", "missed", "monitoring", "operator", "outputs", "people"),
    *("pool", "public", "refusals", "resume", "shared", "suspend", "suspensions", "tools", "user", "wicketgate"),
)


def confine(added: Manifest, others: Sequence[Manifest]) -> None:
    checks = (_names(added, others), _tools(added), _settings(added, others), _resources(added, others), _access(added))
    _refuse(added, (problem for check in checks for problem in check))


def confine_alarms(added: Manifest, config: Config) -> None:
    """Apart from the rest, since alarms follow from the config."""
    others = [alarm for family in config.families_on if family is not added for alarm in family.alarms(config)]
    own, prefix = list(added.alarms(config)), added.name.title().replace("_", "")
    names = [f"{prefix}Errors", f"{prefix}Throttles", *(alarm.name for alarm in others)]
    misnamed = [alarm.name for alarm in own if not re.fullmatch(f"{prefix}[A-Za-z0-9]+", alarm.name)]
    problems = (
        *(f"the name of the alarm {name} must be letters and digits that start with {prefix}" for name in misnamed),
        *_taken("alarm", [alarm.name for alarm in own], names),
        *_taken("metric", {alarm.metric for alarm in own}, [*Metric, *(alarm.metric for alarm in others)]),
    )
    _refuse(added, problems)


def check_name(name: str, others: Sequence[Manifest]) -> Iterator[str]:
    """A family owns every tool, scope and resource that starts with its name, so no other may have one."""
    if not re.fullmatch(FAMILY_NAME, name):
        yield f"the name {name!r} must be 2 to 24 lower-case letters and digits, with single underscores between words"
        return
    if _squeezed(name) in map(_squeezed, (*_DOOR_WORDS, *_stack_names(others))):
        yield f"the name {name} is taken"
    if any(access.prefix.startswith(f"{name}#") for function in _functions(others) for access in function.access):
        yield f"the name {name} is taken, as the start of another function's keys in a shared table"
    for other in others:
        owns_our_prefix = name.startswith(f"{other.name}_")
        if owns_our_prefix or any(tool.name.startswith(f"{name}_") for tool in _tools_of(other)):
            yield f"the tool prefix {name}_ overlaps with the tools of {other.name}"
        if any(scope.startswith(f"{name}:") for scope in other.scopes):
            yield f"scopes that start with {name}: belong to {other.name}"


def _refuse(added: Manifest, problems: Iterable[str]) -> None:
    if listed := "".join(f"\n  {problem}" for problem in problems):
        raise OperatorError(f"The family {added.package} cannot be added:{listed}")


def _names(added: Manifest, others: Sequence[Manifest]) -> Iterator[str]:
    yield from check_name(added.name, others)
    for scope in added.scopes:
        if not re.fullmatch(rf"{re.escape(added.name)}(:[a-z0-9_]+)+", scope):
            yield f"the scope {scope} must look like {added.name}:read"
    codes = (*COMMON_CODES, *(code for other in others for code in other.codes))
    yield from _taken("error code", [code.name for code in added.codes], [code.name for code in codes])


def _tools(added: Manifest) -> Iterator[str]:
    tools = _tools_of(added)
    yield from _taken("tool", [tool.name for tool in tools], ())
    for tool in tools:
        if not tool.name.startswith(f"{added.name}_"):
            yield f"the name of the tool {tool.name} must start with {added.name}_"
        if not tool.scopes:
            yield f"the tool {tool.name} needs a scope"
        for scope in sorted(set(tool.scopes).difference(added.scopes)):
            yield f"the tool {tool.name} has the scope {scope}, which the manifest lacks"
    if added.probe and added.probe.tool not in (tool.name for tool in tools if tool.read_only):
        yield f"the probe {added.probe.tool} must be one of its own tools that only read"


def _settings(added: Manifest, others: Sequence[Manifest]) -> Iterator[str]:
    sections = [*dir(Config), *_keys(Config), *(key for other in others for key in _keys(other.sections))]
    yield from _taken("config section", _keys(added.sections), sections)
    of_grants = [*dir(Grant), *_keys(Grant), *(key for other in others for key in _keys(other.grant))]
    yield from _taken("grant setting", _keys(added.grant), of_grants)
    for path in filter(None, (added.enabled_by, *(resource.enabled_by for resource in added.resources))):
        if path.partition(".")[0] not in _keys(added.sections):
            yield f"enabled_by names {path}, which is not in a section of its own"


def _resources(added: Manifest, others: Sequence[Manifest]) -> Iterator[str]:
    given = (value for name, value in vars(settings).items() if name.isupper() and isinstance(value, str))
    taken = [_squeezed(name) for name in (*_stack_names(others), *given)]
    for resource in added.resources:
        if _squeezed(resource.name) in taken:
            yield f"the resource {resource.name} is taken"
        elif not re.fullmatch(rf"{re.escape(added.name)}(_[a-z0-9]+)+", resource.name):
            yield f"the name of the resource {resource.name} must look like {added.name}_items"
        if type(resource) not in _SERVICES:
            yield f"the resource {resource.name} must be a Table, Bucket, Key or Secret"
        taken.append(_squeezed(resource.name))


def _access(added: Manifest) -> Iterator[str]:
    if added.scopes_from is not Manifest.scopes_from or added.configured_tools is not tuple:
        yield "only Wicketgate's own families may take scopes or tools from the config"
    if added.kind != "family":
        yield f"its kind must be family, not {added.kind}"
    yield from (f"only Wicketgate's own families may use {name}" for name in _ONLY_OURS if getattr(added, name))
    services = {resource.name: _SERVICES.get(type(resource)) for resource in added.resources}
    asked = [("access", each) for each in added.access if each not in _SHARED_ACCESS]
    for field, access in (*asked, *(("operator_access", each) for each in added.operator_access)):
        if access.resource not in services:
            shared = "; of the door's it may have COUNT and CLAIM_KEYS as they are" if field == "access" else ""
            yield f"{field} names {access.resource}, which is not one of its own resources{shared}"
            continue
        for action in access.actions:
            if not re.fullmatch(f"{services[access.resource]}:[A-Za-z]+", action):
                yield f"{field} to {access.resource} must name single actions of its service, and not {action}"


def _taken(kind: str, names: Iterable[str], taken: Iterable[str]) -> Iterator[str]:
    seen = set(taken)
    for name in names:
        if name in seen:
            yield f"the {kind} {name} is taken"
        seen.add(name)


def _stack_names(families: Sequence[Manifest]) -> list[str]:
    """Functions and resources share one set of names."""
    resources = (*door.RESOURCES, *(resource for family in families for resource in family.resources))
    return [*(function.name for function in _functions(families)), *(resource.name for resource in resources)]


def _functions(families: Sequence[Manifest]) -> list[Function]:
    return [*door.FUNCTIONS, *families, *(worker for family in families for worker in family.workers)]


def _squeezed(name: str) -> str:
    """CloudFormation's IDs have no underscores."""
    return name.replace("_", "")


def _keys(model: type[BaseModel] | None) -> list[str]:
    fields = model.model_fields if model else {}
    return sorted({*fields, *(field.alias for field in fields.values() if field.alias)})


def _tools_of(family: Manifest) -> Sequence[Tool[Any]]:
    tools: Sequence[Tool[Any]] = importlib.import_module(f"{family.package}.tools").TOOLS
    return tools
