"""Builds the layer and the functions' bundles with uv. It needs neither Docker nor CDK.

Each result is a folder named after a hash of its inputs, so building the same thing again costs only that hash.
"""

import hashlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import uv

from wicketgate import door
from wicketgate.config import Config
from wicketgate.config.base import LocalFile
from wicketgate.errors import OperatorError
from wicketgate.families import REQUIREMENTS_FILE
from wicketgate.manifest import Function, Manifest, Sandbox
from wicketgate.settings import DEPLOYMENT_FILE, deployment_document
from wicketgate_infra import aws_models
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.pins import Pin, beyond_the_layer, read_pins

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
DEFAULT_CACHE = Path(".wicketgate", "bundles")
LAMBDA_PYTHON = "3.13"
_LAYER_PACKAGE = "wicketgate"
_OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_PROGRAMS = "programs"
_ENTRY = b"import os\n\nfrom wicketgate.startup import start\n\nhandler = start(__file__, os.environ)\n"


@dataclass(frozen=True)
class Platform:
    """What a bundle will run on. The default is this interpreter on this machine."""

    python: str = _OWN_PYTHON
    wheels: str | None = None
    """A value of uv's `--python-platform`."""

    @classmethod
    def of_lambda(cls, architecture: str) -> "Platform":
        machines = {"x86_64": "x86_64", "arm64": "aarch64"}
        return cls(LAMBDA_PYTHON, f"{machines[architecture]}-manylinux_2_34")


class Bundler:
    def __init__(self, platform: Platform, cache: Path = DEFAULT_CACHE) -> None:
        self._platform = platform
        self._cache = cache.absolute()

    def layer(self, config: Config) -> Path:
        """`python/` holds the shared package and everything from the requirements."""
        dependencies = self._dependencies(config)
        files = _package_files(_LAYER_PACKAGE)

        def build(folder: Path) -> None:
            self._write_code(files, folder / "python", "/opt/python")
            # Links keep a change to our own code from costing another copy of the dependencies.
            shutil.copytree(dependencies, folder / "python", copy_function=os.link, dirs_exist_ok=True)

        return self._cached("layer", {"dependencies": dependencies.name.encode(), **files}, build)

    def function(self, function: Function, config: Config) -> Path:
        """The function's package beside its deployment file."""
        if function.sandbox:
            return self._sandboxed(function, function.sandbox, config)
        catalogue = build_catalogue(config.functions) if function.kind == "front" else []
        files = _package_files(function.package) | {DEPLOYMENT_FILE: deployment_document(config, catalogue).encode()}
        if isinstance(function, Manifest) and function.bundled_file_from:
            local: LocalFile = config.setting(function.bundled_file_from)
            if local.path is None or (content := local.read()) is None:
                raise OperatorError(f"{local.path or function.bundled_file_from} is missing, or has changed just now.")
            files[local.path.name] = content
        if function.package in config.families:
            return self._added(function, files)
        return self._cached(function.name, files, lambda folder: self._write_code(files, folder, "/var/task"))

    def _added(self, function: Function, files: dict[str, bytes]) -> Path:
        """An added family needs no entry.py, and its bundle holds its own requirements."""
        files = {f"{function.package}/entry.py": _ENTRY, **files}
        source = f"{function.package}/{REQUIREMENTS_FILE}"
        pins = read_pins(files.get(source, b"").decode("utf-8-sig", errors="replace"), source)
        installed = self._own_requirements(pins, source) if pins else None

        def build(folder: Path) -> None:
            self._write_code(files, folder, "/var/task")
            if installed:
                if (installed / function.package).exists():
                    raise OperatorError(f"{source} installs a package that is also named {function.package}.")
                shutil.copytree(installed, folder, copy_function=os.link, dirs_exist_ok=True)

        return self._cached(function.name, files | {"installed": installed.name.encode() if installed else b""}, build)

    def _own_requirements(self, pins: list[Pin], source: str) -> Path:
        layer = read_pins(REQUIREMENTS.read_text("utf-8"), REQUIREMENTS.name)
        own = beyond_the_layer(pins, layer, source)

        def build(folder: Path) -> None:
            listed = folder.with_name(REQUIREMENTS_FILE)
            listed.write_text("\n".join(pin.line for pin in pins), encoding="utf-8")
            resolved = folder.with_name("resolved.txt")
            _uv(
                f"find wheels for {source} that suit Lambda and the versions in Wicketgate's layer",
                *("pip", "compile", listed, "--constraints", REQUIREMENTS, "--output-file", resolved),
                *("--no-header", "--no-annotate", *self._wheel_options),
            )
            named = {pin.name for pin in (*pins, *layer)}
            if loose := [pin.line for pin in read_pins(resolved.read_text("utf-8"), source) if pin.name not in named]:
                raise OperatorError(f"{source} must also pin what its packages need. Add: {', '.join(loose)}")
            listed.write_text("\n".join(pin.line for pin in own), encoding="utf-8")
            folder.mkdir()
            self._install(source, listed, folder)
            self._compile(folder, "/var/task")

        inputs = {"layer": REQUIREMENTS.read_bytes(), "pins": "\n".join(pin.line for pin in pins).encode()}
        return self._cached("requirements", inputs, build)

    @property
    def _wheel_options(self) -> list[str]:
        wheels = ["--python-platform", self._platform.wheels] if self._platform.wheels else []
        return [
            "--only-binary",
            ":all:",
            "--python",
            sys.executable,
            "--python-version",
            self._platform.python,
            *wheels,
        ]

    def _install(self, what: str, requirements: Path, folder: Path, *options: str) -> None:
        _uv(
            f"install {what}",
            *("pip", "install", "--requirements", requirements, "--target", folder, "--link-mode", "copy"),
            *("--no-deps", *options, *self._wheel_options),
        )
        # Scripts name this machine's interpreter, and so do their hashes in each RECORD.
        shutil.rmtree(folder / "bin", ignore_errors=True)
        for leftover in (*folder.glob("*.dist-info/RECORD"), *folder.glob(".lock")):
            leftover.unlink()

    def _sandboxed(self, function: Function, sandbox: Sandbox, config: Config) -> Path:
        """Its programs can read this bundle, so of the config it holds one section."""
        deployment = json.dumps({"config": {sandbox.section: config.document()[sandbox.section]}})
        files = _package_files(function.package) | {DEPLOYMENT_FILE: deployment.encode()}
        source = config.setting(sandbox.programs_from)
        programs = _programs(source, sandbox.programs_from) if source else {}

        def build(folder: Path) -> None:
            self._write_code(files, folder, "/var/task")
            for name, (mode, content) in programs.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
                (folder / name).chmod(mode)

        inputs = {f"{name} {mode:o}": content for name, (mode, content) in programs.items()}
        return self._cached(function.name, files | inputs, build)

    def _dependencies(self, config: Config) -> Path:
        # Also those of families that are off, so that turning one on does not build everything again.
        services = {
            service
            for function in (*door.FUNCTIONS, *config.manifests, *config.functions)
            for service in function.services
        }

        def build(folder: Path) -> None:
            self._install("the functions' dependencies", REQUIREMENTS, folder, "--require-hashes")
            aws_models.keep_only(services, folder)
            self._compile(folder, "/opt/python")

        inputs = {"requirements": REQUIREMENTS.read_bytes(), "services": " ".join(sorted(services)).encode()}
        return self._cached("dependencies", inputs, build)

    def _cached(self, name: str, inputs: Mapping[str, bytes], build: Callable[[Path], None]) -> Path:
        recipe = (Path(file).read_bytes() for file in (__file__, aws_models.__file__))
        contents = (part for path in sorted(inputs) for part in (path.encode(), inputs[path]))
        folder = self._cache / f"{name}-{_digest([repr(self._platform).encode(), *recipe, *contents])}"
        if not folder.is_dir():
            self._cache.mkdir(parents=True, exist_ok=True)
            # The folder gets its name only once complete, so an interrupted build is never taken for a finished one.
            with tempfile.TemporaryDirectory(dir=self._cache, prefix="unfinished-") as scratch:
                unfinished = Path(scratch, name)
                build(unfinished)
                try:
                    unfinished.rename(folder)
                except OSError:
                    if not folder.is_dir():  # Otherwise another process has just built the same.
                        raise
        return folder

    def _write_code(self, files: Mapping[str, bytes], folder: Path, mounted_at: str) -> None:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        self._compile(folder, mounted_at)

    def _compile(self, folder: Path, mounted_at: str) -> None:
        """Lambda cannot save bytecode, and zipping changes the file times that ordinary bytecode is checked against."""
        version = self._platform.python
        _uv(
            f"compile bytecode with Python {version}",
            # uv finds that version on this machine, or else fetches it.
            *("run", "--no-project", "--python", sys.executable if version == _OWN_PYTHON else version),
            *("python", "-I", "-m", "compileall", "-q", "-j0", "--invalidation-mode", "unchecked-hash"),
            *("-s", folder, "-p", mounted_at, folder),
        )


def _package_files(package: str) -> dict[str, bytes]:
    """Found as an import would find them, so that an installed wheel works as well as a checkout."""
    spec = importlib.util.find_spec(package.partition(".")[0])
    if spec is None or spec.origin is None:
        raise OperatorError(f"The package {package} is not installed. Run `uv sync`.")
    root = Path(spec.origin).parent
    deployed = (path for path in _visible(root) if path.is_file() and not path.is_relative_to(root / "operator"))
    return {path.relative_to(root.parent).as_posix(): path.read_bytes() for path in deployed}


def _programs(folder: Path, setting: str) -> dict[str, tuple[int, bytes]]:
    """The mode and content of each of the operator's files, by its name in the bundle."""
    programs = {}
    for path in _visible(folder):
        if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
            raise OperatorError(f"{setting}: {path} is a link, and not to a file in the folder. Put a copy there.")
        if path.is_file():
            # Lambda runs as a user who does not own the files.
            mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
            programs[Path(_PROGRAMS, path.relative_to(folder)).as_posix()] = (mode, path.read_bytes())
    return programs


def _visible(root: Path) -> Iterable[Path]:
    """Hidden files are an editor's or the operator's, and may be a .env."""
    for path in root.rglob("*"):
        if not any(part == "__pycache__" or part.startswith(".") for part in path.relative_to(root).parts):
            yield path


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:32]


def _uv(purpose: str, *arguments: str | Path) -> None:
    done = subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OperatorError(f"uv could not {purpose}:\n{done.stdout}{done.stderr}".rstrip())
