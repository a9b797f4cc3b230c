"""The one way to DynamoDB: its wire form, paging and errors. Items hold text, sets of text, numbers and bytes."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from wicketgate.clients import BULK, QUICK, Clients, Timeouts
from wicketgate.errors import aws_error_code

Item = dict[str, Any]
Step = dict[str, Any]
"""A part of a transaction."""

MOST_STEPS = 100
"""In one transaction."""
_FEW_STEPS = 10
_MOST_IN_A_BATCH = 25
_PAUSES_WHEN_THROTTLED = (0.1, 0.3, 0.6, 1.0)
_KEY_CONDITIONS: dict[tuple[str, ...], str] = {
    (): "pk = :pk",
    ("first",): "pk = :pk AND sk >= :first",
    ("last",): "pk = :pk AND sk <= :last",
    ("first", "last"): "pk = :pk AND sk BETWEEN :first AND :last",
}


class ConditionFailed(Exception):
    def __init__(self, item: Item) -> None:
        super().__init__()
        self.item = item
        """What was in the way of a `put` with `return_old`."""


class Table:
    """Every read is consistent.

    In an expression, `:name` is the keyword argument of that name, and `#name` is the attribute of that name, for
    the words that DynamoDB reserves.

    `put`, `update` and `delete` raise ConditionFailed. The SDK repeats them after a lost reply, so their conditions
    must allow for their own effect. `write` needs no such care, and costs twice as much.
    """

    def __init__(self, clients: Clients, name: str, timeouts: Timeouts = QUICK) -> None:
        self._clients = clients
        self._name = name
        self._timeouts = timeouts

    @property
    def _dynamodb(self) -> Any:
        return self._clients.aws("dynamodb", self._timeouts)

    def get(self, pk: str, sk: str) -> Item | None:
        item = self._dynamodb.get_item(TableName=self._name, Key=_key(pk, sk), ConsistentRead=True).get("Item")
        return _decoded(item) if item else None

    def get_many(self, keys: Iterable[tuple[str, str]]) -> list[Item]:
        """Those that exist of up to 100, in any order and in one request."""
        wanted = {"Keys": [_key(pk, sk) for pk, sk in keys], "ConsistentRead": True}
        reply = self._dynamodb.batch_get_item(RequestItems={self._name: wanted})
        if reply.get("UnprocessedKeys"):
            raise ConnectionError("DynamoDB read only some of the keys")
        return [_decoded(item) for item in reply["Responses"][self._name]]

    def query(
        self, pk: str, first: str = "", last: str = "", only: str | None = None, *, descending: bool = False
    ) -> Iterator[Item]:
        """In order of `sk`, with the given bounds included. `only` is a projection."""
        bounds = {name: bound for name, bound in (("first", first), ("last", last)) if bound}
        condition = _KEY_CONDITIONS[tuple(bounds)]
        request = self._request({"pk": pk, **bounds}, KeyConditionExpression=condition, ProjectionExpression=only or "")
        return _paged(self._dynamodb.query, request | ({"ScanIndexForward": False} if descending else {}))

    def scan(self) -> Iterator[Item]:
        return _paged(self._dynamodb.scan, {"TableName": self._name})

    def put(self, item: Item, condition: str = "", *, return_old: bool = False, **values: Any) -> Item:
        """With `return_old`, the item that it replaced. Otherwise, or if there was none, an empty one."""
        old = {"ReturnValues": "ALL_OLD", "ReturnValuesOnConditionCheckFailure": "ALL_OLD"} if return_old else {}
        return _sent(self._dynamodb.put_item, self.putting(item, condition, **values)["Put"] | old)

    def update(
        self, pk: str, sk: str, change: str, condition: str = "", *, return_new: bool = False, **values: Any
    ) -> Item:
        """With `return_new`, the item as it is now. Otherwise an empty one."""
        new = {"ReturnValues": "ALL_NEW"} if return_new else {}
        return _sent(self._dynamodb.update_item, self.updating(pk, sk, change, condition, **values)["Update"] | new)

    def delete(self, pk: str, sk: str, condition: str = "", **values: Any) -> None:
        _sent(self._dynamodb.delete_item, self.deleting(pk, sk, condition, **values)["Delete"])

    def delete_many(self, pk: str, sks: Iterable[str]) -> int:
        """Returns how many it was given."""
        remaining, count = iter(sks), 0
        while batch := list(islice(remaining, _MOST_IN_A_BATCH)):
            requests = {self._name: [{"DeleteRequest": {"Key": _key(pk, sk)}} for sk in batch]}
            # DynamoDB does at least one of them or raises, and the SDK backs off when it raises.
            while requests:
                requests = self._dynamodb.batch_write_item(RequestItems=requests).get("UnprocessedItems", {})
            count += len(batch)
        return count

    def putting(self, item: Item, condition: str = "", **values: Any) -> Step:
        return {"Put": self._request(values, ConditionExpression=condition) | {"Item": _encoded(item)}}

    def updating(self, pk: str, sk: str, change: str, condition: str = "", **values: Any) -> Step:
        request = self._request(values, UpdateExpression=change, ConditionExpression=condition)
        return {"Update": request | {"Key": _key(pk, sk)}}

    def deleting(self, pk: str, sk: str, condition: str = "", **values: Any) -> Step:
        return {"Delete": self._request(values, ConditionExpression=condition) | {"Key": _key(pk, sk)}}

    def transact(self, *steps: Step) -> None:
        """All of the steps or none. Raises the SDK's error, whatever the cause."""
        timeouts = BULK if len(steps) > _FEW_STEPS else self._timeouts
        self._clients.aws("dynamodb", timeouts).transact_write_items(TransactItems=list(steps))

    def write(self, *steps: Step) -> bool:
        """All of the steps or none. False if a condition failed or another transaction was in the way.

        Even one step is sent as a transaction, whose token lets the SDK repeat it after a lost reply. A plain write
        would then fail its own condition, and a change that had happened would be reported as refused.
        """
        return self._write(steps, _PAUSES_WHEN_THROTTLED)

    def _write(self, steps: tuple[Step, ...], pauses: tuple[float, ...]) -> bool:
        try:
            self.transact(*steps)
        except Exception as error:
            if aws_error_code(error) != "TransactionCanceledException":
                raise
            reasons = {reason.get("Code") for reason in error.response.get("CancellationReasons", ())}  # type: ignore[attr-defined]
            # The SDK does not retry a throttle that comes as the reason for a cancellation.
            if "ThrottlingError" in reasons and pauses:
                time.sleep(pauses[0])
                return self._write(steps, pauses[1:])
            if not reasons & {"ConditionalCheckFailed", "TransactionConflict"}:
                raise
            return False
        return True

    def _request(self, values: Mapping[str, Any], **expressions: str) -> dict[str, Any]:
        aliases = re.findall(r"#\w+", " ".join(expressions.values()))
        request = {
            "TableName": self._name,
            **expressions,
            "ExpressionAttributeNames": {alias: alias.removeprefix("#") for alias in aliases},
            "ExpressionAttributeValues": _encoded({f":{name}": value for name, value in values.items()}),
        }
        return {name: value for name, value in request.items() if value}


def _sent(operation: Callable[..., Any], request: Mapping[str, Any]) -> Item:
    try:
        return _decoded(operation(**request).get("Attributes", {}))
    except Exception as error:
        if aws_error_code(error) != "ConditionalCheckFailedException":
            raise
        raise ConditionFailed(_decoded(error.response.get("Item", {}))) from None  # type: ignore[attr-defined]


def _paged(operation: Callable[..., Any], request: dict[str, Any]) -> Iterator[Item]:
    while True:
        page = operation(**request, ConsistentRead=True)
        # Popped, so that this page's items are freed before the next page arrives.
        yield from map(_decoded, page.pop("Items"))
        if "LastEvaluatedKey" not in page:
            return
        request["ExclusiveStartKey"] = page["LastEvaluatedKey"]


def _key(pk: str, sk: str) -> dict[str, Any]:
    return _encoded({"pk": pk, "sk": sk})


def _encoded(values: Mapping[str, str | set[str] | float | bytes]) -> dict[str, Any]:
    return {name: _attribute(value) for name, value in values.items()}


def _attribute(value: str | set[str] | float | bytes) -> dict[str, Any]:
    match value:
        case str():
            return {"S": value}
        case set():
            return {"SS": sorted(value)}
        case bytes():
            return {"B": value}
    return {"N": str(value)}


def _decoded(item: Mapping[str, Mapping[str, Any]]) -> Item:
    return {name: _number(value["N"]) if "N" in value else next(iter(value.values())) for name, value in item.items()}


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdigit() else float(text)
