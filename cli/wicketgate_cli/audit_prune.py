"""Deletes old hours behind a checkpoint. The sealer signs it, so an operator never needs the key."""

import json

from wicketgate.audit import records
from wicketgate.audit.store import Store
from wicketgate.clients import Timeouts
from wicketgate.errors import OperatorError
from wicketgate.tables import Table
from wicketgate_cli.target import Target

_SEALER = Timeouts(read_seconds=250, attempts=1)
_DELETING = Timeouts(read_seconds=8, attempts=8)


def request_checkpoint(target: Target, before: str) -> None:
    sealer = target.resource("sealer", "The stack does not name its sealer. Deploy this version, then try again.")
    payload = json.dumps({"job": "checkpoint", "before": before})
    reply = target.clients.aws("lambda", _SEALER).invoke(FunctionName=sealer, Payload=payload)
    refusal = "Its log says why." if "FunctionError" in reply else json.load(reply["Payload"]).get("refused")
    if refusal:
        raise OperatorError(f"Nothing was deleted, because the sealer signed no checkpoint. {refusal}")


def delete_hour(target: Target, store: Store, hour: str) -> int:
    table, deleted = Table(target.clients, store.table, _DELETING), 0
    for chain in store.chains(hour):
        # An entry that names another hour's chain must not take that chain with it.
        if chain.startswith(f"{hour}#"):
            deleted += table.delete_many(records.chain_key(chain), (item.sk for item in store.items(chain)))
        # Last, so that a run which is interrupted finds the chain again.
        table.delete_many(records.hour_key(hour), [chain])
    return deleted
