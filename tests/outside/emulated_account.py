"""MiniStack as an AWS account on loopback, and the real CDK command line pointed at it."""

import json
import os
import platform
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import botocore.session
import urllib3
import uv

from tests.outside.npm import TOOLS, npm_install
from wicketgate_cli.local.serving import LOOPBACK, listen
from wicketgate_infra.bundling import LAMBDA_PYTHON

MINISTACK_VERSION = "1.5.33"
CDK_VERSION = "2.1149.0"
# MiniStack refuses a template that has these, so the rehearsal says nothing about them.
NOT_EMULATED = {"AWS::Cognito::ManagedLoginBranding", "AWS::Lambda::ResourcePolicy"}

ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "x86_64"
ROOT = Path(__file__).parents[2]


def run(*command, exit_code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == exit_code, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.2)


def _install_ministack():
    """MiniStack runs functions on its own interpreter, which must therefore be Lambda's version."""
    venv = TOOLS / f"ministack-{MINISTACK_VERSION}"
    if not (venv / "bin" / "ministack").exists():
        python = sys.executable if platform.python_version().startswith(f"{LAMBDA_PYTHON}.") else LAMBDA_PYTHON
        run(uv.find_uv_bin(), "venv", "--clear", "--no-project", "--python", python, venv)
    # Its KMS needs cryptography. When both are there already, this does nothing.
    run(uv.find_uv_bin(), "pip", "install", "--python", venv, f"ministack=={MINISTACK_VERSION}", "cryptography")
    return venv / "bin" / "ministack"


class Account:
    def __init__(self, port, folder):
        self.host = f"{LOOPBACK}:{port}"
        self.url = f"http://{self.host}"
        self.config_file = folder / "wicketgate.toml"
        self._folder = folder
        self._bootstrapped = False
        self._cdk = npm_install(f"aws-cdk@{CDK_VERSION}") / "node_modules" / ".bin" / "cdk"

    def client(self, service):
        return botocore.session.get_session().create_client(service, endpoint_url=self.url)

    def is_up(self):
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"{self.url}/_ministack/health", retries=False).status == 200
        return False

    def cdk(self, *arguments, project=ROOT, shell=os.environ):
        environment = shell | {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": os.environ["AWS_DEFAULT_REGION"],
            "CDK_HOME": str(self._folder / "cdk-home"),
            "CDK_DISABLE_VERSION_CHECK": "true",
            # cdk.json says `uv run`, which is to use the tests' environment as it is.
            "PATH": os.pathsep.join((shell["PATH"], str(Path(uv.find_uv_bin()).parent))),
            "UV_PROJECT_ENVIRONMENT": sys.prefix,
            "UV_NO_SYNC": "1",
        }
        return run(self._cdk, *arguments, "--no-notices", cwd=project, env=environment)

    def deploy(self, config_text, pool_issuer, stack="Wicketgate"):
        """Deploys the app of cdk.json with this config, and returns the stack's outputs."""
        self.config_file.write_text(config_text)
        return self.deploy_project(pool_issuer, stack, "-c", f"config={self.config_file}")

    def deploy_project(self, pool_issuer, stack, *arguments, **where):
        assembly, outputs = self._folder / "cdk.out", self._folder / "outputs.json"
        self.cdk("synth", "--output", assembly, *arguments, **where)
        _fit_to_ministack(assembly / f"{stack}.template.json", pool_issuer)
        if not self._bootstrapped:
            self.cdk("bootstrap", "--app", assembly)
            self._bootstrapped = True
        self.cdk("deploy", "--app", assembly, "--require-approval", "never", "--outputs-file", outputs)
        return json.loads(outputs.read_bytes())[stack]

    def reachable(self, api_url):
        """The same API by a path, since not every resolver knows that names under `localhost` are loopback."""
        parts = urllib3.util.parse_url(api_url)
        return f"{self.url}/_aws/execute-api/{parts.host.partition('.')[0]}/$default{parts.path}"

    def copy_table(self, source, name):
        """Stands in for a restore: the same items under a new name, without TTL or point-in-time recovery."""
        dynamodb = self.client("dynamodb")
        table = dynamodb.describe_table(TableName=source)["Table"]
        shape = {key: table[key] for key in ("KeySchema", "AttributeDefinitions")}
        dynamodb.create_table(TableName=name, BillingMode="PAY_PER_REQUEST", **shape)
        for item in dynamodb.get_paginator("scan").paginate(TableName=source).search("Items"):
            dynamodb.put_item(TableName=name, Item=item)
        return name

    def fire_schedule(self, function_arn, job):
        """Saves waiting for a deployed schedule: a one-time copy, with the same target, role and event, is due now."""
        scheduler = self.client("scheduler")
        listed = scheduler.list_schedules()["Schedules"]
        (schedule,) = (
            found
            for found in (scheduler.get_schedule(Name=each["Name"], GroupName=each["GroupName"]) for each in listed)
            if found["Target"]["Arn"] == function_arn and json.loads(found["Target"]["Input"]) == {"job": job}
        )
        kept = {key: schedule[key] for key in ("GroupName", "Target", "FlexibleTimeWindow")}
        now = time.strftime("at(%Y-%m-%dT%H:%M:%S)", time.gmtime())
        scheduler.create_schedule(
            **kept, Name=f"{job}-{time.time_ns()}", ScheduleExpression=now, ActionAfterCompletion="DELETE"
        )


def _fit_to_ministack(path, pool_issuer):
    """Drops the resource types that it lacks, and makes up for two ways in which it differs from AWS."""

    def fitted(node):
        match node:
            case {"Fn::GetAtt": [_, "ProviderURL"]}:
                return pool_issuer
            # It gives a secret without a value an empty text, where AWS answers that there is no value.
            case {"Type": "AWS::SecretsManager::Secret", "Properties": properties}:
                return node | {"Properties": {"SecretString": "{}"} | properties}
        return node

    template = json.loads(path.read_bytes(), object_hook=fitted)
    template["Resources"] = {
        name: resource for name, resource in template["Resources"].items() if resource["Type"] not in NOT_EMULATED
    }
    path.write_text(json.dumps(template))


@contextmanager
def emulated_account(folder):
    """MiniStack's output goes to `folder`/ministack.log."""
    program = _install_ministack()
    with listen(0) as free:
        port = free.getsockname()[1]
    account = Account(port, folder)
    environment = os.environ | {
        "BIND_HOST": LOOPBACK,
        "GATEWAY_PORT": str(port),
        "AWS_ENDPOINT_URL": account.url,
        "TMPDIR": str(folder),
        # Otherwise it opens more ports, and at start removes any containers of other MiniStacks.
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/no-docker",
    }
    with (folder / "ministack.log").open("wb") as log:
        process = subprocess.Popen(program, env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    try:
        wait_for(account.is_up, f"MiniStack; see {log.name}")
        yield account
    finally:
        # The group holds the functions' processes too.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
