"""Our copy of Idira's GraphQL schema, and how another one differs from it."""

import importlib.resources
import json
from collections.abc import Iterator
from pathlib import Path

import graphql

from wicketgate.errors import OperatorError, shorten

_APPSYNC_SCALARS = ("AWSDateTime", "AWSJSON")


def our_schema() -> graphql.GraphQLSchema:
    return graphql.build_schema(importlib.resources.files(__package__).joinpath("disco.graphql").read_text("utf-8"))


def read_schema(path: Path) -> graphql.GraphQLSchema:
    """SDL, or the JSON reply to an introspection query."""
    try:
        text = path.read_text("utf-8-sig")
        if text.lstrip().startswith("{"):
            reply = json.loads(text)
            return graphql.build_client_schema(reply.get("data", reply))
        # AppSync leaves its own scalars and directives undeclared.
        declared = {getattr(node, "name", None) and node.name.value for node in graphql.parse(text).definitions}  # type: ignore[attr-defined]
        scalars = "".join(f"\nscalar {name}" for name in _APPSYNC_SCALARS if name not in declared)
        return graphql.build_schema(text + scalars, assume_valid_sdl=True)
    except UnicodeDecodeError:
        raise OperatorError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except graphql.GraphQLError as error:
        line = f", line {error.locations[0].line}" if error.locations else ""
        raise OperatorError(f"{path}{line}: {error.message}") from None
    except (TypeError, ValueError, KeyError, RecursionError) as error:
        raise OperatorError(f"{path} is not a GraphQL schema: {shorten(str(error), 200)}") from None


def drift(ours: graphql.GraphQLSchema, theirs: graphql.GraphQLSchema) -> Iterator[tuple[str, str]]:
    """Each difference, as `breaking`, `changed` or `new`, and its description."""
    breaking = {change.description for change in graphql.find_breaking_changes(ours, theirs)}
    yield from (("breaking", description) for description in sorted(breaking))
    our_parts, their_parts = _parts(ours), _parts(theirs)
    for name, signature in sorted(their_parts.items()):
        parent = name.rpartition(".")[0]
        if name not in our_parts and (not parent or parent in our_parts):
            yield "new", f"{name} {signature}".strip()
        elif our_parts.get(name, signature) != signature:
            yield "changed", f"{name} is {signature}, not {our_parts[name]}"


def _parts(schema: graphql.GraphQLSchema) -> dict[str, str]:
    parts = {}
    for name, definition in schema.type_map.items():
        if not graphql.is_introspection_type(definition):
            parts[name] = ""
            parts |= {f"{name}.{value}": "" for value in getattr(definition, "values", ())}
            for field_name, field in getattr(definition, "fields", {}).items():
                parts[f"{name}.{field_name}"] = str(field.type)
                parts |= {
                    f"{name}.{field_name}.{key}": str(one.type) for key, one in getattr(field, "args", {}).items()
                }
    return parts
