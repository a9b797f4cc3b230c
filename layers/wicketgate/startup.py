"""How every function but a sandboxed one starts. It imports late, so that `start` decides how the imports run."""

import gc
import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def start(entry_file: str, environment: Mapping[str, str]) -> Callable[[Any, Any], Any]:
    """The Lambda handler for the package that holds `entry_file`."""
    package = Path(entry_file).parent.name
    with _without_collecting(), _deferring_models():
        from wicketgate.assembly import assemble
        from wicketgate.clients import Clients
        from wicketgate.door import FUNCTIONS
        from wicketgate.settings import Settings
        from wicketgate.telemetry import observed

        shared = {function.package: function for function in FUNCTIONS}
        function = shared.get(package) or importlib.import_module(f"{package}.manifest").MANIFEST
        settings, clients = Settings.load(environment, entry_file), Clients()
        handler = assemble(function, settings, clients)
        if function.speaks_http:
            from mangum import Mangum

            handler = Mangum(handler, lifespan="off")
        if environment.get("AWS_LAMBDA_INITIALIZATION_TYPE") == "snap-start":
            from wicketgate.priming import prime

            prime(function, clients)
        return observed(handler, settings, package)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """What imports make lives as long as the process, so the collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _deferring_models() -> Iterator[None]:
    """The MCP SDK declares over 500 models, and a request uses a few. Subclasses inherit the setting."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
