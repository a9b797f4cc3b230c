"""Why a caller gets its tools, and who gets a tool, by the same grants and rules that the front applies."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wicketgate.call import Caller, Rights
from wicketgate.config import Config
from wicketgate.config.agents import AGENT
from wicketgate.config.grants import Grant
from wicketgate.config.issuers import POOL
from wicketgate.config.rules import Rule
from wicketgate.errors import InsufficientScope, OperatorError, ToolError, shorten, suggest
from wicketgate.manifest import Manifest
from wicketgate_cli.lookup import Lookup
from wicketgate_infra.catalogue import build_catalogue

Entry = Mapping[str, Any]
Selectors = dict[str, str]


@dataclass(frozen=True)
class Explained:
    """The caller that is asked about."""

    caller: Caller
    rights: Rights
    rules: Mapping[int, Rule]
    issued_at: float = float("inf")


def assumed(config: Config, issuer: str | None, subject: str, client: str | None, groups: list[str]) -> Explained:
    """With a token that holds every scope. `subject` may be ISSUER:SUBJECT, as the audit log shows it."""
    issuers = [*config.issuers, *([POOL] if config.cognito.enabled else [])]
    if issuer is None and subject.partition(":")[0] in (*issuers, AGENT):
        issuer, _, subject = subject.partition(":")
    if issuer is None and len(issuers) == 1:
        issuer = issuers[0]
    if issuer is None or issuer not in (*issuers, AGENT):
        raise OperatorError(f"Give --issuer with one of: {', '.join(issuers)}.")
    who = (issuer, subject, client, groups)
    grants = tuple(grant for grant in config.grants if grant.matches(*who))
    rules = {number: rule for number, rule in enumerate(config.rules) if rule.covers_caller(*who)}
    return Explained(Caller(issuer, subject, client), Rights(grants, frozenset(config.scopes)), rules)


def explain_caller(config: Config, who: Explained) -> Iterator[str]:
    yield f"Caller: {who.caller.id}" + (f", through the client {who.caller.client}" if who.caller.client else "")
    yield "\nGrants" + ("" if config.grants else ": the config has none")
    for number, grant in enumerate(config.grants):
        if grant in who.rights.grants:
            yield f"  grants[{number}] matches: {' '.join(grant.scopes)}{_resources(config.manifests, grant)}"
        else:
            yield f"  grants[{number}] does not: it is for {_whom(grant)}"

    by_verdict: dict[str, list[str]] = defaultdict(list)
    for family in map(config.configured, config.manifests):
        for entry in build_catalogue([family]):
            verdict = _verdict(who, entry) if config.enables(family) else f"Refused: {_not_deployed(family)}"
            by_verdict[verdict].append(entry["listing"]["name"])
    for verdict, names in sorted(by_verdict.items()):
        yield f"\n{verdict}"
        yield from (f"  {name}" for name in names)
    for package in config.opaque_families:
        yield f"\n{_left_out(package)}"


def explain_tool(config: Config, name: str) -> Iterator[str]:
    families = map(config.configured, config.manifests)
    known = {entry["listing"]["name"]: (each, entry) for each in families for entry in build_catalogue([each])}
    if name not in known:
        message = f"There is no tool {shorten(name)}{suggest(name, known)}."
        raise OperatorError(" ".join([message, *map(_left_out, config.opaque_families)]))
    family, entry = known[name]
    aliases = "".join(f", also called {alias}" for alias in entry["names"] if alias != name)
    yield f"Who can use {name}{aliases}, which needs {' or '.join(entry['scopes'])}"
    yield from _who_can(config, family, [entry], lambda grant: True)


def explain_resource(config: Config, family: Manifest, sought: Lookup) -> Iterator[str]:
    yield f"Who can use {shorten(sought.label, 300)}"
    yield from _who_can(config, family, build_catalogue([family]), sought.is_covered_by)
    if sought.note:
        yield f"\n{shorten(sought.note, 600)}"


def _who_can(
    config: Config, family: Manifest, tools: Sequence[Entry], covers: Callable[[Grant], bool]
) -> Iterator[str]:
    if not config.enables(family):
        yield f"\nNobody: {_not_deployed(family)}."
        return
    lines = []
    for number, grant in enumerate(config.grants):
        by_terms: dict[tuple[str, str], list[str]] = defaultdict(list)
        for entry in tools:
            if scopes := [scope for scope in entry["scopes"] if scope in grant.scopes]:
                by_terms[" or ".join(scopes), _verdict_for_all_of(config, grant, entry)].append(
                    entry["listing"]["name"]
                )
        if by_terms and covers(grant):
            lines.append(f"\ngrants[{number}]: {_whom(grant)}{_resources([family], grant)}")
            for (scope, verdict), names in by_terms.items():
                lines += [f"  By {scope}: {', '.join(names)}", *(f"    {line}" for line in verdict.splitlines())]
    yield from lines or ["\nNobody: no grant reaches it."]


def _verdict(who: Explained, entry: Entry) -> str:
    try:
        who.rights.require(*entry["scopes"])
    except InsufficientScope as missing:
        return f"Refused: {missing.scope} is granted, but the token lacks it; sign in again and ask for it"
    except ToolError:
        return f"Refused: no matching grant gives {' or '.join(entry['scopes'])}"
    return _under_rules(entry, [(number, rule, {}) for number, rule in who.rules.items()])


def _verdict_for_all_of(config: Config, grant: Grant, entry: Entry) -> str:
    rules = ((number, rule, _further_selectors(rule, grant)) for number, rule in enumerate(config.rules))
    return _under_rules(entry, [(number, rule, only) for number, rule, only in rules if only is not None])


def _further_selectors(rule: Rule, grant: Grant) -> Selectors | None:
    """What a caller of this grant must also have for the rule to cover them. None if none of them can."""
    if rule.agent:
        return {} if rule.agent == grant.agent else None
    if grant.agent and rule.group:
        return None
    given = {"issuer": grant.issuer, "subject": grant.agent or grant.subject, "client": grant.client}
    if any(value and getattr(rule, name) not in (None, value) for name, value in given.items()):
        return None
    selectors = rule.model_dump(include={*given, "group"}, exclude_none=True)
    return {name: value for name, value in selectors.items() if value != given.get(name, grant.group)}


def _under_rules(entry: Entry, rules: list[tuple[int, Rule, Selectors]]) -> str:
    covering = [(number, rule, only) for number, rule, only in rules if rule.covers_tool(entry["names"])]
    for number, rule, only in covering:
        if rule.action == "deny" and not rule.unless and not only:
            return f"Refused: rules[{number}] denies it"
    # Denials come first, because they win.
    effects = [_effect(*each) for each in sorted(covering, key=lambda each: each[1].action != "deny")]
    return "Allowed, but " + ",\nand ".join(effects) if effects else "Allowed"


def _effect(number: int, rule: Rule, only: Selectors) -> str:
    approvers = f"the group {rule.approver_group}" if rule.approver_group else "an approver"
    barred = "" if rule.requester_may_approve else " (not the requester)"
    text = f"rules[{number}] " + ("denies it" if rule.action == "deny" else f"asks {approvers}{barred}")
    text += f" for callers with {_conditions(only)}" if only else ""
    exempt = (f"{name} is {' or '.join(map(json.dumps, values))}" for name, values in rule.unless.items())
    return f"{text} unless {' and '.join(exempt)}" if rule.unless else text


def _whom(grant: Grant) -> str:
    return _conditions(grant.model_dump(include=Grant.model_fields.keys() - {"scopes"}, exclude_defaults=True))


def _conditions(selectors: Mapping[str, object]) -> str:
    return " and ".join(name if value is True else f"{name} {value}" for name, value in selectors.items())


def _resources(families: Iterable[Manifest], grant: Grant) -> str:
    parts = [text for family in families if family.grant for text in grant.part(family.grant).describe()]
    return f" ({'; '.join(parts)})" if parts else ""


def _not_deployed(family: Manifest) -> str:
    return f"{family.enabled_by} is not set, so the family is not deployed"


def _left_out(package: str) -> str:
    return f"The tools of {shorten(package)} are left out. Run this in a project whose wicketgate.toml lists it."
