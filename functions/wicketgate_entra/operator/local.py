"""Puts a stand-in for GitHub under the local stack, unless the real one is asked for."""

from pathlib import Path
from typing import Any

from wicketgate.errors import OperatorError
from wicketgate_cli.local.stack import LocalStack
from wicketgate_entra.operator.stand_in import StandInGitHub


def start(stack: LocalStack, document: dict[str, Any], data: str | Path | None = None) -> StandInGitHub | None:
    if data == "github":
        return None
    if data and not Path(data).is_dir():
        raise OperatorError(f"{data} is not a folder. Give a folder of Entra data, or `github`.")
    github = StandInGitHub(Path(data) if data else None)
    document.setdefault("entra", {}).update(github.settings(stack.serve(github.app, "entra")))
    return github
