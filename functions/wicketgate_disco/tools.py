"""Three tools for each kind of entity, with the names and arguments of idira-disco-mcp, and a summary."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, create_model

from wicketgate.argument_marks import AS_TEXT, Blankable
from wicketgate.call import Call
from wicketgate.tools import Arguments, Tool, tool
from wicketgate_disco import summary
from wicketgate_disco.deleting import (
    UNCONFIRMED_ROWS,
    DeleteArguments,
    Deleted,
    Preview,
    check_anchored,
    delete,
    preview_delete,
)
from wicketgate_disco.kinds import KINDS, Kind
from wicketgate_disco.pushing import PushArguments, Pushed, check_entities, push
from wicketgate_disco.querying import Page, QueryArguments, query
from wicketgate_disco.service import Service
from wicketgate_disco.values import check_size, describe_filter


def _narrowed(base: type[Arguments], **fields: Any) -> type[Arguments]:
    return create_model(base.__name__, __base__=base, **fields)


def _list_of(item: Any, most: int | None = None) -> Any:
    return Annotated[list[item], Field(min_length=1, max_length=most)]


def _optional(value: Any) -> Any:
    return Blankable[value | None]  # type: ignore[misc]


def _tools_of(kind: Kind) -> tuple[Tool[Service], ...]:
    checked: Any = Annotated[kind.filter, AfterValidator(check_size), AS_TEXT]
    where = (_optional(checked), Field(None, description=describe_filter(kind.filter)))
    fields = (_optional(_list_of(Literal[kind.fields])), None)
    sort_entry = _narrowed(Arguments, field=(Literal[kind.sortable], ...), order=(Literal["ASC", "DESC"], "ASC"))
    return (
        Tool(
            f"disco_query_{kind.slug}",
            f"Query {kind.noun} in Idira",
            f"List {kind.noun} in the Idira inventory. Continue from nextOffset.",
            ("disco:read",),
            _narrowed(
                QueryArguments,
                filter=where,
                fields=fields,
                sort=(_list_of(sort_entry, len(kind.sortable)) | None, None),
            ),
            Page,
            partial(query, kind),
            read_only=True,
            open_world=True,
        ),
        Tool(
            f"disco_add_replace_{kind.slug}",
            f"Add or replace {kind.noun} in Idira",
            f"Add {kind.noun} to the Idira inventory, or replace those with the same originId. Fields left out may be "
            "lost. Send type if known. Put no credentials or personal data in descriptive fields. Safe to repeat.",
            ("disco:write",),
            _narrowed(PushArguments, entities=(_list_of(kind.entity, 500), ...), return_fields=fields),
            Pushed,
            partial(push, kind),
            authorise=check_entities,
            secret_arguments=("entities.secretValue",) if "secretValue" in kind.entity.__annotations__ else (),
            read_only=False,
            destructive=True,
            idempotent=True,
            open_world=True,
        ),
        Tool(
            f"disco_delete_{kind.slug}",
            f"Delete {kind.noun} from Idira",
            f"Permanently delete externally added {kind.noun} from the Idira inventory, by exact originIds or by a "
            "filter limited by id, providerId or originId. A filter's originId matches substrings: wl-1 also hits "
            f"wl-10. Try dryRun first. Over {UNCONFIRMED_ROWS} rows need expectedCount.",
            ("disco:delete",),
            _narrowed(DeleteArguments, filter=where),
            Preview | Deleted,
            partial(delete, kind),
            authorise=check_anchored,
            preview=partial(preview_delete, kind),
            read_only=False,
            destructive=True,
            idempotent=True,
            open_world=True,
        ),
    )


@tool("disco_summarize", "Summarize the Idira inventory", "disco:read", read_only=True, open_world=True)
def summarize(service: Service, call: Call, arguments: summary.SummaryArguments) -> summary.Summary:
    """Count the Idira inventory by kind, provider type and data source, and count secrets that have expired or soon
    will, listing those nearest to today. partial says whether a bound cut the count short.
    """
    return summary.summarize(service, call, arguments)


TOOLS = (*(each for kind in KINDS for each in _tools_of(kind)), summarize)
