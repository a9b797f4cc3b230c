"""The commands of docs/sam.md, as far as they go without Docker."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from tests.infra.test_bundles import assert_handled
from tests.outside.emulated_account import ROOT, run
from tests.outside.npm import TOOLS
from tests.support.everything import default_config
from tests.support.programs import require_node
from wicketgate_infra.bundling import DEFAULT_CACHE

pytestmark = pytest.mark.outside

SAM_VERSION = "1.170.0"
RUNTIME_CLIENT_VERSION = "4.2.3"
WICKETGATE = Path(sys.executable).with_name("wicketgate")
OWN_NETWORK = ("unshare", "--user", "--map-root-user", "--net")
USERS_OWN = {
    "AWS_ACCESS_KEY_ID": "users-own-key",
    "AWS_SECRET_ACCESS_KEY": "users-own-secret",
    "AWS_SESSION_TOKEN": "users-own-token",
    "AWS_DEFAULT_REGION": "eu-west-1",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require_node()
    stack = tmp_path_factory.mktemp("dev")
    with subprocess.Popen([WICKETGATE, "dev", "--port", "0", "--dir", stack], stdout=subprocess.PIPE) as process:
        try:
            assert b"Wicketgate is at" in process.stdout.readline()
            run(WICKETGATE, "dev-template", "--dir", stack, cwd=ROOT)
            yield stack / "sam-local"
        finally:
            process.terminate()
    assert list(stack.iterdir()) == []


@pytest.fixture(scope="module")
def containers(folder):
    venv = TOOLS / f"sam-{SAM_VERSION}"
    run(uv.find_uv_bin(), "venv", "--allow-existing", "--no-project", "--python", sys.executable, venv)
    run(uv.find_uv_bin(), "pip", "install", "--python", venv, f"aws-sam-cli=={SAM_VERSION}")
    commands = re.findall(r"^sam local invoke .*\n", (ROOT / "docs" / "sam.md").read_text(), re.MULTILINE)
    environment = os.environ | USERS_OWN | {"__SAM_CLI_APP_DIR": str(venv / "settings")}
    resolver = (venv / "bin" / "python", Path(__file__).with_name("sam_resolve.py"))
    return json.loads(run(*resolver, input="".join(commands), cwd=folder, env=environment))


@pytest.fixture(scope="module")
def invoke():
    if subprocess.run(["env", *OWN_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs `unshare` and the right to make a user namespace")
    client = TOOLS / f"awslambdaric-{RUNTIME_CLIENT_VERSION}"
    package = f"awslambdaric=={RUNTIME_CLIENT_VERSION}"
    run(uv.find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", client, package)

    def invoke(container, events):
        job = json.dumps(container | {"events": events, "client": str(client)})
        return json.loads(run(*OWN_NETWORK, sys.executable, Path(__file__).with_name("runtime_api.py"), input=job))

    return invoke


@pytest.mark.parametrize("function", default_config().functions, ids=lambda function: function.name)
def test_a_function_handles_each_of_its_events_from_a_network_of_its_own(function, folder, containers, invoke):
    container = containers[function.name]
    files = sorted((folder / "events" / function.name).iterdir())
    events = [json.loads(file.read_bytes()) for file in files]

    replies = invoke(container, events)

    assert folder / container["event"] in files
    assert container["mountsLinks"] == any(path.is_symlink() for path in Path(container["code"]).iterdir())
    for file, event, reply in zip(files, events, replies, strict=True):
        assert "response" in reply, reply
        assert_handled(file.stem, event, reply["response"])
        if function.sandbox:
            assert reply["response"]["exitCode"] == 0, reply


def test_no_function_gets_a_placeholder_or_anything_of_the_users_own_account(folder, containers):
    overrides = json.loads((folder / "env.json").read_bytes())["Parameters"]
    for container in containers.values():
        variables = container["variables"]
        ours = {name: value for name, value in variables.items() if name.startswith("WICKETGATE_")}

        assert ours.items() <= overrides.items()
        assert not set(USERS_OWN.values()) & set(variables.values())


def test_a_forgotten_option_is_named(containers, invoke):
    front = containers["front"]
    (without_variables,) = invoke(front | {"variables": front["variables"] | {"LOCAL_STACK_PORTS": ""}}, [{}])
    link = Path(front["code"], "local-stack")
    hidden = link.rename(link.with_name("not-mounted"))
    try:
        (without_mount,) = invoke(front, [{}])
    finally:
        hidden.rename(link)

    assert "--env-vars" in without_variables["error"]["errorMessage"]
    assert "--mount-symlinks" in without_mount["error"]["errorMessage"]


def test_tokens_and_sockets_are_private_and_the_relay_stays_out_of_deployable_bundles(folder):
    for path in (folder, folder / "local-stack", folder / "events" / "front" / "tools-call.json"):
        assert path.stat().st_mode & 0o077 == 0
    assert list(folder.glob("*/local_relay.py"))
    assert not list((ROOT / DEFAULT_CACHE).glob("*/local_relay.py"))
