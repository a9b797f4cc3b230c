"""JSON logs and EMF metrics. Both are records of `logging`, which only a Lambda entry point sends anywhere."""

import json
import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any

from wicketgate.errors import trace_without_values
from wicketgate.settings import Settings

logger = logging.getLogger(__name__)

NAMESPACE = "Wicketgate"
DIMENSION = "Deployment"
"""The only dimension. Its value is the MCP URL, so stages stay apart and no request can create a metric."""

_LAYER = "wicketgate"
_to_json = partial(json.dumps, separators=(",", ":"), default=str)


class Metric(StrEnum):
    TOOL_DURATION = "ToolDuration"
    REFUSALS = "Refusals"
    FAULTS = "Faults"
    SEALS = "Seals"


@dataclass
class _Invocation:
    correlation_id: str | None = None
    lambda_request_id: str | None = None


# Lambda gives a process one invocation at a time. Unlike a context variable, this reaches every worker thread.
_current = _Invocation()


def correlation_id() -> str | None:
    """That of the running invocation, or None outside Lambda's entry points."""
    return _current.correlation_id


def measure(metric: str, value: float = 1) -> None:
    logger.info("%s: %s", metric, value, extra={"measured": (metric, value)})


def observed(handler: Callable[[Any, Any], Any], settings: Settings, package: str) -> Callable[[Any, Any], Any]:
    """Takes over the process's logging, and wraps the handler so that each line names its invocation."""
    formatter = _Formatter(package, settings.public_url)
    output = logging.StreamHandler(sys.stdout)
    output.setFormatter(formatter)
    # `force` removes the runtime's own handler, which would print what the formatter withholds.
    logging.basicConfig(handlers=[output], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in (_LAYER, package):
        logging.getLogger(name).setLevel(logging.INFO)

    def handle(event: dict[str, Any], context: Any = None) -> Any:
        _current.lambda_request_id = getattr(context, "aws_request_id", None)
        _current.correlation_id = _given_id(event) or _current.lambda_request_id
        return handler(event, context)

    return handle


def _given_id(event: Mapping[str, Any]) -> str | None:
    """From the front, or from API Gateway. A client can choose neither."""
    given: str | None = event.get("correlationId") or event.get("requestContext", {}).get("requestId")
    return given


class _Formatter(logging.Formatter):
    """Imports Powertools with the first line, so that an invocation with nothing to say does not wait for it."""

    def __init__(self, package: str, deployment: str) -> None:
        super().__init__()
        self._package = package
        self._deployment = deployment

    def format(self, record: logging.LogRecord) -> str:
        if measured := getattr(record, "measured", None):
            return self._as_metric(*measured)
        line = logging.LogRecord(
            record.name, record.levelno, record.pathname, record.lineno, "%s", ("",), None, record.funcName
        )
        if record.name.partition(".")[0] in (_LAYER, self._package):
            line.args = (record.getMessage(),)
            vars(line).update(getattr(record, "fields", {}))
        else:
            line.args = ("A library's message is withheld, because it may quote a request.",)
        if record.exc_info and (error := record.exc_info[1]):
            line.exception = trace_without_values(error)
        vars(line).update(vars(_current), logger=record.name)
        return self._powertools.format(line)

    @cached_property
    def _powertools(self) -> logging.Formatter:
        from aws_lambda_powertools.logging.formatter import LambdaPowertoolsFormatter

        service = self._package.removeprefix(f"{_LAYER}_")
        return LambdaPowertoolsFormatter(json_serializer=_to_json, utc=True, use_rfc3339=True, service=service)

    def _as_metric(self, metric: str, value: float) -> str:
        from aws_lambda_powertools.metrics.provider.cloudwatch_emf.cloudwatch import AmazonCloudWatchEMFProvider

        # An empty service keeps POWERTOOLS_SERVICE_NAME from adding a dimension that no alarm has.
        emf = AmazonCloudWatchEMFProvider(namespace=NAMESPACE, service="")
        emf.add_dimension(DIMENSION, self._deployment)
        emf.add_metric(metric, "Milliseconds" if metric == Metric.TOOL_DURATION else "Count", value)
        emf.add_metadata("correlation_id", _current.correlation_id)
        return _to_json(emf.serialize_metric_set())
