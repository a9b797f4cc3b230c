"""Does before a SnapStart snapshot what a first call would otherwise wait for.

Every restored copy shares what is made here. So this loads code and descriptions only: it opens no connection, reads
no credential and draws no random number.
"""

import importlib
import pkgutil

from pydantic import BaseModel

from wicketgate.clients import Clients
from wicketgate.manifest import Function

_IMPORTED_ON_FIRST_USE = (
    "aws_lambda_powertools.logging.formatter",
    "aws_lambda_powertools.metrics.provider.cloudwatch_emf.cloudwatch",
    "cryptography.hazmat.backends.openssl",
    "wicketgate.outbound",
)


def prime(function: Function, clients: Clients) -> None:
    own = pkgutil.walk_packages(importlib.import_module(function.package).__path__, f"{function.package}.")
    for name in (*_IMPORTED_ON_FIRST_USE, *(module.name for module in own if not module.name.endswith(".entry"))):
        importlib.import_module(name)
    if function.speaks_http:
        import anyio

        # It finds that out by importing them.
        anyio.get_available_backends()
    _build_models(BaseModel)
    if function.kind == "family":
        for tool in importlib.import_module(f"{function.package}.tools").TOOLS:
            tool.result_adapter.rebuild()
    for service in function.services:
        clients.load_description(service)


def _build_models(base: type[BaseModel]) -> None:
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        _build_models(model)
