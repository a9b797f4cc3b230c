"""A server on the official Python SDK, in each of the ways that it can be run."""

import threading
import time
from contextlib import contextmanager
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field
from starlette.responses import Response

from wicketgate_cli.local.serving import LOOPBACK, listen

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


class Page(BaseModel):
    title: str
    tags: list[str] = []


def handbook():
    server = MCPServer("handbook", log_level="CRITICAL")

    @server.tool()
    async def search(query: str, context: Context, limit: int = 3) -> Page:
        """Finds a page."""
        await context.report_progress(1, 2)
        return Page(title=f"{query} ({limit})")

    @server.tool()
    def get_picture() -> Image:
        return Image(data=PICTURE, format="png")

    @server.tool()
    def get_region(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region

    @server.tool()
    def publish(page: Page) -> Page:
        if not page.title:
            raise ToolError("A page needs a title.")
        return page

    @server.tool()
    def wipe() -> str:
        return "wiped"

    return server


def only_2025(app):
    """Turns away what a server from before the 2026 revision would not know."""

    async def older(scope, receive, send):
        version = dict(scope.get("headers", ())).get(b"mcp-protocol-version", b"")
        await (Response(status_code=400) if version >= b"2026" else app)(scope, receive, send)

    return older


@contextmanager
def serve_handbook(*, modern, **options):
    """Yields its URL."""
    app = handbook().streamable_http_app(**options)
    config = uvicorn.Config(app if modern else only_2025(app), log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with listen(0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()
