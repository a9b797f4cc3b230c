"""pyproject.toml against what the code imports, and against CI's pins."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wicketgate_infra.bundling import REQUIREMENTS

ROOT = Path(__file__).parents[1]
TEXT = (ROOT / "pyproject.toml").read_text("utf-8")
INSTALLED = tomllib.loads(TEXT)["project"]["dependencies"]
DEPLOYED = [line for line in INSTALLED if f'"{line}"' in TEXT.partition("# The stack")[0]]
DEVELOPMENT = tomllib.loads(TEXT)["dependency-groups"]["dev"]
PROVIDERS = packages_distributions()
# zoneinfo reads the one, and moto's server imports the other.
NEEDED_WITHOUT_AN_IMPORT = {"tzdata", "flask-cors"}
RUN_AS_PROGRAMS = {"import-linter", "mypy", "pytest-xdist", "ruff"}


def files_in(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*.py")]


PRODUCT = files_in("layers", "functions", "infra", "cli")
BUNDLED = [path for path in files_in("layers", "functions") if "operator" not in path.relative_to(ROOT).parts]
PLUGINS = tomllib.loads(TEXT)["project"]["entry-points"]["pytest11"].values()
LOADED_BY_PYTEST = {ROOT / "cli" / f"{module.replace('.', '/')}.py" for module in PLUGINS}
# These run in environments of their own.
ELSEWHERE = {
    *ROOT.glob("benchmarks/peers/*_*[a-z].py"),
    ROOT / "tests/outside/sam_resolve.py",
    ROOT / "tests/outside/agent_sdks_client.py",
}
CHECKS = set(files_in("tests", "benchmarks", "harness", "scripts")) - ELSEWHERE


def names_of(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def imported_by(files):
    """Each outside module, with the distributions that provide it."""
    modules = set()
    for node in (node for path in files for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            modules.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    own = {path.parent.name for path in (*ROOT.glob("*/*.py"), *ROOT.glob("*/wicketgate*/__init__.py"))}
    outside = modules - own - sys.stdlib_module_names
    return {module: set(map(canonicalize_name, PROVIDERS.get(module, ()))) for module in outside}


def undeclared(files, requirements):
    return {module for module, providers in imported_by(files).items() if not providers & names_of(requirements)}


def unused(requirements, files):
    return names_of(requirements).difference(*imported_by(files).values())


def pins_in(path):
    return set(re.findall(r"^([a-z0-9-]+)==(\S+)", path.read_text("utf-8"), re.MULTILINE))


def test_what_is_imported_is_declared():
    assert undeclared(BUNDLED, DEPLOYED) == set()
    assert undeclared(set(PRODUCT) - LOADED_BY_PYTEST, INSTALLED) == set()
    assert undeclared(LOADED_BY_PYTEST, [*INSTALLED, "pytest"]) == set()
    assert undeclared(CHECKS, INSTALLED + DEVELOPMENT) == set()


def test_what_is_declared_is_used():
    assert unused(DEPLOYED, BUNDLED) <= NEEDED_WITHOUT_AN_IMPORT
    assert unused(INSTALLED, PRODUCT) == NEEDED_WITHOUT_AN_IMPORT
    assert unused(DEVELOPMENT, CHECKS) == RUN_AS_PROGRAMS


def test_ci_pins_every_dependency_as_it_is_deployed_and_names_no_host_or_path():
    constraints = ROOT / ".ci" / "constraints.txt"
    pins = pins_in(constraints)

    for requirement in map(Requirement, INSTALLED + DEVELOPMENT):
        assert dict(pins)[requirement.name] in requirement.specifier, "Run .ci/renew-constraints"
    assert pins_in(REQUIREMENTS) <= pins, "Run .ci/renew-constraints"
    assert "/" not in constraints.read_text("utf-8").replace(".ci/renew-constraints", "")
