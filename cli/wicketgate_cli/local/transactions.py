"""moto copies a whole table for each step of a transaction. This shows it only the items concerned."""

from collections import defaultdict
from typing import Any

from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.dynamo_type import DynamoType

_transact = DynamoDBBackend.transact_write_items


def transact_on_touched_items(backend: DynamoDBBackend, steps: list[dict[str, Any]]) -> None:
    requests = [request for step in steps for request in step.values() if request["TableName"] in backend.tables]
    keys = [(each["TableName"], each.get("Key") or each["Item"]) for each in requests]
    touched = [(name, DynamoType(key["pk"]), DynamoType(key["sk"])) for name, key in keys]
    whole = {name: backend.tables[name].items for name, _ in keys}
    for name in whole:
        backend.tables[name].items = defaultdict(dict)
    for name, pk, sk in touched:
        if sk in whole[name][pk]:
            backend.tables[name].items[pk][sk] = whole[name][pk][sk]
    try:
        _transact(backend, steps)
    finally:
        for name, pk, sk in touched:
            if (item := backend.tables[name].items[pk].get(sk)) is None:
                whole[name][pk].pop(sk, None)
            else:
                whole[name][pk][sk] = item
        for name, items in whole.items():
            backend.tables[name].items = items
