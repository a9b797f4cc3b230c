"""What IAM checks for a request. Anything that is not listed here is refused until someone looks it up and adds it."""

import json
import re
from typing import NamedTuple
from urllib.parse import parse_qsl


class Need(NamedTuple):
    action: str
    resource: str
    """As the request names it: a table, a bucket, a key, a secret or a function."""
    within: str = ""
    """The rest of the ARN: an object's key or an index."""
    keys: tuple[str, ...] = ()
    """The partition keys that the request names, which IAM knows as `dynamodb:LeadingKeys`."""


class UnknownOperation(Exception):
    pass


# Operations that need the action of the same name, on the resource in this member of the request.
_SAME_NAME = {
    "dynamodb": ("TableName", {"GetItem", "PutItem", "UpdateItem", "DeleteItem", "Query", "Scan", "DescribeTable"}),
    "kms": (
        "KeyId",
        {"Sign", "Verify", "GetPublicKey", "DescribeKey", "Encrypt", "Decrypt", "GenerateDataKey", "GenerateMac"},
    ),
    "cognito-idp": ("UserPoolId", {"AdminGetUser"}),
    "secretsmanager": ("SecretId", {"GetSecretValue", "PutSecretValue", "DescribeSecret"}),
}
# A transaction has no action of its own, whereas a batch has only its own.
_IN_A_TRANSACTION = {
    "Get": "GetItem",
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
}
_S3_ON_OBJECT = {
    ("GET", ()): "GetObject",
    ("HEAD", ()): "GetObject",
    ("PUT", ()): "PutObject",
    ("DELETE", ()): "DeleteObject",
    ("GET", ("versionId",)): "GetObjectVersion",
    ("HEAD", ("versionId",)): "GetObjectVersion",
    ("DELETE", ("versionId",)): "DeleteObjectVersion",
}
_S3_ON_BUCKET = {("GET", ("list-type",)): "ListBucket", ("GET", ("versions",)): "ListBucketVersions"}
_S3_PAGING = {"prefix", "delimiter", "encoding-type", "max-keys", "start-after", "continuation-token"}
_S3_PAGING |= {"key-marker", "version-id-marker"}
_S3_HEADERS_NEEDING_MORE = ("x-amz-copy-source", "x-amz-tagging", "x-amz-acl", "x-amz-grant", "x-amz-object-lock")


def needs_of(call):
    """`call` is a line of the local stack's call log."""
    service, operation = call["service"], call["operation"]
    if service == "s3":
        return _s3_needs(call)
    if (service, operation) == ("lambda", "Invoke"):
        return [Need("lambda:InvokeFunction", call["path"].split("/")[3])]
    if service == "sns":
        form = dict(parse_qsl(call["body"]))
        return [Need(f"sns:{form['Action']}", form["TopicArn"])]
    body = json.loads(call["body"] or "{}")
    if service == "dynamodb" and operation in ("TransactWriteItems", "TransactGetItems"):
        steps = (step for item in body["TransactItems"] for step in item.items())
        return [
            Need(f"dynamodb:{_IN_A_TRANSACTION[kind]}", step["TableName"], keys=_keys(step)) for kind, step in steps
        ]
    if service == "dynamodb" and operation in ("BatchGetItem", "BatchWriteItem"):
        return [Need(f"dynamodb:{operation}", table, keys=_keys(part)) for table, part in body["RequestItems"].items()]
    member, operations = _SAME_NAME.get(service, ("", ()))
    if operation not in operations or member not in body:
        raise UnknownOperation(f"{service} {operation}")
    index = f"/index/{body['IndexName']}" if "IndexName" in body else ""
    return [Need(f"{service}:{operation}", body[member], index, _keys(body))]


def _keys(request):
    """Of a whole request, a step of a transaction, or one table's part of a batch."""
    match request:
        case {"Key": item} | {"Item": item} | {"PutRequest": {"Item": item}} | {"DeleteRequest": {"Key": item}}:
            return (item["pk"]["S"],)
        case {"Keys": items}:
            return tuple(item["pk"]["S"] for item in items)
        case {"KeyConditionExpression": condition, "ExpressionAttributeValues": values}:
            return tuple(values[name]["S"] for name in re.findall(r"\bpk = (:\w+)", condition))
        case list():
            return tuple(key for write in request for key in _keys(write))
    return ()


def _s3_needs(call):
    bucket, _, key = call["path"].removeprefix("/").partition("/")
    method, selectors = call["operation"], tuple(sorted(set(call["query"]) - _S3_PAGING))
    action = (_S3_ON_OBJECT if key else _S3_ON_BUCKET).get((method, selectors))
    unusual = [name for name in call["headers"] if name.startswith(_S3_HEADERS_NEEDING_MORE)]
    if action is None or unusual:
        raise UnknownOperation(" ".join(["s3", method, *selectors, *unusual]))
    # A write that compares the ETag also reads it.
    actions = [action, "GetObject"] if method in ("PUT", "DELETE") and "if-match" in call["headers"] else [action]
    return [Need(f"s3:{each}", bucket, f"/{key}" if key else "") for each in actions]
