import dataclasses
import importlib.util
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import uv
from packaging.requirements import Requirement

from tests.support.complete_stack import complete_stack
from tests.support.everything import DOCS_LOCK, FUNCTIONS, complete_document, default_config
from wicketgate.config import Config
from wicketgate.door import CONSOLE, FRONT
from wicketgate.errors import OperatorError
from wicketgate.manifest import Function
from wicketgate.settings import (
    CONSOLE_CLIENT,
    DEPLOYMENT_FILE,
    LAYER_VERSION,
    POOL_CLIENT,
    POOL_ISSUER,
    PUBLIC_URL,
    variable_name,
)
from wicketgate_infra.bundling import DEFAULT_CACHE, REQUIREMENTS, Bundler, Platform
from wicketgate_servers.config import LOCK_FILE

ROOT = Path(__file__).parents[2]
EVENTS_URL = "https://wicketgate.example.com/mcp"
TOKEN_PLACEHOLDER = "PASTE_TOKEN_HERE"
REFUSED_EVENTS = {"no-token": 401, "link-before-sign-in": 303}
UNCHECKED_HASH = (1).to_bytes(4, "little")
SERVICES = {service for function in FUNCTIONS for service in function.services}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with complete_stack(tmp_path_factory.mktemp("project")) as running:
        yield running


@pytest.fixture(scope="module")
def bundler():
    return Bundler(Platform(), ROOT / DEFAULT_CACHE)


@pytest.fixture(scope="module")
def layer(bundler):
    return bundler.layer(default_config())


@pytest.fixture
def sample(tmp_path, monkeypatch):
    """A function whose source the test may edit, and the file to edit."""
    source = tmp_path / "source" / "sample_family" / "__init__.py"
    source.parent.mkdir(parents=True)
    source.write_text("ANSWER = 1\n")
    monkeypatch.syspath_prepend(tmp_path / "source")
    return Function("sample", "sample_family", "A sample"), source


def run_alone(*arguments, **options):
    """Python with neither site-packages nor the checkout on its path."""
    done = subprocess.run([sys.executable, "-I", "-S", "-B", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def lambda_environment(stack, function):
    names = [access.resource for access in function.access]
    names += [POOL_ISSUER, POOL_CLIENT] if function.name == FRONT.name else []
    names += [POOL_ISSUER, CONSOLE_CLIENT] if function.name == CONSOLE.name else []
    names += [LAYER_VERSION] if any(access.unprefixed_keys for access in function.access) else []
    resources = {name: value for name, value in stack.settings.resources.items() if name in names}
    variables = {variable_name(name): value for name, value in (resources | {PUBLIC_URL: EVENTS_URL}).items()}
    return os.environ | variables | {"AWS_ENDPOINT_URL": stack.aws_url, "AWS_ACCESS_KEY_ID": function.name}


def assert_handled(name, event, reply):
    if "requestContext" in event:
        assert reply["statusCode"] == REFUSED_EVENTS.get(name, 200), reply
        if event["rawPath"] == "/mcp" and name not in REFUSED_EVENTS:
            assert not json.loads(reply["body"])["result"].get("isError"), reply
    elif "tool" in event:
        assert json.loads(reply.get("result", "null")), reply
    # A job reports failure by raising, which ends the process.


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_a_bundle_handles_each_of_its_events_twice_with_only_its_layer(function, stack, bundler, layer):
    token = dataclasses.replace(stack.signer, resource=EVENTS_URL).token()
    files = sorted((ROOT / "events" / function.name).glob("*.json"))
    assert files, f"events/{function.name} has no events"
    twice = [file for file in files for _ in range(2)]
    events = [json.loads(file.read_text().replace(TOKEN_PLACEHOLDER, token)) for file in twice]

    outcome = run_alone(
        Path(__file__).with_name("run_bundle.py"),
        *(bundler.function(function, stack.settings.config), layer, function.handler),
        input=json.dumps(events),
        env=lambda_environment(stack, function),
    )

    for file, event, reply in zip(twice, events, outcome["replies"], strict=True):
        assert_handled(file.stem, event, reply)
    assert outcome["compiled"] == []
    assert {schedule.job for schedule in function.schedules} == {event["job"] for event in events if "job" in event}


def test_a_bundle_holds_its_own_package_and_only_the_front_has_the_catalogue(stack, bundler):
    for function in FUNCTIONS:
        bundle = bundler.function(function, stack.settings.config)
        deployment = json.loads((bundle / DEPLOYMENT_FILE).read_bytes())
        beside = {DEPLOYMENT_FILE, LOCK_FILE} if function.name == "servers" else {DEPLOYMENT_FILE}

        assert {path.name for path in bundle.iterdir()} == {function.package.partition(".")[0], *beside}
        assert function.sandbox or Config.parse(deployment["config"]).digest == stack.settings.config.digest
        assert bool(deployment.get("catalogue")) == (function.name == FRONT.name)


def test_every_module_of_the_layer_has_bytecode_that_survives_zipping(layer):
    sources = list(layer.rglob("*.py"))
    assert layer / "python" / "wicketgate" / "door.py" in sources
    for source in sources:
        header = Path(importlib.util.cache_from_source(source)).read_bytes()[:8]
        assert header == importlib.util.MAGIC_NUMBER + UNCHECKED_HASH, source


def test_the_layer_leaves_out_what_no_function_uses(layer):
    packages = {path.name for path in (layer / "python").iterdir()}
    models = {path.name for path in (layer / "python" / "botocore" / "data").iterdir() if path.is_dir()}

    assert not packages & {"uvicorn", "click", "moto", "aws_cdk", "wicketgate_cli", "wicketgate_infra", "bin"}
    assert models == SERVICES
    assert {"lambda", "s3"} <= models


def test_the_slimmed_aws_models_give_the_same_endpoints_and_operations_as_botocores_own(layer):
    describe = (
        "import json, sys; sys.path.insert(0, sys.argv[1]); import botocore.session\n"
        "session = botocore.session.get_session()\n"
        "clients = [session.create_client(name, 'eu-central-1') for name in sys.argv[2:]]\n"
        "print(json.dumps([[client.meta.endpoint_url, client.meta.method_to_api_mapping] for client in clients]))"
    )
    installed = Path(importlib.util.find_spec("botocore").origin).parents[1]
    slimmed, whole = (run_alone("-c", describe, site, *sorted(SERVICES)) for site in (layer / "python", installed))

    for (endpoint, operations), (expected_endpoint, expected_operations) in zip(slimmed, whole, strict=True):
        assert endpoint == expected_endpoint
        # The installed botocore may be newer than the pinned one.
        assert operations and operations.items() <= expected_operations.items()


def test_a_bundle_is_built_again_only_when_its_code_or_config_changes(sample, tmp_path):
    function, source = sample
    bundler, config = Bundler(Platform(), tmp_path / "cache"), Config.parse({})
    first = bundler.function(function, config)
    (first / "marker").touch()

    assert (bundler.function(function, config) / "marker").exists()
    assert bundler.function(function, Config.parse({"server": {"burst": 7}})) != first
    source.write_text("ANSWER = 2\n")
    assert (bundler.function(function, config) / "sample_family" / "__init__.py").read_text() == "ANSWER = 2\n"


def test_a_changed_lock_file_changes_the_digest_and_what_the_front_lists_and_the_family_holds(bundler, tmp_path):
    (lock := tmp_path / LOCK_FILE).write_text(DOCS_LOCK.read_text().replace("Finds pages.", "Finds drafts."))
    before, after = (Config.parse(complete_document(lock=each)) for each in (DOCS_LOCK, lock))

    def bundled(config, name, file):
        (function,) = (each for each in config.functions if each.name == name)
        return (bundler.function(function, config) / file).read_text()

    assert before.digest != after.digest
    for place in (("front", DEPLOYMENT_FILE), ("servers", LOCK_FILE)):
        assert ["Finds drafts." in bundled(config, *place) for config in (before, after)] == [False, True]
    assert str(tmp_path) not in bundled(after, "servers", DEPLOYMENT_FILE)

    lock.write_text(DOCS_LOCK.read_text())
    with pytest.raises(OperatorError, match="has changed just now"):
        bundled(after, "servers", LOCK_FILE)


def test_hidden_files_stay_out_of_a_bundle(sample, tmp_path):
    function, source = sample
    source.with_name(".env").write_text("TOKEN=secret")

    bundle = Bundler(Platform(), tmp_path / "cache").function(function, Config.parse({}))

    assert {path.name for path in (bundle / "sample_family").iterdir()} == {"__init__.py", "__pycache__"}


def test_a_failed_build_names_its_cause_and_leaves_nothing_in_the_cache(sample, tmp_path):
    function, source = sample
    source.write_text("def broken(:\n")

    with pytest.raises(OperatorError, match=r"(?s)could not compile bytecode.*SyntaxError"):
        Bundler(Platform(), tmp_path / "cache").function(function, Config.parse({}))
    assert list((tmp_path / "cache").iterdir()) == []


def test_bytecode_comes_from_the_target_python_and_not_from_the_one_that_builds(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    other = "3.13" if Platform().python == "3.11" else "3.11"
    if subprocess.run([uv.find_uv_bin(), "python", "find", "--no-project", other], capture_output=True).returncode:
        pytest.skip(f"needs Python {other}")

    bundle = Bundler(Platform(other), tmp_path / "cache").function(sample[0], Config.parse({}))

    (bytecode,) = bundle.rglob("*.pyc")
    assert bytecode.name == f"__init__.cpython-{other.replace('.', '')}.pyc"
    assert bytecode.read_bytes()[:4] != importlib.util.MAGIC_NUMBER


def test_the_pins_satisfy_the_deployed_dependencies_and_name_no_registry():
    pyproject, pinned = (ROOT / "pyproject.toml").read_text(), REQUIREMENTS.read_text()
    section = pyproject.partition("# Deployed")[2].partition("# The stack")[0]
    deployed = [Requirement(line) for line in tomllib.loads(pyproject)["project"]["dependencies"] if line in section]
    pins = dict(re.findall(r"^([a-z0-9-]+)==(\S+)", pinned, re.MULTILINE))

    assert deployed
    for requirement in deployed:
        assert pins[requirement.name] in requirement.specifier
    assert "://" not in pinned
