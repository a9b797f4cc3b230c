"""Parameters that reach a program on standard input or in a file."""

import json
import shlex
from pathlib import Path

import pytest
from pydantic import ValidationError

from harness.operator import operator_of
from tests.support.agent import Agent
from tests.vault.runner.helpers import command, request, run
from wicketgate.config import Config
from wicketgate_cli.local.stack import LocalStack
from wicketgate_vault.manifest import VAULT_SCOPES
from wicketgate_vault.runner.app import PYTHON

RUN = "vault_run_command"
ON_STDIN, IN_A_FILE = {"free_text": "stdin"}, {"free_text": "file"}
REPORT = """
import json, os, sys
note, log = sys.stdin.buffer.read().decode(), open(sys.argv[2].removeprefix("--log="), "rb").read().decode()
print(json.dumps(dict(note=note, log=log, argv=sys.argv[1:], folder=os.listdir())))
"""
# Like Go's encoder of JSON, it escapes "<" and leaves "%" alone.
QUOTE = """
import os, sys
before, after = sys.stdin.read().split("|")
print((before + os.environ["TOKEN"] + after).replace("<", r"\\u003c"))
"""


def python(text, *arguments, **settings):
    return {"description": "A sample", "executable": PYTHON, "arguments": ["-S", "-c", text, *arguments], **settings}


@pytest.fixture(scope="module")
def stack():
    parameters = {"note": ON_STDIN | {"max_length": 50}, "level": {"enum": ["low"]}, "log": IN_A_FILE}
    commands = {
        "report": python(REPORT, "{level}", "--log={log}", parameters=parameters),
        "count": python("import sys; print(len(sys.stdin.read()))", parameters={"text": ON_STDIN}),
        "quote": python(QUOTE, parameters={"text": ON_STDIN}, variables=["TOKEN"]),
    }
    grant = {"group": "agents", "scopes": VAULT_SCOPES, "vaults": ["default"]}
    with LocalStack(Config.parse({"vaults": {"default": {}}, "commands": commands, "grants": [grant]})) as running:
        yield running


@pytest.fixture(scope="module")
def agent(stack):
    with Agent(stack.url, stack.signer.token("writer", None, ["agents"])) as connected:
        yield connected


@pytest.mark.parametrize("text", ["--help\r\n\t@é 🔑 $(id) {level}\x1b\n", " padded ", "", '["a"]'])
def test_free_text_arrives_unchanged_and_never_in_the_arguments(agent, text):
    seen = json.loads(agent.call(RUN, command="report", args=[text, "low", text * 2])["stdout"])

    level, log = seen.pop("argv")
    path = Path(log.removeprefix("--log="))
    assert seen == {"note": text, "log": text * 2, "folder": []}
    assert (level, path.name, path.parent.exists()) == ("low", "log", False)


def test_the_status_says_which_parameters_are_free_text(agent):
    assert agent.call("vault_status")["commands"]["report"]["parameters"] == [
        {"name": "note", "freeText": True, "maxLength": 50},
        {"name": "level", "enum": ["low"]},
        {"name": "log", "freeText": True, "maxLength": 100_000},
    ]


def test_text_of_the_largest_size_arrives_and_other_text_is_refused_with_its_cause(agent):
    assert agent.call(RUN, command="count", args=["🔑" * 100_000])["stdout"] == "100000\n"
    assert "args[0] (text) must have at most 100000" in agent.error(RUN, command="count", args=["a" * 100_001])
    assert "args[0] (note) must have at most 50" in agent.error(RUN, command="report", args=["a" * 51, "low", ""])
    assert "cannot hold NUL" in agent.error(RUN, command="count", args=["a\0"])


def test_text_chosen_to_merge_with_a_secret_does_not_unmask_it(stack, agent, tmp_path):
    stored = operator_of(stack, tmp_path)("vault", "put", "key", "--command", "quote", input="41b<private-9Zq%4\n")
    handle = stored.split()[-1]
    output = agent.call(RUN, command="quote", args=["%|1"], env={"TOKEN": handle})["stdout"]
    assert output == f"%[REDACTED:{handle[8:-2]}]1\n"


def test_the_runner_refuses_text_that_has_no_utf_8():
    declared = command(executable="/bin/cat", parameters={"text": ON_STDIN})
    assert "refused" in run(declared, request(args=["\ud800"]))


@pytest.mark.parametrize(("script", "ending"), [("echo unread", b"unread\n"), ("seq 100000; wc -c", b"400000\n")])
def test_a_program_may_ignore_its_input_or_write_a_lot_first(script, ending):
    declared = command(arguments=["-c", script], parameters={"text": ON_STDIN})
    reply = run(declared, request(args=["🔑" * 100_000]))
    assert (reply["exitCode"], reply["timedOut"]) == (0, False)
    assert reply["stdout"].endswith(ending)


def started_by(line):
    executable, *arguments = shlex.split(line)
    parameter = IN_A_FILE if "{text}" in line else ON_STDIN
    return command(executable=f"/bin/{executable}", arguments=arguments, parameters={"text": parameter})


@pytest.mark.parametrize(
    "line",
    [
        *("sh", "bash -e -o pipefail", "bash -s /opt/data", "sh /dev/stdin", "sh {text}", "bash --rcfile /opt/rc"),
        *("python3 -I", "python3 - /opt/data", "python3.13 -W ignore {text} /opt/data", "python3 -i /opt/a.py"),
        *("node -r /opt/hook.js {text}", "node --require={text} /opt/a.js", "perl -I /opt/lib", "ruby {text}"),
        *("python3 -m code", "python3 -m cProfile -o /dev/null {text}", "node -e 1 -i", "node -e 1 -r {text}"),
        *("node --env-file /opt/a.env", "lua -e x=1 {text}"),
        *("perl -e 1 -d", "env -S 'A=1 bash'", "setsid -w bash", "xargs /bin/echo"),
        *("php -f {text}", "env A=1 python3", "env -S 'python3 -u' {text}", "timeout 5 /bin/sh", "busybox sh {text}"),
    ],
)
def test_free_text_cannot_be_an_interpreters_script(line):
    with pytest.raises(ValidationError, match="could run free text as code"):
        started_by(line)


@pytest.mark.parametrize(
    "line",
    [
        *("cat", "grep error {text}", "sh -ec cat", "sh -c 'cat $1' sh {text}", "bash -o pipefail /opt/a.sh -s"),
        *("python3 -I /opt/a.py {text}", "node -e 1 -- {text}", "python3 /opt/a.py -", "node /opt/a.js"),
        *("perl -ne print {text}", "env python3 /opt/a.py", "timeout 5 /opt/report {text}"),
    ],
)
def test_free_text_can_be_the_input_of_the_operators_script(line):
    assert started_by(line).summary()["parameters"][0]["freeText"]
