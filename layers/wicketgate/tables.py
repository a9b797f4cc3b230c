"""DynamoDB's wire form and paging, for the stores whose items hold only text, sets of text, numbers and bytes."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from wicketgate.clients import BULK, QUICK, Clients
from wicketgate.errors import aws_error_code

Item = dict[str, Any]

MOST_STEPS = 100
"""In one transaction."""
_FEW_STEPS = 10
_PAUSES_WHEN_THROTTLED = (0.1, 0.3, 0.6, 1.0)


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
    return float(text) if "." in text else int(text)


class Table:
    """Every read is consistent. In an expression, `:name` is the keyword argument of that name."""

    def __init__(self, clients: Clients, name: str) -> None:
        self._clients = clients
        self._name = name

    def get(self, pk: str, sk: str) -> Item | None:
        key = _encoded({"pk": pk, "sk": sk})
        item = self._clients.aws("dynamodb").get_item(TableName=self._name, Key=key, ConsistentRead=True).get("Item")
        return _decoded(item) if item else None

    def query(self, pk: str, first: str = "!", last: str = "~", only: str | None = None) -> Iterator[Item]:
        """In order of `sk`, with both bounds included. `only` is a projection."""
        pages = (
            self._clients.aws("dynamodb")
            .get_paginator("query")
            .paginate(
                TableName=self._name,
                KeyConditionExpression="pk = :pk AND sk BETWEEN :first AND :last",
                ExpressionAttributeValues=_encoded({":pk": pk, ":first": first, ":last": last}),
                ConsistentRead=True,
                **({"ProjectionExpression": only} if only else {}),
            )
        )
        return (_decoded(item) for page in pages for item in page["Items"])

    def putting(self, item: Item, condition: str = "", **values: Any) -> dict[str, Any]:
        return {"Put": self._request(condition, values) | {"Item": _encoded(item)}}

    def updating(self, pk: str, sk: str, change: str, condition: str = "", **values: Any) -> dict[str, Any]:
        key = _encoded({"pk": pk, "sk": sk})
        return {"Update": self._request(condition, values) | {"Key": key, "UpdateExpression": change}}

    def deleting(self, pk: str, sk: str) -> dict[str, Any]:
        return {"Delete": {"TableName": self._name, "Key": _encoded({"pk": pk, "sk": sk})}}

    def write(self, *steps: dict[str, Any]) -> bool:
        """All of the steps or none. False if a condition failed or another transaction was in the way.

        Even one step is sent as a transaction, whose token lets the SDK repeat it after a lost reply. A plain write
        would then fail its own condition, and a change that had happened would be reported as refused.
        """
        return self._write(list(steps), _PAUSES_WHEN_THROTTLED)

    def _write(self, steps: list[dict[str, Any]], pauses: tuple[float, ...]) -> bool:
        try:
            patience = BULK if len(steps) > _FEW_STEPS else QUICK
            self._clients.aws("dynamodb", patience).transact_write_items(TransactItems=steps)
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

    def _request(self, condition: str, values: Mapping[str, Any]) -> dict[str, Any]:
        request = {
            "TableName": self._name,
            "ConditionExpression": condition,
            "ExpressionAttributeValues": _encoded({f":{name}": value for name, value in values.items()}),
        }
        return {name: value for name, value in request.items() if value}
