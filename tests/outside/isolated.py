"""Runs other people's programs where they can reach only a local stack of their own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_isolated(module, home, *arguments):
    """Runs a module of ours with only loopback and an empty environment. Returns the JSON on its last line.

    The PID namespace ends whatever a client leaves running.
    """
    namespaces = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    folders = [Path(shutil.which(program) or "/usr/bin/").parent for program in ("node", "ip", "unshare", "sh")]
    environment = {"HOME": str(home), "PATH": ":".join(map(str, folders)), "AWS_EC2_METADATA_DISABLED": "true"}
    command = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", module, *map(str, arguments)]
    run = subprocess.run(
        [*namespaces, *command], cwd=ROOT, env=environment, capture_output=True, text=True, timeout=170
    )
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
    return json.loads(run.stdout.splitlines()[-1])
