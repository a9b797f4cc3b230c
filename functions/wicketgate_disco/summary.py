"""Counts the inventory, so that an agent need not page through it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from wicketgate.argument_marks import Blankable
from wicketgate.call import Call
from wicketgate.errors import shorten
from wicketgate.tools import Arguments, longest_prefix_within
from wicketgate_disco.attempts import UpstreamError
from wicketgate_disco.kinds import KINDS, SECRETS, Kind
from wicketgate_disco.rows import Row, read_page
from wicketgate_disco.service import Service
from wicketgate_disco.values import Name

MOST_PAGES = 100
_GROUPS_SHOWN = 50
_SECRETS_SHOWN = 25
_COUNTED = ("id", "providerType", "dataSourceType")
_OF_SECRETS = ("originId", "name", "providerId", "validityTo")


class SummaryArguments(Arguments):
    kinds: Annotated[list[Literal["secrets", "workloads", "ai_agents"]], Field(min_length=1)] | None = None
    provider_id: Blankable[Name | None] = None
    provider_type: Blankable[Name | None] = None
    expiring_within_days: Annotated[int, Field(ge=0, le=3650)] = 30


class Counts(TypedDict):
    total: int
    counted: int
    byProviderType: dict[str, int]
    byDataSource: dict[str, int]


class Secrets(TypedDict):
    count: int
    items: list[Row]


class Expiry(TypedDict):
    withinDays: int
    expired: Secrets
    expiring: Secrets
    withoutExpiry: int


class Summary(TypedDict):
    kinds: dict[str, Counts]
    secretExpiry: NotRequired[Expiry]
    partial: bool
    partialBecause: NotRequired[str]


def summarize(service: Service, call: Call, arguments: SummaryArguments) -> Summary:
    kinds = [kind for kind in KINDS if arguments.kinds is None or kind.slug in arguments.kinds]
    call.targets.extend(f"inventory:{kind.slug}" for kind in kinds)
    conditions = {"providerId": arguments.provider_id, "providerType": arguments.provider_type}
    where = {name: {"eq": value} for name, value in conditions.items() if value} or None
    failures: list[UpstreamError] = []

    def page(kind: Kind, offset: int = 0) -> tuple[int, list[Row]]:
        fields = _COUNTED + _OF_SECRETS if kind is SECRETS else _COUNTED
        return read_page(service.tenant, kind, fields, where, call.deadline.sparing(0.5), offset=offset)

    def later_page(kind: Kind, offset: int) -> list[Row]:
        try:
            return [] if failures else page(kind, offset)[1]
        except UpstreamError as error:
            failures.append(error)
            return []

    summary: Summary = {"kinds": {}, "partial": False}
    with ThreadPoolExecutor(service.tenant.config.parallel_requests) as pool:
        first_pages = list(pool.map(page, kinds))
        # The first page shows how many rows the tenant gives at a time.
        later = [
            [pool.submit(later_page, kind, offset) for offset in range(0, total, len(rows) or total or 1)[1:MOST_PAGES]]
            for kind, (total, rows) in zip(kinds, first_pages, strict=True)
        ]
        for kind, (total, first), pages in zip(kinds, first_pages, later, strict=True):
            rows = list(
                {str(row.get("id")): row for part in (first, *(p.result() for p in pages)) for row in part}.values()
            )
            summary["kinds"][kind.slug] = {
                "total": total,
                "counted": len(rows),
                "byProviderType": _tally(rows, "providerType"),
                "byDataSource": _tally(rows, "dataSourceType"),
            }
            if kind is SECRETS:
                summary["secretExpiry"] = _expiry(rows, service.clients.clock(), arguments.expiring_within_days)
    if any(counts["counted"] != counts["total"] for counts in summary["kinds"].values()):
        cause = (
            failures[0].message if failures else f"At most {MOST_PAGES} pages are read, and rows can change meanwhile."
        )
        advice = (
            "Each total is exact; the rest covers only the counted rows. Narrow by kinds, providerId or providerType."
        )
        summary |= {"partial": True, "partialBecause": f"{cause} {advice}"}
    return summary


def _tally(rows: list[Row], field: str) -> dict[str, int]:
    counts = Counter(shorten(str(row.get(field) or "(none)"), 200) for row in rows)
    shown = dict(counts.most_common(_GROUPS_SHOWN))
    return shown | {"(others)": len(rows) - sum(shown.values())} if len(counts) > _GROUPS_SHOWN else shown


def _expiry(rows: list[Row], now: float, days: int) -> Expiry:
    dated = [(end, row) for row in rows if (end := _end_of(row)) is not None]

    def listed(matching: list[tuple[float, Row]]) -> Secrets:
        nearest = sorted(matching, key=lambda pair: abs(pair[0] - now))[:_SECRETS_SHOWN]
        return {"count": len(matching), "items": longest_prefix_within((row for _, row in nearest), 30_000)}

    return {
        "withinDays": days,
        "expired": listed([pair for pair in dated if pair[0] <= now]),
        "expiring": listed([pair for pair in dated if now < pair[0] <= now + days * 86_400]),
        "withoutExpiry": len(rows) - len(dated),
    }


def _end_of(row: Row) -> float | None:
    try:
        return datetime.fromisoformat(row["validityTo"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return None
