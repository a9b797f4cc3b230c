"""Where each client is sent after signing in. Cognito compares these exactly, port and trailing slash included."""

import base64
import hashlib
from collections.abc import Iterable

CLAUDE_CODE_PORT = 33419
CODEX_PORT = 33421
TERMINAL_REDIRECT = "http://127.0.0.1:33420/callback"

REDIRECTS = {
    "claude-code": (f"http://localhost:{CLAUDE_CODE_PORT}/callback", f"http://127.0.0.1:{CLAUDE_CODE_PORT}/callback"),
    "claude.ai": ("https://claude.ai/api/mcp/auth_callback", "https://claude.com/api/mcp/auth_callback"),
    "vscode": ("http://127.0.0.1:33418/", "https://vscode.dev/redirect"),
    "cursor": ("http://localhost:8787/callback", "https://www.cursor.com/agents/mcp/oauth/callback"),
    "gemini": ("http://localhost:33422/oauth/callback",),
    "wicketgate": (TERMINAL_REDIRECT,),
}


def pool_redirects(callback_urls: Iterable[str]) -> list[str]:
    """All that the pool's public client has, given those of the config."""
    return list(dict.fromkeys([*(uri for uris in REDIRECTS.values() for uri in uris), *callback_urls]))


def codex_redirect(mcp_url: str) -> str:
    """It ends in a hash of the URL, which a template cannot compute, so the operator has to register it."""
    suffix = base64.urlsafe_b64encode(hashlib.sha256(mcp_url.encode()).digest()[:9]).decode()
    return f"http://127.0.0.1:{CODEX_PORT}/callback/{suffix}"
