"""`dev`, `dev-token`, `dev-template` and `demo`: Wicketgate without AWS."""

import shlex
import shutil
import signal
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from wicketgate.errors import OperatorError, suggest
from wicketgate.families import operator_module, own_packages
from wicketgate_cli.option_groups import Command, with_options

DEFAULT_FOLDER = Path(".wicketgate")
_SEAL_SECONDS = 10

app = typer.Typer()

Folder = Annotated[Path, typer.Option("--dir", help="Where the local stack keeps its connection details.")]


def _with_families_options(command: Command) -> Command:
    """A family's `dev_options` adds options, whose result the command gets under the family's name."""
    for name, package in own_packages().items():
        if read := getattr(operator_module(package, "commands"), "dev_options", None):
            command = with_options(read, name)(command)
    return command


@app.command()
@_with_families_options
def dev(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free port.")] = 8788,
    folder: Folder = DEFAULT_FOLDER,
    config: Annotated[Path | None, typer.Option(help="A wicketgate.toml. Default: everyone may do everything.")] = None,
    **options: Any,
) -> None:
    """Run the real handlers on loopback, with stand-ins for AWS and every upstream. Data is kept in memory."""
    from wicketgate.config.loading import load_config
    from wicketgate_cli.local import sam, state
    from wicketgate_cli.local.stack import LocalStack

    if state.is_running(folder):
        raise OperatorError(f"A local stack is already running in {folder}. Stop it, or choose another --dir.")
    chosen = load_config(config) if config else None
    folder.mkdir(parents=True, exist_ok=True)
    state.clear_state(folder)
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())

    with ExitStack() as running:
        stack = running.enter_context(LocalStack(chosen, port=port, options=options))
        running.callback(state.clear_state, folder)
        details = state.State(stack.settings, stack.signer, stack.aws_url)
        running.enter_context(sam.open_to_sam(folder, details))
        state.write_state(folder, details)
        typer.echo(f"Wicketgate is at {stack.url}\n")
        typer.echo(f"  Connect:        claude --mcp-config {shlex.quote(str(folder / state.CLIENT_FILE))}")
        typer.echo(f"  Another token:  wicketgate dev-token --dir {shlex.quote(str(folder))} --subject NAME\n")
        typer.echo("Data is kept in memory, and anyone on this machine can reach it. Stop with Ctrl-C.")
        # Far more often than a deployment does, so that a seal can be seen without waiting.
        while not stopped.wait(_SEAL_SECONDS):
            try:
                stack.run_job("sealer", "seal")
            except Exception as error:
                typer.echo(f"The sealer failed: {error}", err=True)


@app.command()
def dev_token(
    folder: Folder = DEFAULT_FOLDER,
    subject: Annotated[str, typer.Option(help="Who the token is for.")] = "dev",
    scope: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: every scope.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: every group in the grants.")] = None,
) -> None:
    """Print a token for the running local stack."""
    from wicketgate_cli.local.state import read_state

    state = read_state(folder)
    known = [each for family in state.settings.config.manifests for each in family.scopes]
    for name in set(scope or ()).difference(known):
        typer.echo(f"{name} is not a Wicketgate scope{suggest(name, known)}, so it allows nothing.", err=True)
    typer.echo(state.signer.token(subject, scope, group))


@app.command()
def dev_template(folder: Folder = DEFAULT_FOLDER) -> None:
    """Write the template with which `sam local invoke` runs a function against the running local stack."""
    from wicketgate_cli.local.state import SAM_FOLDER, read_state

    config = read_state(folder).settings.config
    if not shutil.which("node"):
        raise OperatorError("The template is made by the CDK, which needs Node 22 or later on PATH.")
    from wicketgate_cli.local.sam_template import write_template

    write_template(folder / SAM_FOLDER, config)
    typer.echo(f"cd {shlex.quote(str(folder / SAM_FOLDER))}")
    typer.echo("sam local invoke front -e events/front/tools-call.json --env-vars env.json --mount-symlinks")


@app.command()
def demo() -> None:
    """Start a local stack, walk through every family with a real MCP client, and exit."""
    from wicketgate_cli.demo import walk_through

    walk_through()
