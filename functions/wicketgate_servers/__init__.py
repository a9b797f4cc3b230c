"""Other MCP servers behind the door, each with the tools that the operator has listed and pinned."""
