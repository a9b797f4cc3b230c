"""Holds a config's rules against its tools, so that none silently does less than it seems to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wicketgate.config import Config
from wicketgate.config.agents import AGENT
from wicketgate.config.base import name_matches
from wicketgate.config.grants import Grant
from wicketgate.config.rules import Rule
from wicketgate.errors import OperatorError, suggest

Entry = Mapping[str, Any]

_JSON_TYPES = {bool: ("boolean",), int: ("integer", "number"), float: ("number",), str: ("string",)}


def check_rules(config: Config, catalogue: Sequence[Entry]) -> list[str]:
    """Raises for a rule that cannot work. Returns a warning for each grant that reaches a tool outside its rule."""
    problems, warnings = [], []
    for number, rule in enumerate(config.rules):
        tools = [entry for entry in catalogue if rule.covers_tool(entry["names"])]
        reaching = {
            at: grant
            for at, grant in enumerate(config.grants)
            if any(set(grant.scopes).intersection(entry["scopes"]) for entry in tools)
        }
        found = [*_unmatched(rule, catalogue), *_unusable_conditions(rule, tools), *_unbarrable(rule, config, reaching)]
        problems += [f"\n  rules[{number}]: {problem}" for problem in found]
        warnings += [
            f"grants[{at}] reaches the tools of rules[{number}] with callers whom that rule does not select."
            for at, grant in reaching.items()
            if not _selects_all_of(rule, grant)
        ]
    if problems:
        raise OperatorError(f"The config has problems:{''.join(problems)}")
    return warnings


def _unmatched(rule: Rule, catalogue: Sequence[Entry]) -> Iterator[str]:
    names = [entry["listing"]["name"] for entry in catalogue]
    for pattern in rule.tools:
        if not any(name_matches(pattern, name) for name in names):
            yield f"{pattern} matches no tool of a family that is on{suggest(pattern, names)}"


def _unusable_conditions(rule: Rule, tools: Sequence[Entry]) -> Iterator[str]:
    for name, values in rule.unless.items():
        for entry in tools:
            tool, schema = entry["listing"]["name"], entry["arguments"]
            places = list(schemas_at(schema, name.split("."))) if name != "idempotencyKey" else []
            if not places:
                yield f"unless.{name} is no argument of {tool}{suggest(name, schema.get('properties', ()))}"
            elif wrong := [value for value in values if not any(_can_hold(place, value) for place in places)]:
                yield f"unless.{name} lists {wrong[0]!r}, which that argument of {tool} can never be"


def schemas_at(schema: Any, path: list[str]) -> Iterator[Mapping[str, Any]]:
    schema = schema if isinstance(schema, Mapping) else {}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        for option in options:
            yield from schemas_at(option, path)
    elif schema.get("type") == "array":
        yield from schemas_at(schema.get("items"), path)
    elif not path:
        yield schema
    elif path[0] in schema.get("properties", ()):
        yield from schemas_at(schema["properties"][path[0]], path[1:])
    elif schema.get("type", "object") == "object" and schema.get("additionalProperties") is not False:
        yield from schemas_at(schema.get("additionalProperties"), path[1:])


def _can_hold(schema: Mapping[str, Any], value: Any) -> bool:
    stated = schema.get("type", _JSON_TYPES[type(value)])
    is_of_the_type = set([stated] if isinstance(stated, str) else stated).intersection(_JSON_TYPES[type(value)])
    return bool(is_of_the_type) and value in schema.get("enum", [value])


def _unbarrable(rule: Rule, config: Config, reaching: Mapping[int, Grant]) -> Iterator[str]:
    """One person has unrelated identities at two issuers, and at some issuers a different `sub` in each token."""
    if rule.requester_may_approve or rule.agent:
        return
    own = config.issuers.get(config.console.issuer)
    if own and "subject_claim" not in own.model_fields_set:
        yield (
            f"to bar a requester, set issuers.{config.console.issuer}.subject_claim to a claim that is the same in a "
            "person's access tokens and ID tokens; at Okta and Entra ID, sub is not"
        )
    for at, grant in reaching.items():
        if grant.issuer not in (AGENT, config.console.issuer) and rule.issuer in (None, grant.issuer):
            yield (
                f"the console cannot recognise a requester from grants[{at}], who signs in at {grant.issuer} and "
                f"not at {config.console.issuer}; use one issuer for both, or an approver_group without such callers"
            )


def _selects_all_of(rule: Rule, grant: Grant) -> bool:
    selectors = ("agent", "issuer", "subject", "group", "client")
    return all(getattr(rule, name) in (None, getattr(grant, name)) for name in selectors)
