"""The alternatives, bundled as their users would, with our tool schemas and an equivalent token check."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import uv

from harness.environments import Bundle, variables_for
from wicketgate_cli.local.stack import LocalStack

_CACHE = Path(".tools", "peers").absolute()
_COMMON = ("boto3==1.45.11", "pyjwt[crypto]==2.16.0")
_PACKAGES = {
    "mcpserver": ("mcp==2.4.1", "mangum==0.22.0"),
    "fastmcp": ("fastmcp==4.2.12", "mcp==2.4.1", "mangum==0.22.0"),
    "awslabs": ("awslabs.mcp-lambda-handler==0.1.15",),
}
PEERS = {"mcpserver": "MCPServer + Mangum", "fastmcp": "FastMCP + Mangum", "awslabs": "awslabs mcp-lambda-handler"}


def peer_bundle(name: str, stack: LocalStack, *, bytecode: bool) -> Bundle:
    """Without `bytecode` it is what `uv pip install --target` makes, which is how most bundles are built."""
    packages = [*_COMMON, *_PACKAGES[name]]
    pins = hashlib.sha256(f"{packages} {sys.version}".encode()).hexdigest()[:8]
    folder = _CACHE / f"{name}-{'compiled' if bytecode else 'usual'}-{pins}"
    if not (folder / "tools.json").exists():
        install = [uv.find_uv_bin(), "-q", "pip", "install", "--python", sys.executable, "--target", folder]
        subprocess.run([*install, *packages], check=True)
        if bytecode:
            options = ["-q", "-j0", "--invalidation-mode", "unchecked-hash"]
            subprocess.run([sys.executable, "-m", "compileall", *options, folder], check=True)
    for source in ("peer_common.py", f"on_{name}.py"):
        shutil.copy(Path(__file__).with_name(source), folder)
    (folder / "tools.json").write_text(json.dumps([entry["listing"] for entry in stack.settings.catalogue]))
    return Bundle(f"on_{name}.handler", (folder,), variables_for(stack, name))
