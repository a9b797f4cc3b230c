"""What Lambda calls. The bundle holds the commands and no other part of the config."""

import ctypes
import json
import sys
from pathlib import Path

from wicketgate.settings import DEPLOYMENT_FILE
from wicketgate_vault.runner.app import build_handler
from wicketgate_vault.runner.commands import Command
from wicketgate_vault.runner.programs import PROGRAMS

_PR_SET_DUMPABLE = 4

# Commands run as the same user. This closes our memory and /proc/PID/environ to them, if the sandbox permits the call.
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, *[ctypes.c_ulong(0)] * 4)

_bundle = Path(__file__).parents[2]
_declared = json.loads((_bundle / DEPLOYMENT_FILE).read_bytes())["config"]["commands"]

handler = build_handler(
    {name: Command.model_validate(command) for name, command in _declared.items()}, _bundle / Path(PROGRAMS).name
)
