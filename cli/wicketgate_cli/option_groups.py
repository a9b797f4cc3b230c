"""Lets several commands share a group of options."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., Any]


def with_options(read: Callable[..., Any], argument: str) -> Callable[[Command], Command]:
    """Gives a command the keyword parameters of `read` as options, and hands it `read`'s result as `argument`."""
    shared = inspect.signature(read).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            group = read(**{name: arguments.pop(name) for name in shared})
            return command(**arguments, **{argument: group})

        listed = inspect.signature(command).parameters.values()
        own = (each for each in listed if each.name != argument and each.kind != each.VAR_KEYWORD)
        parameters = [*own, *shared.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
