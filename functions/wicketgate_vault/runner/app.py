"""Assembles the runner. It checks each request against its own config, and never logs.

Request: `{"command", "args", "variables": {NAME: base64}, "deadline": epoch}`.
Reply: `{"exitCode", "stdout", "stderr", "stdoutCut", "stderrCut", "timedOut"}` with the streams in base64 and not yet
scrubbed, or `{"refused": message}` if nothing ran.
"""

import base64
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError, trace_without_values
from wicketgate_vault.runner import process
from wicketgate_vault.runner.commands import Command, Inputs
from wicketgate_vault.runner.programs import PROGRAMS

if TYPE_CHECKING:
    from wicketgate.clients import Clients
    from wicketgate.settings import Settings

PYTHON = "/var/lang/bin/python3"
"""Lambda's interpreter. Elsewhere it stands for the one that runs this code."""

_ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin:/opt/bin",
    # Where Lambda keeps the libraries of its interpreter and of layers.
    "LD_LIBRARY_PATH": "/var/lang/lib:/opt/lib",
    "LANG": "C.UTF-8",
}


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    command: str
    args: list[str]
    variables: dict[str, str]
    deadline: FiniteFloat


class _Refused(Exception):
    """Its message quotes nothing from the request."""


def build(settings: "Settings", clients: "Clients") -> Callable[..., dict[str, Any]]:
    from wicketgate_vault.config import VaultConfig

    config = settings.config.part(VaultConfig)
    return build_handler(config.commands, config.runner.folder or Path(PROGRAMS))


def build_handler(declared: Mapping[str, Command], programs: Path) -> Callable[..., dict[str, Any]]:
    commands = {name: _on_this_machine(command, programs) for name, command in declared.items()}

    def handle(event: object, context: object = None) -> dict[str, Any]:
        try:
            command, inputs, environment, deadline = _check(event, commands)
        except _Refused as refusal:
            return {"refused": str(refusal)}
        except ToolError as refusal:
            return {"refused": refusal.message}
        try:
            outcome = _run(command, inputs, environment, deadline)
        except Exception as error:
            raise RuntimeError(trace_without_values(error)) from None
        return {
            "exitCode": outcome.exit_code,
            "stdout": base64.b64encode(outcome.stdout.data).decode(),
            "stderr": base64.b64encode(outcome.stderr.data).decode(),
            "stdoutCut": outcome.stdout.cut,
            "stderrCut": outcome.stderr.cut,
            "timedOut": outcome.timed_out,
        }

    return handle


def _run(command: Command, inputs: Inputs, environment: Mapping[str, str], deadline: Deadline) -> process.Outcome:
    # Not the working folder, where a program may take a file for its settings because of the name.
    with process.scratch_folder() as folder:
        for name, text in inputs.files.items():
            Path(folder, name).write_bytes(text.encode())
        return process.run(command.argv(inputs, Path(folder)), environment, inputs.stdin.encode(), deadline)


def _check(event: object, commands: Mapping[str, Command]) -> tuple[Command, Inputs, dict[str, str], Deadline]:
    try:
        request = _Request.model_validate(event)
    except ValidationError:
        raise _Refused("The runner takes command, args, variables and deadline, and nothing else.") from None
    if (command := commands.get(request.command)) is None:
        raise _Refused("The runner has no command of that name. vault_status lists the commands.")
    inputs = command.inputs(request.args)
    if not request.variables.keys() <= set(command.variables):
        raise _Refused(f"This command's variables are [{', '.join(command.variables)}], and it takes no others.")
    secrets = {name: _decode(name, encoded) for name, encoded in request.variables.items()}
    deadline = Deadline(request.deadline).within(command.timeout_seconds)
    if not deadline.remaining:
        raise _Refused("No time was left to start the command. Try again.")
    return command, inputs, _ENVIRONMENT | command.environment | secrets, deadline


def _decode(name: str, encoded: str) -> str:
    try:
        value = base64.b64decode(encoded, validate=True)
    except ValueError:
        raise _Refused(f"The value of {name} is not base64.") from None
    if b"\0" in value:
        raise _Refused(f"The value of {name} holds a NUL byte, which no environment variable can carry.")
    return os.fsdecode(value)


def _on_this_machine(command: Command, programs: Path) -> Command:
    """Only the operator's text is rewritten, never an agent's."""

    def moved(text: str) -> str:
        return text.replace(PROGRAMS, str(programs))

    return command.model_copy(
        update={
            "executable": sys.executable if command.executable == PYTHON else moved(command.executable),
            "arguments": tuple(map(moved, command.arguments)),
            "environment": {name: moved(value) for name, value in command.environment.items()},
        }
    )
