"""The check of every test's AWS calls against the synthesized roles can fail, and for the right reasons."""

import os
import re
import subprocess
import sys

from tests.support.templates import ROOT, complete_template


def test_a_call_that_a_role_lacks_fails_the_test_that_caused_it():
    complete_template()  # Without Node nothing is checked, and this is the skip that says so.
    command = [sys.executable, "-m", "pytest", "-n0", "-p", "no:cacheprovider", "tests/infra/careless_calls.py"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    reports = re.findall(r"ERROR at teardown of test_(\w+) _+\nIn AWS.*\n((?:[a-z].*\n)+)", done.stdout)
    assert {name: refusals.splitlines() for name, refusals in reports} == {
        "wrong_action": ["front may not dynamodb:DeleteItem on audit_log."],
        "wrong_resource": ["front may not dynamodb:UpdateItem on suspensions."],
        "anothers_keys": [
            "disco may not dynamodb:UpdateItem on counters for calls#a.",
            "disco may not dynamodb:UpdateItem on idempotency for vault#a.",
        ],
        "anothers_key_in_a_transaction": ["disco may not dynamodb:DeleteItem on idempotency for vault#a."],
        "wrong_bucket": ["entra may not s3:ListBucket on audit_seals."],
        "wrong_function": ["front may not lambda:InvokeFunction on sealer."],
        "wrong_signer": ["audit may not kms:Sign on seal_key."],
        "foreign_resource": ["front may not dynamodb:PutItem on elsewhere, which the stack did not make."],
        "transaction": ["front may not dynamodb:ConditionCheckItem on audit_log."],
        "batch": ["front may not dynamodb:BatchWriteItem on audit_log."],
        "index": ["audit may not dynamodb:Query on audit_log/index/other."],
        "overwrite": ["sealer may not s3:PutObject on audit_seals/sample without If-None-Match."],
        "intercepted": ["front may not dynamodb:Scan on audit_log."],
        "child_process": ["entra may not dynamodb:Scan on counters."],
        "unknown_operation": [
            "entra sent s3 GET tagging, which tests/support/iam_actions.py does not know.",
            "front sent dynamodb ListTables, which tests/support/iam_actions.py does not know.",
        ],
        "unknown_sender": ["local is no function. Send with a function's name, or `operator`, as the access key."],
    }, done.stdout
    assert done.returncode == 1
    assert "17 passed, 16 errors" in done.stdout
