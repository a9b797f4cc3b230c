"""Each operator command, as a process of its own."""

import os
import re
import resource
import subprocess
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import typer.main

from benchmarks.calendar import calendar_file
from benchmarks.paths.estate import HOSTED, MIDDLE, Estate
from wicketgate_cli.main import app
from wicketgate_disco.operator import schema as disco_schema
from wicketgate_disco.operator.stand_in import LOGIN

_PROGRAM = Path(sys.executable).with_name("wicketgate")
_NEED_ANOTHER_CONFIG = {"servers login", "servers pin", "vault link"}


class Commands:
    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._samples: dict[str, list[tuple[float, float]]] = defaultdict(list)
        # An installed command has its bytecode from the second run on.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        subprocess.run([_PROGRAM, "demo"], check=True, capture_output=True)

    def timings(self) -> dict[str, tuple[float, float]]:
        """Seconds on the clock, and of the command's own CPU."""
        missing = _names(typer.main.get_command(app)) - self._samples.keys() - _NEED_ANOTHER_CONFIG
        assert not missing, f"Not timed: {missing}"
        return {name: tuple(map(median, zip(*samples, strict=True))) for name, samples in self._samples.items()}

    def run(self, name: str, *arguments: object, typed: str = "", on_stack: bool = True) -> str:
        target = ("--dir", self._estate.folder) if on_stack else ()
        command = [_PROGRAM, *name.split(), *map(str, arguments), *target]
        # A home of its own, since it deletes tokens.
        home = dict.fromkeys(("XDG_CONFIG_HOME", "HOME"), str(self._estate.folder)) if name == "sign-out" else {}
        started, cpu = time.perf_counter(), _children_cpu()
        done = subprocess.run(command, input=typed, capture_output=True, text=True, env=os.environ | home)
        assert done.returncode == 0, f"{name}: {done.stderr}"
        self._samples[name].append((time.perf_counter() - started, _children_cpu() - cpu))
        return done.stdout

    def fill(self) -> str:
        """Returns the handle of a secret that the proxy and the command may use."""
        estate, size = self._estate, self._estate.size
        values = (f"KEY_{number}={estate.chance.randbytes(24).hex()}\n" for number in range(size.secrets))
        (estate.folder / ".env").write_text("".join(values))
        self.run("vault import", estate.folder / ".env", "--tag", "imported")
        (estate.folder / "team.ics").write_bytes(calendar_file(size.events, MIDDLE, size.events_a_day))
        self.run("calendar import", "team", estate.folder / "team.ics")
        policy = ("--host", estate.target_url.removeprefix("http://"), "--command", "print")
        return self.run("vault put", "usable", *policy, typed=estate.chance.randbytes(24).hex()).split()[-1]

    def run_the_rest(self) -> None:
        folder, stack = self._estate.folder, self._estate.fleet.stack
        stack.run_job("sealer", "seal")
        for name in ("vault policy", "vault disable", "vault enable", "vault delete", "vault restore"):
            self.run(name, "KEY_1")
        for name in ("vault list", "vault rotate-key", "audit list", "audit verify", "audit key", "audit seal"):
            self.run(name)
        self.run("audit export", folder / "log.jsonl")
        self.run("audit prune", "--before", f"{datetime.now(UTC) - timedelta(hours=2):%Y-%m-%dT%H:00Z}", "--yes")
        uid = re.search(r"^UID:(\S+)", self.run("calendar export", "team"), re.MULTILINE)[1]
        self.run("calendar delete", "team", uid, "--yes")
        waiting = self.run("approvals list")
        self.run("approvals cancel", re.search(r"conf_\w+", waiting)[0])
        self.run("calendar login", HOSTED[0], "--user", "ana", typed="password")
        self.run("disco login", "--user", LOGIN["client_id"], typed=LOGIN["client_secret"])
        self.run("entra login", typed="token")
        self.run("user add", "ana@example.com")
        self.run("agent credentials", "ci")
        for name in ("suspend", "explain", "resume"):
            self.run(name, "--subject", "bo")
        for name in ("suspensions", "doctor", "tools", "dev-token", "dev-template"):
            self.run(name)
        self.run("call", "vault_search")
        self.run("connect", "claude-code")
        self.run("sign-out", "--url", stack.url, on_stack=False)
        self.run("disco check-schema", Path(disco_schema.__file__).with_name("disco.graphql"), on_stack=False)
        self.run("init", folder / "project", on_stack=False)
        for name in ("demo", *["--help"] * 9):
            self.run(name, on_stack=False)
        self._start_dev(folder / "dev")

    def _start_dev(self, folder: Path) -> None:
        started, cpu = time.perf_counter(), _children_cpu()
        with subprocess.Popen([_PROGRAM, "dev", "--port", "0", "--dir", folder], stdout=subprocess.DEVNULL) as dev:
            while not (folder / "mcp.json").exists():
                assert dev.poll() is None
                time.sleep(0.02)
            seconds = time.perf_counter() - started
            dev.kill()
        self._samples["dev"].append((seconds, _children_cpu() - cpu))


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _names(group: object) -> set[str]:
    return {
        f"{name} {rest}".strip()
        for name, command in group.commands.items()
        if not command.hidden
        for rest in (_names(command) if hasattr(command, "commands") else [""])
    }
