"""Checks a deployment from outside, as an MCP client or the Idira broker meets it."""

from collections.abc import Iterator

import httpx2

from wicketgate.errors import OperatorError
from wicketgate.families import operator_module, own_manifests
from wicketgate.settings import Settings
from wicketgate_cli.destination import meant_for
from wicketgate_cli.doctor import calls, sign_in
from wicketgate_cli.doctor.findings import Broken, Finding, Visitor
from wicketgate_cli.target import Target

__all__ = ["Finding", "examine"]


def examine(url: str, token: str | None, target: Target | None = None) -> Iterator[Finding]:
    """A family's `operator/doctor.py` may have an `examine(target)` of its own."""
    yield from _as_a_client(url, token, target.settings if target else None)
    for family in target.settings.config.families_on if target else ():
        if own := operator_module(family.package, "doctor"):
            yield from own.examine(target)


def _as_a_client(url: str, token: str | None, settings: Settings | None) -> Iterator[Finding]:
    with httpx2.Client(timeout=35) as http:
        try:
            visitor = Visitor(http, url)
            yield sign_in.check_health(visitor)
        except Broken as broken:
            yield broken.finding("Endpoint")
            return
        yield from sign_in.examine(visitor)
        if token:
            try:
                token = meant_for(url, settings, token)
            except OperatorError as refusal:
                yield Finding("FAIL", "Token", str(refusal), "Correct the URL, or use a token that is for it.")
                return
            yield from calls.examine(visitor, token, settings.config.manifests if settings else own_manifests())
        else:
            yield Finding(
                "skip", "Protocol and tools", "These need a token.", "Set WICKETGATE_TOKEN and run this again."
            )
