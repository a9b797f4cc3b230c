"""What an operator can declare, and what an agent can fill in."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from tests.vault.runner.helpers import command
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError, ToolError


def taking(**rule):
    return command(arguments=["{value}"], parameters={"value": rule})


def test_args_fill_the_parameters_in_declared_order_and_only_once():
    parameters = {"second": {"pattern": ".+"}, "first": {"enum": ["@all", "+1"]}}
    declared = command(arguments=["--to={first}", "{second}", '{"json": {other}}'], parameters=parameters)

    assert declared.argv(declared.inputs(["{first} é", "@all"]), Path()) == [
        "/bin/sh",
        "--to=@all",
        "{first} é",
        '{"json": {other}}',
    ]
    assert declared.summary()["parameters"] == [
        {"name": "second", "pattern": ".+", "maxLength": 256},
        {"name": "first", "enum": ["@all", "+1"]},
    ]


@pytest.mark.parametrize(
    ("rule", "args", "cause"),
    [
        ({"pattern": ".*"}, [], "you gave 0"),
        ({"pattern": ".*"}, ["a", "b"], "you gave 2"),
        ({"enum": ["one"]}, ["ONE"], "one of one"),
        *(({"pattern": "a|b"}, [value], "as a whole") for value in ("ax", "xb")),
        *(({"pattern": ".*"}, [value], "an option") for value in ("-o", "--output=x", " -o", "@file", "+cmd")),
        *(({"pattern": "(?s).*"}, [f"a{odd}"], "control") for odd in "\n\r\0\x1b\x85\u202e\ud800"),
        *(({"pattern": ".*"}, [value], "1 to 256") for value in ("", "a" * 257)),
        # A backtracking engine would never finish this one.
        ({"pattern": "(a+)+b", "max_length": 100_000}, ["a" * 100_000], "as a whole"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_value_outside_its_rule_is_refused(rule, args, cause):
    with pytest.raises(ToolError, match=f"INVALID_ARGUMENT: .*{cause}") as refusal:
        taking(**rule).inputs(args)
    assert len(refusal.value.message) < 150


@pytest.mark.parametrize(
    "name",
    [
        *("LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES", "PATH", "PYTHONSTARTUP", "NODE_OPTIONS", "BASH_ENV"),
        *("https_proxy", "ALL_PROXY", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "HOME", "TMPDIR"),
        *("GIT_SSH_COMMAND", "JAVA_TOOL_OPTIONS", "GCONV_PATH", "AWS_ENDPOINT_URL_S3", "PGHOST", "VAULT_ADDR"),
    ],
)
def test_a_variable_that_steers_programs_cannot_receive_a_secret(name):
    with pytest.raises(ValidationError, match=f"{name} can change how programs"):
        command(variables=[name])


def test_the_usual_names_of_credentials_can_receive_a_secret():
    names = ["GH_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "LDAP_PASSWORD", "TLS_CERT"]
    assert command(variables=names).summary()["variables"] == names


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('executable = "curl"', "executable: must be an absolute path"),
        ('executable = "/opt/../bin/sh"', "executable: must be an absolute path"),
        ('executable = "/bin/{name}"', "executable: is fixed"),
        ('arguments = ["{nmae}"]', "{nmae} names no parameter"),
        ('arguments = ["\\u0000"]', "NUL"),
        ('parameters.name.enum = ["a"]', "no argument holds {name}"),
        ("parameters.name = {}", "exactly one of"),
        ('parameters.name = { enum = ["a"], pattern = "a" }', "exactly one of"),
        ('parameters.name = { free_text = "stdin", pattern = "a" }', "exactly one of"),
        ("parameters.name.free_text = true", "'stdin' or 'file'"),
        ('parameters.name = { free_text = "stdin", max_length = 100001 }', "max_length"),
        ('parameters.name.free_text = "file"', "no argument holds {name}"),
        ('arguments = ["--in={name}"]\nparameters.name.free_text = "stdin"', "no argument can hold {name}"),
        ('parameters.a.free_text = "stdin"\nparameters.b.free_text = "stdin"', "only one parameter"),
        ('parameters.name.enum = ["-a"]', "not start with -"),
        ('parameters.name.pattern = "a)|(b"', "regular expression: unopened group"),
        ('parameters.name.pattern = "(?=a)a"', "regular expression: look-around"),
        ('variables = ["A=B"]', "variables[0]"),
        ('environment.HOME = "/root"', "cannot set HOME"),
        ('variables = ["KEY"]\nenvironment.KEY = "x"', "cannot set KEY"),
        ("timeout_seconds = 21", "timeout_seconds"),
        ('[runner]\nlayers = ["arn:aws:lambda:us-east-1:111122223333:layer:no-version"]', "runner.layers[0]"),
    ],
)
def test_a_faulty_declaration_is_refused_with_its_cause(settings, cause):
    executable = "" if settings.startswith("executable") else 'executable = "/bin/true"'
    with pytest.raises(OperatorError) as refusal:
        parse_config(f'[vaults.default]\n[commands.sample]\ndescription = "A sample"\n{executable}\n{settings}')
    assert cause in str(refusal.value)
