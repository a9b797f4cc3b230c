"""Gathers the commands, and prints the errors that an operator can act on."""

import gc
import sys
from typing import Annotated

import typer

from wicketgate import __version__
from wicketgate.errors import OperatorError, ToolError
from wicketgate.families import operator_module, own_packages
from wicketgate_cli.commands import (
    agent,
    approvals,
    audit,
    client,
    connect,
    dev,
    diagnose,
    init,
    suspend,
    user,
)

# Typer's tracebacks can show local variables, and ours may hold secrets.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(init.app)
app.add_typer(dev.app)
app.add_typer(connect.app)
app.add_typer(client.app)
app.add_typer(diagnose.app)
app.add_typer(suspend.app)
app.command()(diagnose.explain_for(own_packages()))
app.add_typer(approvals.app, name="approvals")
app.add_typer(audit.app, name="audit")
app.add_typer(user.app, name="user")
app.add_typer(agent.app, name="agent")


def _add_commands(name: str, package: str) -> None:
    if commands := operator_module(package, "commands"):
        app.add_typer(commands.app, name=name)


for name, package in own_packages().items():
    _add_commands(name, package)


def _add_the_projects_commands() -> None:
    """Only for help, or for a command or an option of `explain` that is not ours, since it runs the project's code."""
    word, *rest = sys.argv[1:] or ["--help"]
    commands = typer.main.get_group(app).commands
    if word == "explain":
        known = {name for parameter in commands[word].params for name in parameter.opts}
        is_ours = known.issuperset(each.partition("=")[0] for each in rest if each.startswith("--"))
    else:
        is_ours = word == "--version" or word in commands
    if is_ours:
        return
    from wicketgate.config.loading import project_families

    try:
        added = {family.name: family.package for family in project_families()}
        for name, package in added.items():
            _add_commands(name, package)
        # The later command of a name takes the place of the earlier.
        app.command()(diagnose.explain_for(own_packages() | added))
    except OperatorError as error:
        if "--help" not in (word, *rest):
            raise
        typer.echo(error, err=True)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def wicketgate(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """One MCP URL through which AI agents reach sensitive systems with least privilege."""


def main() -> None:
    # Most of a command's time goes to imports, which make many objects and little garbage.
    gc.set_threshold(50_000)
    try:
        _add_the_projects_commands()
        app()
    except (OperatorError, ToolError) as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if type(error).__module__.startswith("botocore"):
            sys.exit(f"AWS: {error}")
        raise
