"""Why a caller gets the tools that it gets, by the same rules that the front applies."""

from collections import defaultdict
from collections.abc import Iterator

from wicketgate.call import Caller, Rights
from wicketgate.config import Config
from wicketgate.config.agents import AGENT
from wicketgate.config.grants import Grant
from wicketgate.config.issuers import POOL
from wicketgate.errors import InsufficientScope, OperatorError, ToolError, shorten
from wicketgate_infra.catalogue import build_catalogue


def explain_rights(config: Config, caller: Caller, rights: Rights) -> Iterator[str]:
    yield f"Caller: {caller.id}" + (f", through the client {caller.client}" if caller.client else "")
    yield "\nGrants" + ("" if config.grants else ": the config has none")
    for number, grant in enumerate(config.grants):
        if grant in rights.grants:
            yield f"  grants[{number}] matches: {' '.join(grant.scopes)}{_resources(config, grant)}"
        else:
            yield f"  grants[{number}] does not: it is for {_whom(grant)}"

    by_verdict: dict[str, list[str]] = defaultdict(list)
    for family in config.manifests:
        for entry in build_catalogue([family]):
            verdict = (
                _verdict(rights, entry["scopes"])
                if config.enables(family)
                else f"Refused: {family.enabled_by} is not set, so the family is not deployed"
            )
            by_verdict[verdict].append(entry["listing"]["name"])
    for verdict, names in sorted(by_verdict.items()):
        yield f"\n{verdict}"
        yield from (f"  {name}" for name in names)
    for package in config.opaque_families:
        yield f"\nThe tools of {shorten(package)} are left out. Run this in a project whose wicketgate.toml lists it."


def _verdict(rights: Rights, scopes: list[str]) -> str:
    try:
        rights.require(*scopes)
    except InsufficientScope as missing:
        return f"Refused: {missing.scope} is granted, but the token lacks it; sign in again and ask for it"
    except ToolError:
        return f"Refused: no matching grant gives {' or '.join(scopes)}"
    return "Allowed"


def _whom(grant: Grant) -> str:
    conditions = grant.model_dump(include=Grant.model_fields.keys() - {"scopes"}, exclude_defaults=True)
    return " and ".join(name if value is True else f"{name} {value}" for name, value in conditions.items())


def _resources(config: Config, grant: Grant) -> str:
    parts = [text for family in config.manifests if family.grant for text in grant.part(family.grant).describe()]
    return f" ({'; '.join(parts)})" if parts else ""


def assumed_rights(
    config: Config, issuer: str | None, subject: str, client: str | None, groups: list[str]
) -> tuple[Caller, Rights]:
    """Of a token that holds every scope. `subject` may be ISSUER:SUBJECT, as the audit log shows it."""
    issuers = [*config.issuers, *([POOL] if config.cognito.enabled else [])]
    if issuer is None and subject.partition(":")[0] in (*issuers, AGENT):
        issuer, _, subject = subject.partition(":")
    if issuer is None and len(issuers) == 1:
        issuer = issuers[0]
    if issuer is None or issuer not in (*issuers, AGENT):
        raise OperatorError(f"Give --issuer with one of: {', '.join(issuers)}.")
    grants = tuple(grant for grant in config.grants if grant.matches(issuer, subject, client, groups))
    return Caller(issuer, subject, client), Rights(grants, frozenset(config.scopes))
