"""Fixtures for the tests of an added family. pytest imports this in every run, so each fixture imports for itself."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from wicketgate.config import Config
    from wicketgate_cli.local.stack import LocalStack
    from wicketgate_cli.mcp_client import McpClient


@pytest.fixture(scope="module")
def wicketgate_config(request: pytest.FixtureRequest) -> "Config":
    """The nearest wicketgate.toml at or above the test's folder."""
    from wicketgate.config.loading import PROJECT_FILE, load_config

    for folder in request.path.parents:
        if (folder / PROJECT_FILE).is_file():
            return load_config(folder / PROJECT_FILE)
    pytest.fail(f"There is no {PROJECT_FILE} in {request.path.parent} or above it.", pytrace=False)


@pytest.fixture(scope="module")
def wicketgate_stack(wicketgate_config: "Config") -> "Iterator[LocalStack]":
    """The local stack on that config. The tests of one file share it and its data."""
    from wicketgate_cli.local.stack import LocalStack

    with LocalStack(wicketgate_config) as stack:
        yield stack


@pytest.fixture
def wicketgate_client(wicketgate_stack: "LocalStack") -> "Iterator[McpClient]":
    """The official MCP client, with a token that holds every scope and every group of the grants."""
    from wicketgate_cli.mcp_client import McpClient

    with McpClient(wicketgate_stack.url, wicketgate_stack.signer.token()) as client:
        yield client
