import base64
import time
from pathlib import Path

from wicketgate_vault.runner.app import build_handler
from wicketgate_vault.runner.commands import PROGRAMS, Command


def command(**settings):
    return Command.model_validate({"description": "A sample", "executable": "/bin/sh"} | settings)


def request(name="sample", args=(), seconds=15, **secrets):
    variables = {name: base64.b64encode(value).decode() for name, value in secrets.items()}
    return {"command": name, "args": list(args), "variables": variables, "deadline": time.time() + seconds}


def decoded(reply):
    return reply | {stream: base64.b64decode(reply[stream]) for stream in ("stdout", "stderr") if stream in reply}


def run(declared, event=None):
    return decoded(build_handler({"sample": declared}, Path(PROGRAMS))(event or request()))


def script(text, **settings):
    return command(arguments=["-c", text], **settings)
