"""Adds or replaces entities, a few batches at a time, and accounts for every one of them."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from pydantic_core import to_json

from wicketgate.call import Call
from wicketgate.errors import ToolError, shorten
from wicketgate.tools import Arguments, longest_prefix_within
from wicketgate_disco.attempts import UpstreamError
from wicketgate_disco.kinds import Kind, Operation
from wicketgate_disco.rows import Row, Rows, fit
from wicketgate_disco.service import Service
from wicketgate_disco.tenant import LARGEST_REQUEST_BYTES, request_body

logger = logging.getLogger(__name__)

IDENTIFYING_FIELDS = ("id", "originId", "name", "providerId", "providerType")
_LISTED_ID_BYTES = 40_000


class PushArguments(Arguments):
    """Each kind narrows the types."""

    entities: list[Any]
    return_fields: list[Any] | None = None


class Pushed(Rows):
    totalProcessed: int
    submitted: int
    batches: int


@dataclass
class _Batch:
    entities: dict[int, Row] = field(default_factory=dict, repr=False)
    """By their place in the call."""
    rows: list[Row] = field(default_factory=list)
    stored: set[int] = field(default_factory=set)
    may_have_run: bool = False
    failure: ToolError | None = None


def push(kind: Kind, service: Service, call: Call, arguments: PushArguments) -> Pushed:
    tenant, entities = service.tenant, arguments.entities
    wanted = arguments.return_fields or IDENTIFYING_FIELDS
    # originId is how stored rows are told from the rest.
    operation = kind.add_replace([*wanted, "originId"])
    batches = _cut(kind, operation, entities, tenant.config.batch_size)
    stop = threading.Event()

    def send(batch: _Batch) -> None:
        if not stop.is_set():
            _send(kind, service, call, operation, batch)
            if batch.failure:
                stop.set()

    with ThreadPoolExecutor(tenant.config.parallel_requests) as pool:
        list(pool.map(send, batches))
    call.targets.extend(
        f"origin:{entity['originId']}" for batch in batches if batch.may_have_run for entity in batch.entities.values()
    )
    if failure := next((batch.failure for batch in batches if batch.failure), None):
        raise _account(failure, batches, entities)
    rows = [{name: row.get(name) for name in wanted} for batch in batches for row in batch.rows]
    return {"totalProcessed": len(entities), "submitted": len(entities), "batches": len(batches), **fit(rows)}


def check_entities(service: Service, call: Call, arguments: PushArguments) -> None:
    first_with: dict[str, int] = {}
    for index, entity in enumerate(arguments.entities):
        if "secretValue" in entity and not service.tenant.config.allow_secret_values:
            raise ToolError(
                "SECRET_VALUE_REFUSED",
                f"entities[{index}] has a secretValue, which the operator has not allowed. Nothing was sent.",
            )
        if (first := first_with.setdefault(entity["originId"], index)) != index:
            raise ToolError(
                "INVALID_ARGUMENT",
                f"entities[{first}] and entities[{index}] have the same originId, so one would replace the other. "
                "Nothing was sent.",
            )


def _cut(kind: Kind, operation: Operation, entities: list[Row], most: int) -> list[_Batch]:
    room = LARGEST_REQUEST_BYTES - len(request_body(operation, {kind.key: []}))
    batches: list[_Batch] = []
    used = 0
    for index, entity in enumerate(entities):
        size = len(to_json(entity))
        if size > room:
            raise ToolError(
                "INVALID_ARGUMENT",
                f"entities[{index}] is {size:,} bytes, and a request has room for {room:,}. Nothing was sent.",
            )
        if not batches or used + size > room or len(batches[-1].entities) == most:
            batches.append(_Batch())
            used = 0
        batches[-1].entities[index] = entity
        used += size + len(",")
    return batches


def _send(kind: Kind, service: Service, call: Call, operation: Operation, batch: _Batch) -> None:
    entities = list(batch.entities.values())
    confidential = any("secretValue" in entity for entity in entities)
    answer: object
    try:
        answer = service.tenant.run(operation, {kind.key: entities}, call.deadline, confidential=confidential)
        batch.may_have_run = True
    except UpstreamError as error:
        answer, batch.may_have_run, batch.failure = error.data, error.may_have_run, error
    answer = answer if isinstance(answer, dict) else {}
    processed, rows = answer.get(f"totalProcessed{kind.plural}"), answer.get(kind.key)
    count = processed if isinstance(processed, int) else None
    batch.rows = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    returned = {str(row.get("originId")) for row in batch.rows}
    echoed = {index for index, entity in batch.entities.items() if entity["originId"] in returned}
    # With more rows than were processed, there is no telling which of them count.
    if count is not None and count >= len(echoed):
        batch.stored = set(batch.entities) if count >= len(entities) and not batch.failure else echoed
    if len(batch.stored) < len(entities) and not batch.failure:
        batch.failure = ToolError(
            "PARTIAL_FAILURE", f"Idira counted {count} of a batch of {len(entities)} as processed, and gave no reason."
        )
    outcomes = {entity["originId"]: index in batch.stored for index, entity in batch.entities.items()}
    logger.info("%s processed %s of %d: %s", operation.name, count, len(entities), to_json(outcomes).decode())


def _account(cause: ToolError, batches: list[_Batch], entities: list[Row]) -> ToolError:
    stored = sorted(index for batch in batches for index in batch.stored)
    missing = {index: batch.may_have_run for batch in batches for index in batch.entities if index not in batch.stored}
    parts = [cause.message, f"{len(stored)} of {len(entities)} entities are confirmed stored{_places(stored)}."]
    for label, may_have_run in (("Unconfirmed", True), ("Not stored", False)):
        if indexes := [index for index in missing if missing[index] == may_have_run]:
            names = longest_prefix_within(
                (shorten(entities[index]["originId"], 300) for index in indexes), _LISTED_ID_BYTES
            )
            cut = " and others" if len(names) < len(indexes) else ""
            parts.append(f"{label}{_places(indexes)}: {to_json(names).decode()}{cut}.")
    parts.append("It is safe to send the rest, or all of them, again.")
    return ToolError("PARTIAL_FAILURE" if stored else cause.code, " ".join(parts))


def _places(indexes: list[int]) -> str:
    """Such as ` (indexes 0-59, 61)`."""
    runs = ([index for _, index in run] for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]))
    spelt = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f" (indexes {spelt})" if indexes else ""
