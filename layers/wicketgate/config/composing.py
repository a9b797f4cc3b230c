"""Makes the one model that knows the settings of every family, and so can refuse all others."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, create_model

from wicketgate.config import Config
from wicketgate.config.base import Extensible, Section
from wicketgate.config.grants import Grant
from wicketgate.manifest import Manifest

ExtensibleT = TypeVar("ExtensibleT", bound=Extensible)


@cache
def whole_model(manifests: tuple[Manifest, ...]) -> type[Config]:
    grant: Any = _extended(Grant, (manifest.grant for manifest in manifests))
    model = _extended(Config, (manifest.sections for manifest in manifests), grants=(tuple[grant, ...], ()))
    model.manifests = manifests
    return model


def _extended(base: type[ExtensibleT], parts: Iterable[type[Section] | None], **fields: Any) -> type[ExtensibleT]:
    fields |= {name: (field.annotation, field) for part in parts if part for name, field in part.model_fields.items()}
    closed = ConfigDict(extra="forbid")
    return create_model(base.__name__, __base__=base, __doc__=base.__doc__, __config__=closed, **fields)
