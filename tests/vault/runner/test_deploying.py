"""The operator's programs on their way into the bundle and the local stack, and the runner in the template."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.everything import FUNCTIONS
from tests.support.templates import complete_template, logical_id, new_app
from tests.vault.runner.helpers import decoded, request
from wicketgate.config import Config
from wicketgate.config.loading import load_config, parse_config
from wicketgate.errors import OperatorError
from wicketgate.settings import DEPLOYMENT_FILE
from wicketgate_cli.local.stack import LocalStack
from wicketgate_infra.bundling import Bundler, Platform

(RUNNER,) = (function for function in FUNCTIONS if function.sandbox)
CONFIG = """
[[grants]]
everyone = true
scopes = ["agent:exec:run"]
vaults = ["default"]

[vaults.default]

[runner]
folder = "my programs"

[commands.sample]
description = "Greets"
executable = "/var/task/programs/greet"
arguments = ["/var/task/programs/data/greeting"]

[commands.peek]
description = "Reads the runner's environment"
executable = "/bin/sh"
arguments = ["-c", "cat /proc/$PPID/environ"]
"""


@pytest.fixture
def programs(tmp_path):
    folder = tmp_path / "my programs"
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "greeting").write_text("hello")
    (folder / "greet").write_text("#!/usr/bin/env python3\nimport sys; print(open(sys.argv[1]).read())\n")
    (folder / "greet").chmod(0o700)
    (folder / ".env").write_text("TOKEN=invented")
    (tmp_path / "wicketgate.toml").write_text(CONFIG)
    return folder


def config_of(programs):
    return load_config(programs.with_name("wicketgate.toml"))


def bundle_of(programs):
    return Bundler(Platform(), programs.with_name("cache")).function(RUNNER, config_of(programs))


def call_entry(bundle, event, before="", after=""):
    code = f"import json, sys\n{before}\nfrom wicketgate_vault.runner.entry import handler\n{after}\n"
    code += "print(json.dumps(handler(json.loads(sys.argv[1]))))"
    return decoded(json.loads(subprocess.check_output([sys.executable, "-c", code, json.dumps(event)], cwd=bundle)))


def test_the_bundle_runs_the_operators_program_and_holds_no_grant_hidden_file_or_local_path(programs):
    bundle = bundle_of(programs)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (bundle / "programs").rglob("*") if path.is_file()}

    assert call_entry(bundle, request())["stdout"] == b"hello\n"
    assert modes == {"greet": 0o755, "greeting": 0o644}
    assert list(json.loads((bundle / DEPLOYMENT_FILE).read_bytes())["config"]) == ["commands"]
    assert "my programs" not in config_of(programs).model_dump_json()


def test_a_change_to_a_programs_content_or_mode_makes_a_new_bundle(programs):
    first = bundle_of(programs)
    (programs / "data" / "greeting").chmod(0o755)
    second = bundle_of(programs)
    (programs / "data" / "greeting").write_text("goodbye")

    assert len({first, second, bundle_of(programs)}) == 3


def test_a_link_out_of_the_folder_is_not_deployed(programs):
    (programs / "link").symlink_to("../wicketgate.toml")
    with pytest.raises(OperatorError, match="link is a link"):
        bundle_of(programs)


def test_the_local_stack_finds_the_programs_in_the_folder(programs):
    with LocalStack(config_of(programs)) as stack:
        assert decoded(stack.aws.functions["runner"](request(), None))["stdout"] == b"hello\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_command_cannot_read_the_environment_of_the_deployed_runner(programs):
    # Root may read anything. Leaving root also closes /proc, so that is undone before the entry point has its turn.
    as_a_user = (
        "import ctypes, os, wicketgate.settings\nfrom wicketgate_vault.runner import app, commands\n"
        "commands.Command(description='Loads the schema', executable='/bin/true')\n"
        "os.getuid() or os.setuid(65534); reopen = lambda: ctypes.CDLL(None).prctl(4, 1, 0, 0, 0); reopen()"
    )
    with tempfile.TemporaryDirectory() as bundle:
        shutil.copytree(bundle_of(programs), bundle, dirs_exist_ok=True)
        Path(bundle).chmod(0o755)

        assert b"Permission denied" in call_entry(bundle, request("peek"), as_a_user)["stderr"]
        assert call_entry(bundle, request("peek"), as_a_user, after="reopen()")["exitCode"] == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"my programs"', '"missing"', "missing is not a folder"),
        ('"my programs"', '"."', "must not hold this file"),
        ('folder = "my programs"', "", "unless you set"),
        ("programs/greet", "programs/gret", "there is no file"),
        ("programs/greet", "programs/.env", "hidden"),
        ("programs/greet", "programs/data/greeting", "chmod"),
    ],
)
def test_a_program_that_would_not_be_there_is_reported_when_the_config_is_read(programs, old, new, cause):
    programs.with_name("wicketgate.toml").write_text(CONFIG.replace(old, new))
    with pytest.raises(OperatorError, match=cause):
        config_of(programs)


@pytest.mark.parametrize("start", [b"#!/bin/sh\r\n", b"\xef\xbb\xbf#!/bin/sh\n"])
def test_a_script_saved_the_windows_way_is_reported(programs, start):
    (programs / "greet").write_bytes(start)
    with pytest.raises(OperatorError, match="LF line endings and no byte order mark"):
        config_of(programs)


def test_the_runner_alone_is_isolated_by_tenant_and_has_no_policy_or_environment():
    template = complete_template()
    runner = template.resource("runner")["Properties"]
    role = logical_id(template.role("runner"))

    assert runner["TenancyConfig"] == {"TenantIsolationMode": "PER_TENANT"}
    assert [each for each in template.all("Lambda::Function").values() if "TenancyConfig" in each] == [runner]
    assert "Environment" not in runner
    assert set(template.all("IAM::Role")[role]) == {"AssumeRolePolicyDocument"}
    assert not any({"Ref": role} in policy["Roles"] for policy in template.all("IAM::Policy").values())


def test_the_operators_layers_reach_only_the_runner_and_cannot_replace_the_shared_code(tmp_path):
    app = new_app(tmp_path)
    from aws_cdk import Stack, assertions

    from wicketgate_infra.bundling import DEFAULT_CACHE
    from wicketgate_infra.functions import GatewayFunction, SharedCode

    arn = "arn:aws:lambda:us-east-1:111122223333:layer:tools:3"
    stack, config = Stack(app, "Layers"), parse_config(f'[runner]\nlayers = ["{arn}"]')
    shared = SharedCode(stack, "Shared", config=Config.parse({}), cache=DEFAULT_CACHE)
    for entry in FUNCTIONS:
        if entry.kind == "worker":
            GatewayFunction(stack, entry, config=config, shared=shared)

    functions = assertions.Template.from_stack(stack).find_resources("AWS::Lambda::Function").values()
    layers = {each["Properties"]["Handler"]: each["Properties"]["Layers"] for each in functions}
    assert layers.pop(RUNNER.handler) == [arn, *layers["wicketgate_sealer.entry.handler"]]
    assert all(len(others) == 1 for others in layers.values())
