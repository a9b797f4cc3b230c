"""`dev`, `dev-token`, `dev-template` and `demo`: Wicketgate without AWS."""

import shlex
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Annotated, Any

import typer

from wicketgate.errors import OperatorError, suggest
from wicketgate.families import operator_module, own_packages
from wicketgate_cli.option_groups import Command, with_options

DEFAULT_FOLDER = Path(".wicketgate")
_DEFAULT_PORT = 8788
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
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65_535, help=f"0 picks a free port. Default: {_DEFAULT_PORT}, or the kept one."),
    ] = None,
    folder: Folder = DEFAULT_FOLDER,
    config: Annotated[Path | None, typer.Option(help="A wicketgate.toml. Default: everyone may do everything.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep data, keys and ports in --dir across restarts.")] = False,
    **options: Any,
) -> None:
    """Run the real handlers on loopback, with stand-ins for AWS and every upstream."""
    from wicketgate.config.loading import load_config
    from wicketgate_cli.local import sam, state
    from wicketgate_cli.local.keeping import alone_in, kept_stack
    from wicketgate_cli.local.kept import KEPT_FILE, Kept
    from wicketgate_cli.local.stack import LocalStack

    chosen = load_config(config) if config else None
    folder.mkdir(parents=True, exist_ok=True)
    # Not an Event: setting one from a signal handler can deadlock with the wait that it interrupts.
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.put(number))

    def make_stack(kept: Kept | None) -> LocalStack:
        usual_port = kept.ports.get("front", _DEFAULT_PORT) if kept else _DEFAULT_PORT
        return LocalStack(chosen, port=usual_port if port is None else port, kept=kept, options=options)

    with alone_in(folder), ExitStack() as running:
        state.clear_state(folder)
        stack = running.enter_context(kept_stack(folder, make_stack) if keep else make_stack(None))
        running.callback(state.clear_state, folder)
        details = state.State(stack.settings, stack.signer, stack.aws_url)
        running.enter_context(sam.open_to_sam(folder, details))
        state.write_state(folder, details)
        typer.echo(f"Wicketgate is at {stack.url}\n")
        typer.echo(f"  Connect:        claude --mcp-config {shlex.quote(str(folder / state.CLIENT_FILE))}")
        typer.echo(f"  Another token:  wicketgate dev-token --dir {shlex.quote(str(folder))} --subject NAME\n")
        place = folder / KEPT_FILE if keep else "memory"
        typer.echo(f"Data is kept in {place}. Anyone on this machine can reach the running stack. Stop with Ctrl-C.")
        if not keep and (folder / KEPT_FILE).exists():
            typer.echo(f"{folder / KEPT_FILE} is neither used nor changed. Add --keep to use it.", err=True)
        for warning in stack.warnings:
            typer.echo(f"Warning: {warning}", err=True)
        if stack.moved & {"front", "issuer"}:
            typer.echo("The stack or its issuer is on another port than before, so earlier tokens are void.", err=True)
        # Far more often than a deployment does, so that a seal can be seen without waiting.
        while not _is_stopped_within(_SEAL_SECONDS, signals):
            try:
                stack.run_job("sealer", "seal")
            except Exception as error:
                typer.echo(f"The sealer failed: {error}", err=True)


def _is_stopped_within(seconds: float, signals: SimpleQueue[int]) -> bool:
    try:
        return bool(signals.get(timeout=seconds))
    except Empty:
        return False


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
    config = state.settings.config
    known = [each for family in config.manifests for each in config.scopes_of(family)]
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
