import json

import pytest

from harness.operator import operator_of
from wicketgate.config.loading import parse_config
from wicketgate_cli.local.serving import listen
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
def redirect():
    """On a free port, so that tests can sign in side by side."""
    with listen(0) as free:
        return f"http://127.0.0.1:{free.getsockname()[1]}/callback"


@pytest.fixture(scope="module")
def stack(redirect):
    with LocalStack(parse_config(f'{CONFIG}cognito.callback_urls = ["{redirect}"]')) as running:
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
