"""Finds families. Ours are the entry points in pyproject.toml, and a config can add more. Nothing else is loaded."""

import importlib
import importlib.metadata
import importlib.util
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wicketgate.manifest import Manifest


@cache
def own_packages() -> dict[str, str]:
    """By the family's name. Only Wicketgate's own distribution is asked, so no other can add itself."""
    listed = importlib.metadata.distribution("wicketgate").entry_points.select(group="wicketgate.families")
    return {entry.name: entry.value for entry in listed}


def own_manifests() -> "tuple[Manifest, ...]":
    return tuple(map(manifest_of, own_packages().values()))


def manifest_of(package: str) -> "Manifest":
    manifest: Manifest = importlib.import_module(f"{package}.manifest").MANIFEST
    return manifest


def operator_module(package: str, name: str) -> ModuleType | None:
    """A module of a family's `operator` folder, all of which are optional."""
    path = f"{package}.operator.{name}"
    exists = importlib.util.find_spec(f"{package}.operator") and importlib.util.find_spec(path)
    return importlib.import_module(path) if exists else None
