"""What the tests of an added family import. These names are kept stable."""

from wicketgate_cli.mcp_client import McpClient, ToolFailed

__all__ = ["McpClient", "ToolFailed"]
