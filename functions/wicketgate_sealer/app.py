"""Assembles the sealer. The schedule sends `{"job": "seal"}`, and `wicketgate audit prune` asks for a checkpoint."""

from typing import Any

from wicketgate.clients import Clients
from wicketgate.pipeline import Handler
from wicketgate.settings import Settings
from wicketgate.telemetry import Metric, measure
from wicketgate_sealer.sealer import CannotSeal, Sealer


class DamagedChains(Exception):
    """Raised after the seal is stored, so that Lambda counts the run as an error."""


def build(settings: Settings, clients: Clients) -> Handler:
    sealer = Sealer(settings, clients)

    def handle(event: dict[str, Any], context: object = None) -> dict[str, Any]:
        if event["job"] == "checkpoint":
            try:
                return sealer.checkpoint(event["before"])
            except CannotSeal as refusal:
                return {"refused": str(refusal)}
        if event["job"] != "seal":
            raise ValueError("The sealer's jobs are seal and checkpoint.")
        result = sealer.seal()
        measure(Metric.SEALS, result["made"])
        if result["damaged"]:
            raise DamagedChains(f"All was sealed but {result['damaged'][:10]}. Run `wicketgate audit verify`.")
        return result

    return handle
