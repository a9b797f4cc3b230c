"""wicketgate.lock.json, format 1: each listed tool as its server defined it when the operator last looked."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError, model_validator

from wicketgate.config.base import LocalFile, Section
from wicketgate.errors import OperatorError
from wicketgate_servers.config import LOCK_FILE

Definition = dict[str, Any]

_IN_THE_BUNDLE = Path(__file__).parents[1] / LOCK_FILE


class PinnedServer(Section):
    url: str
    token_url: str | None = None
    protocol: str
    tools: dict[str, Definition]

    @model_validator(mode="after")
    def _has_each_tool_under_its_name(self) -> Self:
        if any(definition.get("name") != name for name, definition in self.tools.items()):
            raise ValueError("a tool is under another name")
        return self


class Lock(Section):
    version: Literal[1] = 1
    servers: dict[str, PinnedServer]


def read_lock(file: LocalFile) -> Lock | None:
    content = file.read(_IN_THE_BUNDLE, Path(LOCK_FILE))
    try:
        return None if content is None else Lock.model_validate_json(content.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise OperatorError(
            f"{LOCK_FILE} is damaged, or from a later version. Restore it, or delete it and pin the servers again."
        ) from None
