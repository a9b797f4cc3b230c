import json

import pytest

from harness.operator import operator_of
from wicketgate.config.loading import parse_config
from wicketgate_cli.local.stack import LocalStack

CONFIG = """
agents = { ci = {}, nightly-report = {} }
vaults.default = {}
grants = [
    { everyone = true, scopes = ["admin:audit:read", "secrets:read", "secrets:create"], vaults = ["default"] },
    { group = "staff", scopes = ["admin:audit:read"] },
    { agent = "ci", scopes = ["secrets:read", "secrets:create"], vaults = ["default"] },
    { agent = "nightly-report", scopes = ["entra:read"] },
]
"""


@pytest.fixture(scope="module")
def stack():
    with LocalStack(parse_config(CONFIG)) as running:
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("stack")


@pytest.fixture(scope="module")
def operator(stack, folder):
    return operator_of(stack, folder)


@pytest.fixture(scope="module")
def ci(operator):
    return json.loads(operator("agent", "credentials", "ci"))
