"""Deletes by first finding the rows and then naming each by ID, so that a dry run and a real run agree."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import Field, model_validator
from pydantic_core import to_json
from typing_extensions import TypedDict

from wicketgate import counters
from wicketgate.approvals.requests import Panel
from wicketgate.approvals.requests import Row as PanelRow
from wicketgate.argument_marks import Blankable
from wicketgate.call import Call
from wicketgate.errors import ToolError, shorten
from wicketgate.tools import Arguments, longest_prefix_within
from wicketgate_disco.anchors import named_ids, require_anchor
from wicketgate_disco.attempts import UpstreamError
from wicketgate_disco.kinds import Kind
from wicketgate_disco.manifest import COUNT_DELETES
from wicketgate_disco.pushing import IDENTIFYING_FIELDS
from wicketgate_disco.rows import Row, read_page
from wicketgate_disco.service import Service
from wicketgate_disco.tenant import DENIED, malformed
from wicketgate_disco.values import AnyFilter, Name

UNCONFIRMED_ROWS = 25
_EXTERNAL = "EXTERNAL_API"
_SAMPLE_FIELDS = (*IDENTIFYING_FIELDS, "dataSourceType")
_SAMPLE_ROWS = 10
_PREVIEW_FIELDS = ("name", "originId", "providerId")
_SUBSTRING_MATCHES_READ = 20_000
_TERMS_A_REQUEST, _TERM_BYTES_A_REQUEST = 100, 50_000
_DAY = 86_400


class DeleteArguments(Arguments):
    """Each kind narrows the type of `filter`."""

    filter: Any = None
    origin_ids: Blankable[Annotated[list[Name], Field(min_length=1, max_length=500)] | None] = None
    dry_run: bool = False
    expected_count: Annotated[int, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _selects_rows_one_way(self) -> Self:
        if (self.filter is None) == (self.origin_ids is None):
            raise ValueError("give either filter or originIds")
        return self


class Preview(TypedDict):
    dryRun: Literal[True]
    matchCount: int
    sample: list[Row]
    wouldBeRefused: NotRequired[str]


class Deleted(TypedDict):
    dryRun: Literal[False]
    totalDeleted: int
    matchCount: NotRequired[int]


@dataclass(frozen=True)
class _Match:
    count: int
    rows: list[Row]
    """All of them, unless there are more than one call may delete."""

    @property
    def sample(self) -> list[Row]:
        return longest_prefix_within(self.rows[:_SAMPLE_ROWS], 20_000)


def check_anchored(service: Service, call: Call, arguments: DeleteArguments) -> None:
    if arguments.filter is not None:
        require_anchor(arguments.filter)


def preview_delete(kind: Kind, service: Service, call: Call, arguments: DeleteArguments) -> Panel | None:
    if arguments.dry_run:
        return None
    try:
        match = _matching(kind, service, call, arguments)
    except UpstreamError as error:
        if error.code != DENIED:
            raise
        # Only exact IDs can be deleted then, and the arguments show those.
        _unseen_ids(service, arguments, error)
        return None
    if refusal := _refusal(service, match, arguments.expected_count):
        raise refusal
    rows = (
        PanelRow(
            label=row["id"], texts=tuple(shorten(str(row.get(name)), 120) for name in _PREVIEW_FIELDS), is_code=True
        )
        for row in match.rows
    )
    return Panel(heading=f"Rows that it would delete: {match.count} (ID, name, originId, providerId)", rows=tuple(rows))


def _matching(kind: Kind, service: Service, call: Call, arguments: DeleteArguments) -> _Match:
    if arguments.origin_ids:
        return _by_origin(kind, service, call, arguments.origin_ids)
    return _find(kind, service, call, arguments.filter, service.tenant.config.max_deletes_per_call)


def delete(kind: Kind, service: Service, call: Call, arguments: DeleteArguments) -> Preview | Deleted:
    try:
        match = _matching(kind, service, call, arguments)
    except UpstreamError as error:
        if error.code != DENIED or arguments.dry_run or call.approved_preview:
            raise
        ids = _unseen_ids(service, arguments, error)
        return {"dryRun": False, "totalDeleted": _remove(kind, service, call, [(arguments.filter, ids)] if ids else [])}
    expected = arguments.expected_count
    if call.approved_preview and match.count <= service.tenant.config.max_deletes_per_call:
        # Rows that have come to match since were not approved.
        shown = {row.label for row in call.approved_preview.rows}
        rows = [row for row in match.rows if row["id"] in shown]
        match, expected = _Match(len(rows), rows), len(rows)
    refusal = _refusal(service, match, expected)
    if arguments.dry_run:
        call.do_not_store()
        preview: Preview = {"dryRun": True, "matchCount": match.count, "sample": match.sample}
        return preview | {"wouldBeRefused": refusal.code} if refusal else preview
    if refusal:
        raise refusal
    ids = [row["id"] for row in match.rows]
    steps = [({"or": [{"id": {"eq": one}} for one in chunk]}, chunk) for chunk in _chunks(ids)]
    return {"dryRun": False, "totalDeleted": _remove(kind, service, call, steps), "matchCount": match.count}


def _unseen_ids(service: Service, arguments: DeleteArguments, denial: ToolError) -> list[str]:
    """The Contributor role cannot query, so the filter itself must bound what can go."""
    ids = None if arguments.filter is None else named_ids(arguments.filter)
    if ids is None:
        raise ToolError(DENIED, f"{denial.message} Without it, only a delete by exact id can run. Nothing was deleted.")
    if refusal := _refusal(service, _Match(len(ids), [{"id": one} for one in sorted(ids)]), arguments.expected_count):
        raise refusal
    return sorted(ids)


def _external(where: AnyFilter) -> AnyFilter:
    # Idira does not say that a delete spares rows which its scanners found.
    return {"and": [where, {"dataSourceType": {"eq": _EXTERNAL}}]}


def _chunks(terms: list[str]) -> Iterator[list[str]]:
    while terms:
        chunk = longest_prefix_within(terms[:_TERMS_A_REQUEST], _TERM_BYTES_A_REQUEST) or terms[:1]
        yield chunk
        terms = terms[len(chunk) :]


def _find(kind: Kind, service: Service, call: Call, where: AnyFilter, most: int) -> _Match:
    total, rows = read_page(service.tenant, kind, _SAMPLE_FIELDS, _external(where), call.deadline)
    while len(rows) < total <= most:
        now, more = read_page(service.tenant, kind, _SAMPLE_FIELDS, _external(where), call.deadline, offset=len(rows))
        if now != total or not more:
            break
        rows += more
    if not all(isinstance(row.get("id"), str) and row["id"] and row.get("dataSourceType") == _EXTERNAL for row in rows):
        raise malformed()
    if total <= most and not total == len(rows) == len({row["id"] for row in rows}):
        raise ToolError(
            "CONFLICT", "The inventory changed while the rows were counted. Nothing was deleted. Try again."
        )
    return _Match(total, rows)


def _by_origin(kind: Kind, service: Service, call: Call, origin_ids: list[str]) -> _Match:
    """Idira can only match part of an originId, so the exact comparison is made here."""
    exact: dict[str, Row] = {}
    for chunk in _chunks(sorted(set(origin_ids))):
        where = {"or": [{"originId": {"contains": origin}} for origin in chunk]}
        candidates = _find(kind, service, call, where, _SUBSTRING_MATCHES_READ)
        if candidates.count > _SUBSTRING_MATCHES_READ:
            raise ToolError(
                "TOO_MANY_MATCHES",
                f"{candidates.count:,} rows contain these originIds, too many to pick the exact ones from. Nothing was "
                "deleted. Query for the rows, and delete them by id.",
            )
        exact |= {row["id"]: row for row in candidates.rows if row.get("originId") in chunk}
    return _Match(len(exact), list(exact.values()))


def _refusal(service: Service, match: _Match, expected: int | None) -> ToolError | None:
    ceiling = service.tenant.config.max_deletes_per_call
    if match.count > ceiling:
        return ToolError(
            "DELETE_LIMIT",
            f"{match.count} rows match, and the operator allows {ceiling} in one call. Nothing was deleted.",
        )
    if expected == match.count or (expected is None and match.count <= UNCONFIRMED_ROWS):
        return None
    return ToolError(
        "COUNT_NOT_CONFIRMED",
        f"{match.count} rows match. Nothing was deleted. If they should all go, call again with expectedCount "
        f"{match.count}. Sample: {to_json(match.sample).decode()}",
    )


def _remove(kind: Kind, service: Service, call: Call, steps: list[tuple[AnyFilter, list[str]]]) -> int:
    """Each step is a filter, and the IDs that it can reach."""
    planned = unspent = sum(len(ids) for _, ids in steps)
    if not planned:
        return 0
    now, allowed, deleted = service.clients.clock(), service.tenant.config.max_deletes_per_day, 0

    def spend(rows: int) -> int:
        return counters.add(service.counters, COUNT_DELETES.prefix + call.caller.id, rows, window_seconds=_DAY, now=now)

    # Taken first and given back after, so that calls side by side cannot pass the ceiling together.
    used = spend(planned)
    try:
        if used > allowed:
            raise ToolError(
                "DELETE_LIMIT",
                f"{planned} rows match, but you have {max(0, allowed - used + planned)} of your {allowed} deletes left "
                "until midnight UTC. Nothing was deleted.",
            )
        for where, ids in steps:
            call.about_to_send()
            unspent -= len(ids)
            try:
                deleted += _send(kind, service, call, where, ids)
            except UpstreamError as error:
                if not error.may_have_run:
                    call.was_not_sent()
                    unspent += len(ids)
                raise _stopped(error, deleted, planned, len(ids)) from None
        return deleted
    finally:
        if unspent:
            # A failed refund leaves the caller with less, which is the safe side.
            with suppress(Exception):
                spend(-unspent)


def _send(kind: Kind, service: Service, call: Call, where: AnyFilter, ids: list[str]) -> int:
    call.targets.extend(f"inventory:{one}" for one in ids)
    count = service.tenant.run(kind.delete(), {"filter": _external(where)}, call.deadline).get("totalDeleted")
    if not isinstance(count, int):
        raise malformed()
    if not 0 <= count <= len(ids):
        message = f"Idira reported {count} rows deleted where {len(ids)} were named. Stop, and tell the operator."
        raise UpstreamError("UPSTREAM_ERROR", message, may_have_run=True)
    return count


def _stopped(error: UpstreamError, deleted: int, planned: int, in_doubt: int) -> ToolError:
    if error.may_have_run:
        return ToolError(
            "OUTCOME_UNKNOWN",
            f"{error.message} Of {planned} rows, {deleted} were deleted and {in_doubt} more may or may not have been. "
            "A dry run shows what is left.",
        )
    return ToolError(
        "PARTIAL_FAILURE" if deleted else error.code, f"{error.message} {deleted} of {planned} rows were deleted."
    )
