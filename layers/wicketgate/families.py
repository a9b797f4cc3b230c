"""Finds families. Ours are the entry points in pyproject.toml, and a config can add more. Nothing else is loaded."""

import importlib
import importlib.metadata
import importlib.util
import re
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from wicketgate.errors import OperatorError, shorten

if TYPE_CHECKING:
    from wicketgate.manifest import Manifest

PACKAGE_NAME = r"[a-z][a-z0-9_]{0,63}"
REQUIREMENTS_FILE = "requirements.txt"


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


def folder_of(package: str) -> Path | None:
    """Where an import would find the package, or has found it. Nothing is run."""
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent.resolve() if spec and spec.origin else None


def load_added(package: str, beside: Path | None) -> "Manifest":
    """Runs the code of a package that is installed or lies in the folder `beside`, which stays off `sys.path`."""
    from wicketgate.manifest import Manifest

    folder = _locate(package, beside)
    try:
        if package not in sys.modules:
            _import_from(folder, package)
        manifest = manifest_of(package)
        importlib.import_module(f"{package}.tools").TOOLS  # noqa: B018
    except Exception as error:
        raise OperatorError(f"The family {package} cannot be loaded: {_explained(error, folder)}") from None
    if not isinstance(manifest, Manifest) or manifest.package != package:
        raise OperatorError(f'{folder / "manifest.py"} must set MANIFEST to a Manifest whose package is "{package}".')
    if type(manifest) is not Manifest:
        # A subclass could override `key_prefix`, from which the role's reach in shared tables follows.
        raise OperatorError(f"{folder / 'manifest.py'} must use Manifest itself, and no subclass of it.")
    return manifest


def _locate(package: str, beside: Path | None) -> Path:
    if not re.fullmatch(PACKAGE_NAME, package):
        raise OperatorError(f"families: {shorten(package)!r} is not the name of a package, such as acme_tickets.")
    if package in own_packages().values():
        raise OperatorError(f"families: {package} is part of Wicketgate, and needs no entry.")
    installed = folder_of(package)
    local = (beside / package).resolve() if beside and (beside / package / "__init__.py").is_file() else None
    if local and installed and local != installed:
        raise OperatorError(f"families: {package} is both in {local} and in {installed}. Rename or remove one.")
    folder = local or installed
    if folder is None:
        raise OperatorError(f"families: {package} is not installed, and no {package}/__init__.py is beside the config.")
    if missing := [name for name in ("manifest.py", "tools.py", "app.py") if not (folder / name).is_file()]:
        raise OperatorError(f"families: {package} is not a family, since {folder} has no {missing[0]}.")
    return folder


def _import_from(folder: Path, package: str) -> None:
    spec = importlib.util.spec_from_file_location(package, folder / "__init__.py")
    if spec is None or spec.loader is None:
        raise ImportError(f"{folder} is not a package")
    sys.modules[package] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[package])
    except BaseException:
        del sys.modules[package]
        raise


def _explained(error: Exception, folder: Path) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).is_relative_to(folder)]
    text = f"{type(error).__name__}: {error}" + (
        f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    )
    if isinstance(error, ModuleNotFoundError):
        text += f". Its code runs here too, so install {folder / REQUIREMENTS_FILE} where Wicketgate is installed."
    return text
