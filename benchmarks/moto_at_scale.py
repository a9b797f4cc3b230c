"""moto walks a whole table for each query. This shows it only the items concerned."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from moto.dynamodb.models.dynamo_type import DynamoType
from moto.dynamodb.models.table import Table

_query = Table.query
# moto takes so long over a full page that the functions' read timeouts would fire.
_PAGE_ITEMS = 500


def _query_one_range(
    table: Table,
    pk: DynamoType,
    comparison: str,
    bounds: list[DynamoType],
    limit: int,
    after: Any,
    *rest: Any,
    **options: Any,
) -> Any:
    first = bounds[0].value if comparison in ("BETWEEN", ">=") else ""
    last = bounds[1].value if comparison == "BETWEEN" else "\U0010ffff"
    first = max(first, after["sk"]["S"]) if after else first
    within = {sk: item for sk, item in table.items.get(pk, {}).items() if first <= sk.value <= last}
    with patch.object(table, "items", {pk: within}):
        return _query(table, pk, comparison, bounds, limit or _PAGE_ITEMS, after, *rest, **options)


@contextmanager
def moto_at_scale() -> Iterator[None]:
    with patch.object(Table, "query", _query_one_range):
        yield
