"""Sets a coding agent up as `wicketgate connect` prints, signs in with its own command, and prints what was seen."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx2

from harness.operator import operator_of
from wicketgate_cli.local.stack import LocalStack

HOME = Path.home()
ENVIRONMENT = {name: os.environ[name] for name in ("HOME", "PATH")}
OPTIONS = {"cwd": HOME, "env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def run(*command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, timeout=60, check=True, **OPTIONS).stdout


def log_in(program):
    """Plays the browser: it opens the link that the command prints, and follows the redirect back."""
    _, terminal = os.openpty()
    with subprocess.Popen([program, "mcp", "login", "wicketgate"], stdin=terminal, **OPTIONS) as login:
        for line in login.stdout:
            print(line, file=sys.stderr)
            if link := re.search(r"http://127[^\s\x07\x1b]+/authorize\?[^\s\x07\x1b]+", line):
                httpx2.get(link[0], follow_redirects=True, trust_env=False).raise_for_status()
                break
        print(login.communicate(timeout=60)[0], file=sys.stderr)
    assert login.returncode == 0


def claude_code(program, set_up):
    run(program, *shlex.split(set_up)[1:])
    log_in(program)
    return run(program, "mcp", "list")


def codex(program, set_up):
    """`codex mcp list` does not connect, so the tools are asked of the server that Codex's own interfaces use."""
    (HOME / ".codex").mkdir()
    (HOME / ".codex" / "config.toml").write_text(set_up)
    log_in(program)
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "check", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "mcpServerStatus/list", "params": {}},
    ]
    with subprocess.Popen([program, "app-server"], stdin=subprocess.PIPE, **OPTIONS) as server:
        print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
        answer = next(json.loads(line) for line in server.stdout if line.startswith('{"id":2'))
        server.terminate()
    return sorted(tool for each in answer["result"]["data"] for tool in each["tools"])


def main(client, program, registering):
    answered = []

    def recording(front):
        async def app(scope, receive, send):
            async def note(message):
                if "status" in message:
                    answered.append(f"{scope['method']} {scope['path']} {message['status']}")
                await send(message)

            await front(scope, receive, note)

        return app

    with LocalStack(wrap_front=recording) as stack:
        (HOME / "stack").mkdir()
        printed = operator_of(stack, HOME / "stack")("connect", client)
        set_up = printed[re.search(r"^(claude mcp add|\[mcp_servers)", printed, re.MULTILINE).start() :]
        if registering == "registering":
            set_up = re.sub(r"--client-id \S+|client_id = \S+", "", set_up)
        shown = {"claude-code": claude_code, "codex": codex}[client](program, set_up)
    print(json.dumps({"shown": shown, "answered": answered}))


if __name__ == "__main__":
    main(*sys.argv[1:])
