import pytest


@pytest.fixture
def fresh_world():
    """The runner's tests bring their own stacks, which have no fake internet or clock to reset."""
