"""The runner's handler, with real processes."""

import base64
import hmac
import importlib.resources
import os
import select
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.vault.runner.helpers import command, request, run, script
from wicketgate.config.loading import parse_config
from wicketgate_vault.runner.app import PYTHON
from wicketgate_vault.runner.process import OUTPUT_LIMIT

WHOLE = {"stdoutCut": False, "stderrCut": False, "timedOut": False}


def test_a_command_gets_the_secrets_bytes_and_reports_both_streams_and_its_exit_code(capfd):
    declared = script('printf %s "$KEY"; echo warning >&2; cat; exit 3', variables=["KEY"])

    reply = run(declared, request(KEY=b"caf\xc3\xa9\n\xff"))

    assert reply == {"exitCode": 3, "stdout": b"caf\xc3\xa9\n\xff", "stderr": b"warning\n", **WHOLE}
    assert capfd.readouterr() == ("", "")


def test_no_shell_reads_an_agents_value():
    declared = command(executable="/bin/echo", arguments=["{text}"], parameters={"text": {"pattern": ".+"}})
    assert run(declared, request(args=["$HOME; `id` *"]))["stdout"] == b"$HOME; `id` *\n"


def test_the_environment_holds_nothing_of_the_runners(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "invented")
    declared = command(executable="/usr/bin/env", variables=["KEY"], environment={"MODE": "quiet"})

    lines = run(declared, request(KEY=b"k"))["stdout"].decode().splitlines()

    names = {line.partition("=")[0] for line in lines}
    assert names == {"PATH", "LD_LIBRARY_PATH", "LANG", "HOME", "TMPDIR", "MODE", "KEY"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"command": "planted"}, "no command of that name"),
        ({"args": ["planted"]}, "you gave 1"),
        ({"variables": {"LD_PRELOAD": "eA=="}}, "takes no others"),
        ({"variables": {"KEY": "planted!"}}, "not base64"),
        ({"variables": {"KEY": base64.b64encode(b"planted\0").decode()}}, "NUL"),
        ({"variables": "planted"}, "nothing else"),
        ({"executable": "/planted"}, "nothing else"),
        ({"deadline": float("nan")}, "nothing else"),
        ({"deadline": 1}, "No time"),
    ],
)
def test_a_request_outside_the_config_runs_nothing_and_is_not_quoted(change, cause, tmp_path):
    reply = run(script(f"touch {tmp_path}/ran", variables=["KEY"]), request() | change)

    assert list(reply) == ["refused"] and cause in reply["refused"] and "planted" not in reply["refused"]
    assert not (tmp_path / "ran").exists()


def test_a_failure_to_start_is_exit_code_1_with_its_cause():
    stderr = b"Cannot start /no/such/program: No such file or directory.\n"
    assert run(command(executable="/no/such/program")) == {"exitCode": 1, "stdout": b"", "stderr": stderr, **WHOLE}


@pytest.mark.parametrize("size", [OUTPUT_LIMIT, OUTPUT_LIMIT + 1, 200 * OUTPUT_LIMIT])
def test_output_past_the_limit_is_dropped_as_it_comes_and_marked_cut(size):
    tracemalloc.start()
    reply = run(script(f"head -c {size} /dev/zero; echo done >&2"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (len(reply["stdout"]), reply["stdoutCut"]) == (OUTPUT_LIMIT, size > OUTPUT_LIMIT)
    assert (reply["exitCode"], reply["stderr"], reply["stderrCut"]) == (0, b"done\n", False)
    assert peak < 10 * OUTPUT_LIMIT


@pytest.mark.parametrize(
    ("text", "timeout", "seconds"),
    [("trap '' TERM; sleep 600", 1, 600), ("exec yes", 20, 0.5), ("exec >&- 2>&-; sleep 600", 20, 0.5)],
)
def test_a_command_is_killed_at_its_timeout_or_the_calls_deadline(text, timeout, seconds):
    reply = run(script(text, timeout_seconds=timeout), request(seconds=seconds))
    assert (reply["exitCode"], reply["timedOut"], reply["stdoutCut"], reply["stderrCut"]) == (137, True, True, True)


def test_the_output_of_a_command_that_died_of_a_signal_is_marked_cut():
    reply = run(script("printf half; kill -TERM $$"))
    assert (reply["exitCode"], reply["stdout"], reply["stdoutCut"], reply["timedOut"]) == (143, b"half", True, False)


def test_a_commands_children_are_killed_and_other_processes_are_not(tmp_path):
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        reply = run(script(f"exec 3>{tmp_path}/held; sleep 600 & echo started"))

        # The end of the pipe shows that its last writer has gone.
        assert select.select([held], [], [], 10)[0] and os.read(held, 1) == b""
        assert bystander.poll() is None
    os.close(held)
    assert (reply["exitCode"], reply["stdout"], reply["stdoutCut"], reply["timedOut"]) == (0, b"started\n", True, False)


def test_a_child_that_left_the_group_with_the_pipes_does_not_hold_up_the_reply():
    detach = "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"
    reply = run(command(executable=PYTHON, arguments=["-c", detach]))
    os.kill(int(reply["stdout"]), signal.SIGKILL)

    assert (reply["exitCode"], reply["stdoutCut"], reply["timedOut"]) == (0, True, False)


def test_commands_in_threads_each_get_an_empty_folder_that_is_gone_afterwards():
    declared = script('test . -ef "$HOME" && test . -ef "$TMPDIR" && ls -A && touch left && pwd')
    with ThreadPoolExecutor(8) as threads:
        folders = set(threads.map(lambda _: run(declared)["stdout"].decode().strip(), range(16)))

    assert len(folders) == 16
    assert all(folder.startswith("/") and not Path(folder).exists() for folder in folders)


@pytest.mark.parametrize(
    "mess",
    [
        'mkdir -p a/b; touch a/b/c; ln -s "$KEPT" a/link; ln -s "$KEPT/file" link; chmod 0 a/b a; chmod 500 .',
        'cd /; rmdir "$HOME"; ln -s "$KEPT" "$HOME"',
        'cd /; rmdir "$HOME"',
    ],
)
def test_a_locked_or_linked_folder_is_removed_and_what_it_points_to_is_untouched(mess):
    # Permissions do not bind root, so the runner gets a process in which it is not.
    as_a_user = (
        "import os, sys, tempfile; from tests.vault.runner.helpers import run, script\n"
        "declared = script(sys.argv[1], environment={'KEPT': sys.argv[2] + '/kept'}); run(script('true'))\n"
        "tempfile.tempdir = sys.argv[2]; os.getuid() or os.setuid(65534)\n"
        "os.mkdir(sys.argv[2] + '/kept', 0o750); open(sys.argv[2] + '/kept/file', 'w').close()\n"
        "sys.exit(run(declared)['exitCode'])"
    )
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        subprocess.run(
            [sys.executable, "-c", as_a_user, mess, name], check=True, cwd=Path(__file__).parents[3], umask=0
        )

        assert sorted(Path(name).rglob("*")) == [Path(name, "kept"), Path(name, "kept", "file")]
        assert Path(name, "kept").stat().st_mode & 0o777 == 0o750


def test_the_worked_example_tells_a_genuine_webhook_from_a_forged_one():
    text = (
        (importlib.resources.files("wicketgate_vault.operator") / "dev.toml")
        .read_text("utf-8")
        .replace('[grant]\nvaults = ["default"]', "")
    )
    declared, key, body = parse_config(text).commands["verify-webhook"], b"invented", b"{}" * 37_500
    signature = "sha256=" + hmac.digest(key, body, "sha256").hex()

    def verdict(payload, **secrets):
        reply = run(declared, request(args=[base64.b64encode(payload).decode(), signature], **secrets))
        return reply["exitCode"], reply["stdout"]

    assert verdict(body, WEBHOOK_SECRET=key) == (0, b"valid\n")
    assert verdict(body[1:], WEBHOOK_SECRET=key) == (2, b"invalid\n")
    assert verdict(body) == (1, b"")
    manual = (Path(__file__).parents[3] / "docs" / "commands.md").read_text()
    assert parse_config("[vaults.default]\n" + manual.split("```toml")[1].split("```")[0]).commands == {
        "verify-webhook": declared
    }
