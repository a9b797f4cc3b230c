import pytest

from tests.support.clock import Clock
from wicketgate_cli.local.stack import LocalStack


@pytest.fixture(scope="module")
def stack():
    clock = Clock()
    with LocalStack(adjust_clients=clock.install) as running:
        running.clock = clock
        yield running


@pytest.fixture(autouse=True)
def _put_back(stack):
    yield
    stack.clock.skipped, stack.aws.interceptor = 0, None
    stack.issuer.ignores_prompt, stack.issuer.id_token_claims = False, {}
