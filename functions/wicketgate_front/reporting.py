"""What the log and the metrics learn of a tool call. Arguments, results and error messages never come here."""

import logging

from wicketgate.telemetry import Metric, measure

logger = logging.getLogger(__name__)


def report_call(tool: str, caller: str, outcome: str, kind: str | None, seconds: float, *, recorded: bool) -> None:
    milliseconds = round(seconds * 1000, 1)
    fields = {"tool": tool, "caller": caller, "outcome": outcome, "duration_ms": milliseconds}
    logger.info("Tool call", extra={"fields": fields})
    measure(Metric.TOOL_DURATION, milliseconds)
    if kind == "refusal":
        measure(Metric.REFUSALS)
    if kind == "fault" or not recorded:
        measure(Metric.FAULTS)
