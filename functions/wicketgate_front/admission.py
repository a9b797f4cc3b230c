"""Whether a call may start. It costs one round trip, because its requests go out side by side."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any

from wicketgate import counters
from wicketgate.audit.writer import TIMEOUTS
from wicketgate.clients import Clients
from wicketgate.deadline import Deadline
from wicketgate.door import COUNT_CALLS
from wicketgate.errors import ToolError, trace_without_values
from wicketgate.settings import Settings
from wicketgate.suspensions import Suspensions
from wicketgate.tables import Table
from wicketgate_front.tokens import Principal

logger = logging.getLogger(__name__)

_ADMISSION_SECONDS = 8


class Admission:
    def __init__(self, settings: Settings, clients: Clients, executor: Executor) -> None:
        self._suspensions = Suspensions(settings, clients, TIMEOUTS)
        self._counters = Table(clients, settings.resources["counters"], TIMEOUTS)
        self._calls_per_minute = settings.config.limits.calls_per_minute
        self._clock = clients.clock
        self._executor = executor

    def admit(self, principal: Principal, record_intent: Callable[[], None] | None) -> float:
        """Raises unless every step passes, and returns when a suspension of the caller last ended.

        The steps are no transaction, which would conflict on a busy caller's counter.
        """
        suspensions = self._executor.submit(
            self._suspensions.refuse_if_suspended, principal.caller, principal.issued_at
        )
        others = (partial(self._count, principal), record_intent)
        running: list[Future[Any]] = [suspensions, *(self._executor.submit(step) for step in others if step)]
        deadline = Deadline.after(_ADMISSION_SECONDS)
        failures: list[BaseException] = []
        # All are awaited, since Lambda freezes whatever is still running when the handler returns.
        for step in running:
            try:
                step.result(deadline.remaining)
            except Exception as error:
                failures.append(error)
        if failures and isinstance(failures[0], ToolError):
            raise failures[0]
        if failures:
            logger.error("Admission failed: %s", trace_without_values(failures[0]))
            raise ToolError("UNAVAILABLE", "Limits and suspensions could not be checked, so nothing ran. Try again.")
        return suspensions.result()

    def _count(self, principal: Principal) -> None:
        now, limit = self._clock(), self._calls_per_minute
        name = COUNT_CALLS.prefix + principal.caller.id
        if counters.add(self._counters, name, 1, window_seconds=60, now=now) > limit:
            wait = math.ceil(60 - now % 60)
            raise ToolError("RATE_LIMITED", f"You may make {limit} calls a minute. Nothing ran; retry in {wait} s.")
