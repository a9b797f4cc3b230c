"""Starts a local stack, and has the Python that holds the vendors' SDKs convert its tools."""

import os
import subprocess
import sys
from pathlib import Path

from wicketgate_cli.local.stack import LocalStack

if __name__ == "__main__":
    environment = dict(os.environ)
    with LocalStack() as stack:
        script = Path(__file__).with_name("agent_sdks_client.py")
        environment |= {"URL": stack.url, "TOKEN": stack.signer.token()}
        subprocess.run([sys.argv[1], "-I", script], env=environment, check=True)
