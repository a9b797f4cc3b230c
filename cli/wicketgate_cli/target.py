"""The deployment that an operator command acts on: a local stack, or a CloudFormation stack."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError
from wicketgate_cli.option_groups import with_options

if TYPE_CHECKING:
    from wicketgate.clients import Clients
    from wicketgate.settings import Settings

DEFAULT_STACK = "Wicketgate"
_PANEL = "Which deployment"

DirOption = Annotated[
    Path | None, typer.Option("--dir", help="Act on the local stack that runs in this folder.", rich_help_panel=_PANEL)
]
StackOption = Annotated[str, typer.Option("--stack", help="The CloudFormation stack.", rich_help_panel=_PANEL)]
ProfileOption = Annotated[str | None, typer.Option("--profile", help="The AWS profile.", rich_help_panel=_PANEL)]
RegionOption = Annotated[str | None, typer.Option("--region", help="The AWS region.", rich_help_panel=_PANEL)]


@dataclass(frozen=True)
class Target:
    settings: "Settings"
    clients: "Clients"

    def resource(self, name: str, otherwise: str) -> str:
        """A deployed resource. `otherwise` says how to get it deployed."""
        if name not in self.settings.resources:
            raise OperatorError(otherwise)
        return self.settings.resources[name]

    @contextmanager
    def recorded(
        self, command: str, *targets: str, reason: str | None = None, even_unrecorded: bool = False
    ) -> Iterator[list[str]]:
        """Records a change under the operator's own AWS identity, and runs it only if its intent could be recorded.

        Targets that become known on the way can be added to the list that this yields.
        """
        from wicketgate.audit.records import Entry
        from wicketgate.audit.writer import AuditUnavailable, AuditWriter
        from wicketgate.ids import new_id

        writer, touched, started = AuditWriter(self.settings, self.clients), list(targets), self.clients.clock()
        actor = self.clients.aws("sts").get_caller_identity()["Arn"]
        entry: Entry = {"kind": "intent", "action": f"operator:{command}", "actor": actor, "targets": touched}
        entry["call"] = new_id("op", started)
        if reason:
            entry["reason"] = reason[:1000]
        try:
            writer.write(entry)
        except AuditUnavailable as error:
            if not even_unrecorded:
                raise OperatorError(f"Nothing was changed: the audit log cannot be written ({error.kind}).") from None
        outcome = "FAILED"
        try:
            yield touched
            outcome = "ok"
        finally:
            duration = round((self.clients.clock() - started) * 1000)
            try:
                writer.write(entry | {"kind": "outcome", "outcome": outcome, "durationMs": duration})
            except AuditUnavailable:
                typer.echo("The outcome was not recorded, because the audit log cannot be written.", err=True)


def open_target(
    *,
    folder: DirOption = None,
    stack: StackOption = DEFAULT_STACK,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> Target:
    if folder is not None:
        from wicketgate_cli.local.state import read_state

        state = read_state(folder)
        return Target(state.settings, state.clients())
    from wicketgate_cli.deployed import read_deployment

    return Target(*read_deployment(stack, profile, region))


on_target = with_options(open_target, "target")
"""Gives a command `--dir`, `--stack`, `--profile` and `--region`, and hands it their Target as `target`."""
