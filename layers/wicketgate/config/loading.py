"""Reads wicketgate.toml, and words its problems for the operator."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from wicketgate.config import Config
from wicketgate.config.composing import listed_entries, listed_families, whole_model
from wicketgate.config.lines import line_of
from wicketgate.errors import OperatorError, describe_problem, suggest
from wicketgate.families import own_manifests
from wicketgate.manifest import Manifest

PROJECT_FILE = Path("wicketgate.toml")


def load_config(path: Path) -> Config:
    return parse_config(_read(path), path)


def project_families(among: Collection[str] | None = None) -> list[Manifest]:
    """Those that ./wicketgate.toml adds, whatever else in it is wrong."""
    if not PROJECT_FILE.is_file():
        return []
    listed = listed_entries(_as_toml(_read(PROJECT_FILE), PROJECT_FILE))
    return listed_families({"families": [each for each in listed if among is None or each in among]}, PROJECT_FILE)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise OperatorError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise OperatorError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def parse_config(text: str, file: Path | None = None, added: Sequence[Manifest] = ()) -> Config:
    source = file or PROJECT_FILE
    document = _as_toml(text, source)
    try:
        return Config.parse(document, file, added)
    except ValidationError as error:
        model = whole_model((*own_manifests(), *listed_families(document, file)))
        problems = "".join(f"\n  {_located(text, problem, model)}" for problem in _distinct(error.errors()))
        raise OperatorError(f"{source} has problems:{problems}") from None


def _as_toml(text: str, source: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise OperatorError(f"{source} is not valid TOML: {error}.{_likely_cause(text, str(error))}") from None


def _likely_cause(text: str, complaint: str) -> str:
    """For what word processors, web pages and Windows put into a file."""
    found = re.search(r"line (\d+), column (\d+)", complaint)
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    if odd := next((one for one in line if not one.isascii() and not one.isalnum()), None):
        return (
            f" That line holds a {unicodedata.name(odd, 'special character')}; retype it with plain spaces and quotes."
        )
    if "\0" in text:
        return " The file looks like UTF-16. Save it as UTF-8."
    return " Put a value with backslashes in 'single quotes'." if "\\" in line else ""


def _distinct(problems: list[ErrorDetails]) -> list[ErrorDetails]:
    """pydantic also calls a list too short when its only item was refused."""
    parents = {problem["loc"][:-1] for problem in problems}
    return [problem for problem in problems if problem["type"] != "too_short" or problem["loc"] not in parents]


def _located(text: str, problem: ErrorDetails, model: type[Config]) -> str:
    line = line_of(text, problem["loc"])
    described = describe_problem(problem)
    if problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        names = {name for section in (schema, *schema["$defs"].values()) for name in section.get("properties", ())}
        key = str(problem["loc"][-1])
        described += " here; is it under the right heading?" if key in names else suggest(key, sorted(names))
    elif problem["type"] == "tuple_type":
        described = described.replace("a valid tuple", "a list in [brackets], or for a heading in [[double brackets]]")
    return f"line {line}: {described}" if line else described
