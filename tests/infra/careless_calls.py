"""Calls that the local stack lets through and AWS would not. test_iam.py runs this file and reads its errors."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest
from botocore.exceptions import ClientError

from tests.support.probe import PROBE
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.aws_clients import local_clients
from wicketgate_cli.local.stack import LocalStack


def key(pk):
    return {"pk": {"S": pk}, "sk": {"S": "sample"}}


KEY = key("sample")


@pytest.fixture(scope="module")
def stack():
    with LocalStack(extra_families=[PROBE]) as running:
        yield running


@pytest.fixture(scope="module")
def named(stack):
    return stack.settings.resources


@pytest.fixture(scope="module")
def send(stack):
    def send(sender, service, operation, **parameters):
        with suppress(ClientError):
            getattr(local_clients(stack.aws_url, sender).aws(service), operation)(**parameters)

    return send


def test_allowed_and_exempt(send, named):
    send("front", "dynamodb", "put_item", TableName=named["audit_log"], Item=KEY)
    send("front", "lambda", "invoke", FunctionName="probe", Payload=b"{}")
    send("sealer", "s3", "put_object", Bucket=named["audit_seals"], Key="sample", IfNoneMatch="*")
    send("operator", "dynamodb", "list_tables")
    send("probe", "dynamodb", "list_tables")


def test_wrong_action(send, named):
    send("front", "dynamodb", "delete_item", TableName=named["audit_log"], Key=KEY)


def test_wrong_resource(send, named):
    for table in ("counters", "suspensions"):
        send("front", "dynamodb", "update_item", TableName=named[table], Key=key("calls#sample"))


def test_anothers_keys(send, named):
    for table, pk in (("counters", "deletes#a"), ("counters", "calls#a"), ("idempotency", "vault#a")):
        send("disco", "dynamodb", "update_item", TableName=named[table], Key=key(pk))


def test_anothers_key_in_a_transaction(send, named):
    steps = [{"Delete": {"TableName": named["idempotency"], "Key": key(pk)}} for pk in ("disco#a", "vault#a")]
    send("disco", "dynamodb", "transact_write_items", TransactItems=steps)


def test_wrong_bucket(send, named):
    for bucket in ("entra_data", "audit_seals"):
        send("entra", "s3", "list_objects_v2", Bucket=named[bucket], Prefix="sample")


def test_wrong_function(send):
    send("front", "lambda", "invoke", FunctionName="sealer", Payload=b'{"job": "seal"}')


def test_wrong_signer(send, named):
    for sender in ("sealer", "audit"):
        send(sender, "kms", "sign", KeyId=named["seal_key"], Message=b"sample", SigningAlgorithm="ECDSA_SHA_256")


def test_foreign_resource(send):
    send("front", "dynamodb", "put_item", TableName="elsewhere", Item=KEY)


def test_transaction(send, named):
    put = {"TableName": named["audit_log"], "Item": KEY | {"sk": {"S": "other"}}}
    check = {"TableName": named["audit_log"], "Key": KEY, "ConditionExpression": "attribute_exists(pk)"}
    send("front", "dynamodb", "transact_write_items", TransactItems=[{"Put": put}, {"ConditionCheck": check}])


def test_batch(send, named):
    send("front", "dynamodb", "batch_write_item", RequestItems={named["audit_log"]: [{"PutRequest": {"Item": KEY}}]})


def test_index(send, named):
    condition = {"KeyConditionExpression": "pk = :pk", "ExpressionAttributeValues": {":pk": KEY["pk"]}}
    send("audit", "dynamodb", "query", TableName=named["audit_log"], IndexName="other", **condition)


def test_overwrite(send, named):
    send("sealer", "s3", "put_object", Bucket=named["audit_seals"], Key="sample")


def test_intercepted(stack, send, named, monkeypatch):
    monkeypatch.setattr(stack.aws, "interceptor", lambda request, serve: aws_error("AccessDeniedException", 400))
    send("front", "dynamodb", "scan", TableName=named["audit_log"])


def test_child_process(stack, named):
    scan = f"from wicketgate.clients import Clients; Clients().aws('dynamodb').scan(TableName={named['counters']!r})"
    environment = os.environ | {"AWS_ENDPOINT_URL": stack.aws_url, "AWS_ACCESS_KEY_ID": "entra"}
    subprocess.run([sys.executable, "-c", scan], env=environment, check=True)


def test_unknown_operation(send, named):
    send("front", "dynamodb", "list_tables")
    send("entra", "s3", "get_object_tagging", Bucket=named["entra_data"], Key="sample")


def test_unknown_sender(send, named):
    send("local", "dynamodb", "scan", TableName=named["audit_log"])
