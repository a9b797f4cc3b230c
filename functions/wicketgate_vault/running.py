"""Has the runner run a declared command with its secrets, and scrubs the output."""

import base64
import hashlib
import json

from wicketgate.call import Call
from wicketgate.errors import ToolError, shorten
from wicketgate.invoking import NoAnswer
from wicketgate.scrubbing import Scrubber
from wicketgate_vault.arguments import Run
from wicketgate_vault.output import shown
from wicketgate_vault.results import Ran
from wicketgate_vault.service import HANDLE, Service, handle_id
from wicketgate_vault.store.secrets import Secret

_SECONDS_AFTER_THE_COMMAND = 2


def permit(service: Service, call: Call, arguments: Run) -> dict[str, Secret]:
    """The secret for each variable."""
    commands = service.config.commands
    if (command := commands.get(arguments.command)) is None:
        raise ToolError(
            "COMMAND_NOT_ALLOWED", f"Only declared commands can run: {', '.join(commands) or 'there are none'}."
        )
    call.targets.append(f"command:{arguments.command}")
    command.inputs(arguments.args)
    ids = {}
    for variable, text in arguments.env.items():
        if variable not in command.variables:
            choice = ", ".join(command.variables) or "none"
            raise ToolError(
                "INVALID_ARGUMENT", f"{shorten(variable)} is not one of this command's variables: {choice}."
            )
        # Text around a handle could turn it into, say, the password in a URL of the agent's choosing.
        if not (match := HANDLE.fullmatch(text)):
            raise ToolError("INVALID_ARGUMENT", f"env.{variable} must be one handle and nothing else.")
        ids[variable] = handle_id(match)
    secrets = service.resolve(call, "agent:exec:run", arguments.env.values())
    for secret in secrets.values():
        if arguments.command not in secret.metadata.policy.commands:
            raise ToolError(
                "POLICY_DENIED",
                f"{secret.id} may not be given to {arguments.command}. Only the operator can allow that.",
            )
    return {variable: secrets[one] for variable, one in ids.items()}


def run(service: Service, call: Call, arguments: Run, secrets: dict[str, Secret]) -> Ran:
    values = service.values(call, secrets.values()) if secrets else {}
    scrubber = Scrubber(values.items())
    event = {
        "command": arguments.command,
        "args": arguments.args,
        "variables": {variable: base64.b64encode(values[secret.id]).decode() for variable, secret in secrets.items()},
        "deadline": call.deadline.sparing(min(_SECONDS_AFTER_THE_COMMAND, call.deadline.remaining / 4)).epoch,
    }
    # Whatever a command leaves behind can be seen only by a run that has the same secrets, and so scrubs them.
    tenant = json.dumps(
        [call.caller.id, arguments.command, sorted({(one.id, one.edition) for one in secrets.values()})]
    )
    call.about_to_send()
    try:
        reply = service.functions.invoke(
            service.settings.resources["runner"],
            # Escapes could triple the size of free text, and Lambda limits a request.
            json.dumps(event, ensure_ascii=False).encode(),
            call.deadline.remaining,
            TenantId=hashlib.sha256(tenant.encode()).hexdigest(),
        )
    except NoAnswer as failure:
        if failure.may_have_run:
            raise ToolError(
                "OUTCOME_UNKNOWN", "The runner gave no answer. Check the command's effect before you repeat it."
            ) from None
        reply = {"refused": "The runner is busy or out of reach. Try again."}
    if "refused" in reply:
        call.was_not_sent()
        raise ToolError("COMMAND_NOT_RUN", scrubber.scrub_text(reply["refused"]))
    (stdout, stdout_cut), (stderr, stderr_cut) = (
        shown(scrubber, base64.b64decode(reply[stream]), cut=reply[f"{stream}Cut"]) for stream in ("stdout", "stderr")
    )
    result: Ran = {"exitCode": reply["exitCode"], "stdout": stdout, "stderr": stderr, "injectedEnvKeys": list(secrets)}
    if reply["timedOut"]:
        result["timedOut"] = True
    if stdout_cut or stderr_cut:
        result["truncated"] = "The end of the output is missing. Run the command so that it prints less or ends sooner."
    return result
