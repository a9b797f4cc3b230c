"""A tour of every family on the local stack. Everything printed comes from real calls."""

import json
import re
from typing import Any

from rich.console import Console
from rich.text import Text

from wicketgate.config import Config
from wicketgate.errors import OperatorError, shorten
from wicketgate.families import operator_module, own_packages
from wicketgate_cli.local.approver import Visit
from wicketgate_cli.local.stack import LocalStack, default_document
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

    def refused(self, tool: str, /, **arguments: Any) -> str:
        try:
            self.call(tool, **arguments)
        except ToolFailed as error:
            self.say(str(error), "yellow")
            return str(error)
        raise OperatorError(f"{tool} should have been refused.")

    def approve(self, refusal: str) -> None:
        """Plays the person who gets the link in an `APPROVAL_REQUIRED`."""
        link = re.search(r"^APPROVAL_REQUIRED: .*?(http\S+)", refusal)
        if not link:
            raise OperatorError("A rule should have asked for approval.")
        visit = Visit(link[1])
        visit.decide(visit.form(approve=True))
        self.say("A person opens that link, signs in to the console and approves.", "magenta")


def walk_through() -> None:
    """A family's `operator/demo.py` has `show(tour)`, and may have `RULES` for the demo's config."""
    parts = list(filter(None, (operator_module(package, "demo") for package in own_packages().values())))
    rules = [rule for part in parts for rule in getattr(part, "RULES", ())]
    config = Config.parse(default_document() | {"rules": rules})
    with LocalStack(config) as stack, McpClient(stack.url, stack.signer.token()) as agent:
        tour = Tour(stack, agent)
        tour.heading(f"Connected to {stack.url} over MCP {agent.protocol_version}")
        tour.say(f"This token's scopes and grants allow {len(agent.tools())} tools.")
        for part in sorted(parts, key=lambda part: hasattr(part, "COMES_LAST")):
            part.show(tour)
        tour.heading("Next: `wicketgate dev` keeps this stack running for your own agent.")
