import pytest


@pytest.fixture
def idira(stack):
    """An empty tenant, and a function that has not signed in yet."""
    stack.stand_ins["disco"].reset()
    stack.restart("disco")
    return stack.stand_ins["disco"]
