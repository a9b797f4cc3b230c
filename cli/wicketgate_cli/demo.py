"""A tour of every family on the local stack. Everything printed comes from real calls."""

import json
from typing import Any

from rich.console import Console
from rich.text import Text

from wicketgate.errors import OperatorError, shorten
from wicketgate.families import operator_module, own_packages
from wicketgate_cli.local.stack import LocalStack
from wicketgate_cli.mcp_client import McpClient, ToolFailed


class Tour:
    def __init__(self, stack: LocalStack, agent: McpClient) -> None:
        self.stack = stack
        self._agent = agent
        self._console = Console(highlight=False, markup=False, soft_wrap=True)

    def heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def say(self, text: str, style: str = "green") -> None:
        self._console.print(Text(f"    {text}", style))

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        self._console.print(Text.assemble("  ", (tool, "cyan"), " ", (shorten(json.dumps(arguments), 110), "dim")))
        return self._agent.call(tool, **arguments)

    def refused(self, tool: str, /, **arguments: Any) -> None:
        try:
            self.call(tool, **arguments)
        except ToolFailed as error:
            self.say(str(error), "yellow")
        else:
            raise OperatorError(f"{tool} should have been refused.")


def walk_through() -> None:
    with LocalStack() as stack, McpClient(stack.url, stack.signer.token()) as agent:
        tour = Tour(stack, agent)
        tour.heading(f"Connected to {stack.url} over MCP {agent.protocol_version}")
        tour.say(f"This token's scopes and grants allow {len(agent.tools())} tools.")
        parts = filter(None, (operator_module(package, "demo") for package in own_packages().values()))
        for part in sorted(parts, key=lambda part: hasattr(part, "COMES_LAST")):
            part.show(tour)
        tour.heading("Next: `wicketgate dev` keeps this stack running for your own agent.")
