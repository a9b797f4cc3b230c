"""Runs one program to its end or its deadline, and then removes its process group and its folder.

Nothing else is touched, because the local stack runs this in threads on a developer's machine.
"""

import os
import selectors
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wicketgate.deadline import Deadline

OUTPUT_LIMIT = 1024 * 1024
# How long the program's children, such as a `tee`, may go on writing once it has ended.
_GRACE_SECONDS = 0.2


@dataclass
class Output:
    data: bytearray = field(default_factory=bytearray)
    cut: bool = False
    """It may end in the middle of a secret, which the scrubber has to know."""

    def add(self, chunk: bytes) -> None:
        room = OUTPUT_LIMIT - len(self.data)
        self.data += chunk[:room]
        self.cut |= len(chunk) > room


@dataclass
class Outcome:
    exit_code: int = 1
    stdout: Output = field(default_factory=Output)
    stderr: Output = field(default_factory=Output)
    timed_out: bool = False


def run(argv: Sequence[str], environment: Mapping[str, str], stdin: bytes, deadline: Deadline) -> Outcome:
    outcome = Outcome()
    # A nameless file, unlike a pipe, needs no writer that could wait for a program which does not read.
    with scratch_folder() as folder, tempfile.TemporaryFile(dir=folder) as source:
        source.write(stdin)
        source.seek(0)
        try:
            process = subprocess.Popen(
                argv,
                env={**environment, "HOME": folder, "TMPDIR": folder},
                cwd=folder,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            outcome.stderr.add(f"Cannot start {argv[0]}: {error.strerror}.\n".encode())
            return outcome
        with process:
            try:
                _watch(process, outcome, deadline)
            finally:
                # macOS answers PermissionError for a group in which all have ended.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    killed = process.returncode < 0
    outcome.exit_code = 128 - process.returncode if killed else process.returncode
    outcome.stdout.cut |= killed
    outcome.stderr.cut |= killed
    return outcome


def _watch(process: "subprocess.Popen[bytes]", outcome: Outcome, deadline: Deadline) -> None:
    with selectors.DefaultSelector() as pipes:
        for pipe, output in ((process.stdout, outcome.stdout), (process.stderr, outcome.stderr)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, output)
        while not (ended := _has_ended(process)) and deadline.remaining:
            _read(pipes, min(deadline.remaining, 0.05 if pipes.get_map() else 0.001))
        outcome.timed_out = not ended
        grace = Deadline.after(_GRACE_SECONDS if ended else 0)
        while pipes.get_map() and grace.remaining:
            _read(pipes, grace.remaining)
        for still_open in pipes.get_map().values():
            still_open.data.cut = True


def _read(pipes: selectors.BaseSelector, seconds: float) -> None:
    """Reading goes on past the limit, so that a wordy program can finish and report its exit code."""
    for pipe, _ in pipes.select(seconds):
        if chunk := os.read(pipe.fd, 65_536):
            pipe.data.add(chunk)
        else:
            pipes.unregister(pipe.fd)


def _has_ended(process: "subprocess.Popen[bytes]") -> bool:
    if not hasattr(os, "waitid"):  # macOS, before Python 3.13.
        return process.poll() is not None
    # Left unreaped, it keeps its ID, so the group that is killed next cannot be a stranger's.
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


@contextmanager
def scratch_folder() -> Iterator[str]:
    folder = Path(tempfile.mkdtemp(prefix="wicketgate-command-"))
    try:
        yield str(folder)
    finally:
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
        else:
            _unlock(folder)
            shutil.rmtree(folder, ignore_errors=True)
            # What is left lies in folders that the command made read-only.
            for parent, children, _ in os.walk(folder):
                for child in children:
                    _unlock(Path(parent, child))
            shutil.rmtree(folder, ignore_errors=True)


def _unlock(folder: Path) -> None:
    with suppress(OSError):
        if not folder.is_symlink():
            folder.chmod(0o700)
