"""Makes a function's handler, in Lambda and on the local stack alike."""

import importlib
from dataclasses import replace
from typing import Any

from wicketgate.clients import Clients
from wicketgate.manifest import Function
from wicketgate.settings import Settings


def assemble(function: Function, settings: Settings, clients: Clients) -> Any:
    settings = replace(settings, function=function)
    handler = importlib.import_module(f"{function.package}.app").build(settings, clients)
    if function.kind == "family":
        from wicketgate.pipeline import Family

        if not isinstance(handler, Family):
            raise TypeError(f"{function.package}.app.build must return a Family, which is what applies the rules")
        if settings.config.has_rules_that_ask:
            from wicketgate.approvals.gate import Gate

            handler.gate = Gate(settings, clients, function.name)
    return handler
