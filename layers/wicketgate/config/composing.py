"""Makes the one model that knows the settings of every family, and so can refuse all others."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, create_model

from wicketgate.config import Config
from wicketgate.config.base import Extensible, Section
from wicketgate.config.confining import confine, confine_alarms
from wicketgate.config.grants import Grant
from wicketgate.errors import OperatorError
from wicketgate.families import load_added, own_manifests
from wicketgate.manifest import Manifest

ExtensibleT = TypeVar("ExtensibleT", bound=Extensible)
Unknown = Literal["forbid", "allow"]


def parse_whole(document: Mapping[str, Any], file: Path | None, given: Sequence[Manifest]) -> Config:
    listed = listed_families(document, file)
    manifests = tuple(dict.fromkeys((*own_manifests(), *listed, *given)))
    document = {**document, "families": [manifest.package for manifest in listed]}
    context = {"document": document, "file": file, "manifests": manifests}
    config = whole_model(manifests).model_validate(document, context=context)
    for manifest in filter(config.enables, listed):
        confine_alarms(manifest, config)
    return config


def parse_deployed(document: Mapping[str, Any], scopes: Sequence[str], trusted: Sequence[Manifest]) -> Config:
    """Loads nothing that the document names. Settings of families that are not `trusted` stay opaque."""
    manifests = (*own_manifests(), *trusted)
    known = {scope for manifest in manifests for scope in (*manifest.scopes, *manifest.scopes_from(document))}
    model = _model(manifests, "allow")
    model.opaque_scopes = tuple(scope for scope in scopes if scope not in known)
    return model.model_validate(document)


def listed_entries(document: Mapping[str, Any]) -> Sequence[str]:
    entries = document.get("families", ())
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, str) for entry in entries):
        raise OperatorError('families must be a list of packages, such as ["acme_tickets"].')
    return entries


def listed_families(document: Mapping[str, Any], file: Path | None) -> list[Manifest]:
    """Runs their code. Without a file, an entry may be a folder, as in a dump for this machine."""
    manifests: list[Manifest] = []
    for entry in dict.fromkeys(listed_entries(document)):
        if file is None and Path(entry).is_absolute():
            manifest = load_added(Path(entry).name, Path(entry).parent)
        else:
            manifest = load_added(entry, file.parent if file else None)
        confine(manifest, (*own_manifests(), *manifests))
        manifests.append(manifest)
    return manifests


@cache
def whole_model(manifests: tuple[Manifest, ...]) -> type[Config]:
    return _model(manifests, "forbid")


def _model(manifests: tuple[Manifest, ...], unknown: Unknown) -> type[Config]:
    grant: Any = _extended(Grant, (manifest.grant for manifest in manifests), unknown)
    model = _extended(Config, (manifest.sections for manifest in manifests), unknown, grants=(tuple[grant, ...], ()))
    model.manifests = manifests
    return model


def _extended(
    base: type[ExtensibleT], parts: Iterable[type[Section] | None], unknown: Unknown, **fields: Any
) -> type[ExtensibleT]:
    fields |= {name: (field.annotation, field) for part in parts if part for name, field in part.model_fields.items()}
    settings = ConfigDict(extra=unknown)
    return create_model(base.__name__, __base__=base, __doc__=base.__doc__, __config__=settings, **fields)
