"""A pytest plugin that fails any test in which a function made an AWS call that its synthesized role would not allow.

The local stack enforces no IAM. It logs each request before any interceptor sees it, to a file that child processes
inherit, and the new lines are judged once a test has been torn down.
"""

import json
import os
import tempfile
from functools import cache

import pytest

from tests.support.everything import FUNCTIONS, RESOURCES
from tests.support.iam_actions import UnknownOperation, needs_of
from tests.support.templates import complete_template
from wicketgate.manifest import Bucket, Table
from wicketgate_cli.local.call_log import CALL_LOG_VARIABLE
from wicketgate_infra.metadata import logical_name

_DEPLOYED = {function.name for function in FUNCTIONS}
_DIVIDED = {resource.name for resource in RESOURCES if isinstance(resource, Table) and resource.divided}
_WRITE_ONCE = {resource.name for resource in RESOURCES if isinstance(resource, Bucket) and resource.write_once}


class CallLog:
    def __init__(self, file):
        self._file = file
        self._entries = {name: name for name in _DEPLOYED}
        """What a request calls a resource, to its name in the registry."""
        self.also_allowed = set()
        """Function, action and ARN, from a role that a test has synthesized for resources outside the stack."""

    def refusals(self):
        """What AWS would have refused since the last time that this was asked."""
        found = set()
        for line in self._new_lines():
            if "resource" in line:
                self._entries[line["value"]] = line["resource"]
            else:
                found.update(self._judge(line))
        return sorted(found)

    def _new_lines(self):
        while (line := self._file.readline()).endswith(b"\n"):
            yield json.loads(line)
        # Someone may be in the middle of writing it.
        self._file.seek(-len(line), os.SEEK_CUR)

    def _judge(self, call):
        sender, only_in_tests = call["principal"], set(call["functions"]) - _DEPLOYED
        if sender in only_in_tests:
            return
        if sender not in _DEPLOYED:
            yield f"{sender} is no function. Send with a function's name, or `operator`, as the access key."
            return
        try:
            needs = [need for need in needs_of(call) if need.resource not in only_in_tests]
        except UnknownOperation as unknown:
            yield f"{sender} sent {unknown}, which tests/support/iam_actions.py does not know."
            return
        for action, resource, within, keys in needs:
            if (sender, action, resource) in self.also_allowed:
                continue
            entry = self._entries.get(resource)
            if entry is None:
                yield f"{sender} may not {action} on {resource}, which the stack did not make."
            elif not _allows(sender, action, entry, within, keys):
                yield f"{sender} may not {action} on {entry}{within}{_for_keys(entry, keys)}."
            elif action == "s3:PutObject" and entry in _WRITE_ONCE and "if-none-match" not in call["headers"]:
                yield f"{sender} may not {action} on {entry}{within} without If-None-Match."


@cache
def _template():
    """Or what went wrong, so that a synth that fails is not tried again for every test."""
    try:
        return complete_template()
    except (Exception, pytest.skip.Exception) as problem:
        return problem


def _for_keys(entry, keys):
    return f" for {', '.join(keys)}" if keys and entry in _DIVIDED else ""


def _allows(function, action, entry, within, keys):
    template = _template()
    if isinstance(template, pytest.skip.Exception):
        return True  # tests/infra/test_iam.py reports the one skip.
    if isinstance(template, Exception):
        pytest.fail(f"The AWS calls of this test could not be checked. {template}", pytrace=False)
    if logical_name(entry) not in template.template["Outputs"]:
        return False  # The stack makes nothing that no function has access to.
    return template.allows(function, action, template.arn(entry) + within, keys)


_LOG = pytest.StashKey[CallLog]()


def pytest_configure(config):
    # Each xdist worker comes here too, and so has a log of its own.
    file = tempfile.NamedTemporaryFile(prefix="wicketgate-calls-")  # noqa: SIM115
    config.add_cleanup(file.close)
    os.environ[CALL_LOG_VARIABLE] = file.name
    config.stash[_LOG] = CallLog(file)


@pytest.fixture(scope="session")
def call_log(pytestconfig):
    return pytestconfig.stash[_LOG]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    yield
    if refusals := item.config.stash[_LOG].refusals():
        pytest.fail("\n".join(["In AWS, IAM would refuse calls that this test caused:", *refusals]), pytrace=False)
