"""Writes the files that follow from the code: `uv run python -m scripts.generate_reference`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wicketgate.codes import COMMON_CODES
from wicketgate.config.composing import whole_model
from wicketgate.families import own_manifests
from wicketgate_infra.catalogue import build_catalogue

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by scripts/generate_reference.py. Edit the code, not this page. -->"
Schema = dict[str, Any]

_BOUNDS = (("minimum", "maximum", ""), ("minLength", "maxLength", " characters"), ("minItems", "maxItems", " items"))


def _options(schema: Schema) -> list[Schema]:
    return [option for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]


def _kind(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, _options(schema)))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    kind = "time" if schema.get("format") == "date-time" else schema.get("type", "table" if "$ref" in schema else "any")
    if kind == "array":
        kind = f"list of {_kind(schema.get('items', {}))}"
    if kind == "object" and "properties" in schema:
        kind = "{" + ", ".join(f"`{name}`" for name in schema["properties"]) + "}"
    for low, high, unit in _BOUNDS:
        if high in schema and (schema.get(low), schema[high]) != (1, 1024):
            kind += f" ({schema.get(low, 0):,} to {schema[high]:,}{unit})"
    return kind


def _table(heading: str, schema: Schema, skip: set[str]) -> Iterator[str]:
    yield from (f"| {heading} | Type | Default | Meaning |", "| --- | --- | --- | --- |")
    for name, field in schema["properties"].items():
        if name not in skip:
            default = "" if field.get("default") in (None, [], "", {}) else f"`{json.dumps(field['default'])}`"
            cells = (f"`{name}`", _kind(field), "Required" if name in schema.get("required", ()) else default)
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in (*cells, field.get("description", ""))) + " |"


def _subsection(name: str, field: Schema, path: str) -> tuple[str, str, str] | None:
    """The heading, the path and the definition's name, if this field is a table of settings."""
    for option in _options(field):
        inner = option.get("additionalProperties") or next(iter(option.get("patternProperties", {}).values()), {})
        for schema, suffix, brackets in (
            (option, "", "[{}]"),
            (option.get("items", {}), "", "[[{}]]"),
            (inner, ".NAME", "[{}]"),
        ):
            if isinstance(schema, dict) and "$ref" in schema:
                full = f"{path}.{name}{suffix}".removeprefix(".")
                return brackets.format(full), full, schema["$ref"].rpartition("/")[2]
    return None


def _sections(schema: Schema, definitions: dict[str, Schema], path: str = "") -> Iterator[str]:
    for name, field in schema["properties"].items():
        if found := _subsection(name, field, path):
            heading, inner_path, section = found[0], found[1], definitions[found[2]]
            nested = {key for key, value in section["properties"].items() if _subsection(key, value, inner_path)}
            yield from ("", f"## `{heading}`", "", " ".join(section["description"].split()), "")
            yield from _table("Setting", section, nested)
            yield from _sections(section, definitions, inner_path)


def _configuration(schema: Schema) -> Iterator[str]:
    yield from (NOTICE, "", "# Configuration", "")
    yield "`wicketgate.toml` holds no secrets, and no tool can change it. Synth lists every problem by its line."
    yield "A change takes effect with the next deploy. Editors can use `schema/wicketgate.schema.json`."
    yield from _sections(schema, schema["$defs"])


def _tools() -> Iterator[str]:
    yield from (NOTICE, "", "# Tools", "", "`schema/catalogue.json` has the whole input and output schemas.")
    for family in own_manifests():
        yield from ("", f"## {family.name}", "", f"{family.purpose}.")
        if family.tools_from:
            yield from ("", "Its tools follow from the config.")
        for entry in build_catalogue([family]):
            tool, hints = entry["listing"], entry["listing"]["annotations"]
            effect = "Reads" if hints["readOnlyHint"] else "May destroy" if hints["destructiveHint"] else "Changes"
            scopes = " or ".join(f"`{scope}`" for scope in entry["scopes"])
            yield from ("", f"### `{tool['name']}`", "", f"{effect}. Needs {scopes}.", "", tool["description"], "")
            if entry["arguments"].get("properties"):
                yield from (*_table("Argument", entry["arguments"], set()), "")
            yield "Result: " + ", ".join(f"`{name}`" for name in tool["outputSchema"]["properties"]) + "."


def _errors() -> Iterator[str]:
    yield from (NOTICE, "", "# Errors", "")
    yield "A tool's error is text of the form `CODE: message`. The code is stable, and the message gives the details."
    yield "Codes of the kinds `refusal` and `fault` count towards the [alarms](monitoring.md) of those names."
    for heading, codes in (("Any tool", COMMON_CODES), *((family.name, family.codes) for family in own_manifests())):
        if codes:
            yield from ("", f"## {heading}", "", "| Code | Kind | Meaning |", "| --- | --- | --- |")
            yield from (f"| `{code.name}` | {code.kind} | {code.meaning} |" for code in codes)


def generated() -> dict[Path, str]:
    schema = whole_model(own_manifests()).model_json_schema()
    texts = {
        "docs/configuration.md": "\n".join(_configuration(schema)),
        "docs/errors.md": "\n".join(_errors()),
        "docs/tools.md": "\n".join(_tools()),
        "schema/wicketgate.schema.json": json.dumps(schema, indent=1),
        "schema/catalogue.json": json.dumps(build_catalogue(own_manifests()), indent=1),
    }
    return {ROOT / name: f"{text}\n" for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8", newline="\n")
