"""AWS on loopback: moto, plus a Lambda Invoke API that runs the real handlers in threads."""

import base64
import io
import json
import logging
import re
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from wsgiref.types import StartResponse, WSGIEnvironment

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from moto.dynamodb.models import DynamoDBBackend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response

from wicketgate.clients import BULK, Clients
from wicketgate.manifest import Bucket, Key, Resource, Secret, Table, Topic
from wicketgate.pipeline import Handler
from wicketgate_cli.local.call_log import log_line
from wicketgate_cli.local.moto_data import moto_key
from wicketgate_cli.local.transactions import transact_on_touched_items

logger = logging.getLogger(__name__)

_INVOKE_PATH = re.compile(r"/2015-03-31/functions/(?P<name>[^/]+)/invocations")
_CREDENTIAL = re.compile(r"Credential=(?P<principal>[^/]+)/[^/]+/[^/]+/(?P<service>[^/]+)/")
_LAMBDA_PAYLOAD_BYTES = 6 * 1024 * 1024

# moto keeps its state in module globals and is not thread-safe, so one lock serves the whole process.
_MOTO = DomainDispatcherApplication(create_backend_app)
MOTO_LOCK = threading.Lock()
DynamoDBBackend.transact_write_items = transact_on_touched_items  # type: ignore[method-assign,assignment]


@dataclass(frozen=True)
class AwsRequest:
    principal: str
    """The function that sent it, or `operator`."""
    service: str
    operation: str
    """Such as PutItem or Invoke. For S3 it is the HTTP method."""
    path: str
    body: bytes


Interceptor = Callable[[AwsRequest, Callable[[], Response]], Response]
"""Gets each request and a function that serves it, so that it can watch, delay, fail or lose the reply."""


class LocalAws:
    """A WSGI app."""

    def __init__(self) -> None:
        self.functions: dict[str, Handler] = {}
        self.interceptor: Interceptor | None = None
        self.requests_served = 0

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        body = request.get_data()
        signed = _CREDENTIAL.search(request.headers.get("Authorization", ""))
        if not signed:
            # A web page can reach loopback, but it cannot set this header without a preflight, which ends here.
            return Response("Requests must be signed.", 403)(environ, start_response)
        invoke = _INVOKE_PATH.fullmatch(request.path)

        def serve() -> Response:
            if invoke:
                return self._invoke(invoke["name"], body)
            if signed["service"] == "kms" and json.loads(body).get("EncryptionAlgorithm") == "RSAES_OAEP_SHA_256":
                return _rsa_decrypt(json.loads(body))
            replayable = environ | {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
            with MOTO_LOCK:
                self.requests_served += 1
                return Response.from_app(_MOTO, replayable, buffered=True)

        operation = "Invoke" if invoke else request.headers.get("X-Amz-Target", request.method).rpartition(".")[2]
        seen = AwsRequest(signed["principal"], signed["service"], operation, request.path, body)
        if seen.principal != "operator":
            log_line(
                principal=seen.principal,
                service=seen.service,
                operation=operation,
                path=request.path,
                query=list(request.args),
                headers=[name.lower() for name, _ in request.headers],
                body=body.decode() if "X-Amz-Target" in request.headers or seen.service == "sns" else "",
                functions=list(self.functions),
            )
        response = self.interceptor(seen, serve) if self.interceptor else serve()
        return response(environ, start_response)

    def _invoke(self, name: str, payload: bytes) -> Response:
        if name not in self.functions:
            return aws_error("ResourceNotFoundException", 404)
        if len(payload) > _LAMBDA_PAYLOAD_BYTES:
            return aws_error("RequestEntityTooLargeException", 413)
        try:
            return Response(json.dumps(self.functions[name](json.loads(payload), None)))
        except Exception as error:
            logger.exception("The function %s raised", name)
            failure = json.dumps({"errorType": type(error).__name__})
            return Response(failure, headers={"X-Amz-Function-Error": "Unhandled"})


def _rsa_decrypt(asked: dict[str, str]) -> Response:
    """moto makes RSA keys, but decrypts only with symmetric ones."""
    key = moto_key(asked["KeyId"]).private_key
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    try:
        plaintext = key.private_key.decrypt(base64.b64decode(asked["CiphertextBlob"]), oaep)
    except ValueError:
        return aws_error("InvalidCiphertextException", 400)
    return Response(json.dumps({"KeyId": asked["KeyId"], "Plaintext": base64.b64encode(plaintext).decode()}))


def aws_error(code: str, status: int) -> Response:
    """An error as AWS's JSON protocols send it."""
    return Response(json.dumps({"__type": code, "message": code}), status, {"X-Amzn-ErrorType": code})


def create_resource(clients: Clients, resource: Resource) -> str:
    """Makes the moto counterpart of a resource, and returns what `Settings.resources` holds for it."""
    name = f"{resource.name.replace('_', '-')}-{secrets.token_hex(4)}"
    match resource:
        case Bucket():
            clients.aws("s3").create_bucket(Bucket=name)
            if resource.write_once:
                clients.aws("s3").put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
            return name
        case Table():
            clients.aws("dynamodb").create_table(
                TableName=name,
                KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
                AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "sk")],
                BillingMode="PAY_PER_REQUEST",
            )
            return name
        case Key():
            key = clients.aws("kms", BULK).create_key(KeySpec=resource.spec, KeyUsage=resource.usage)
            return str(key["KeyMetadata"]["Arn"])
        case Secret():
            return str(clients.aws("secretsmanager").create_secret(Name=name)["ARN"])
        case Topic():
            return str(clients.aws("sns").create_topic(Name=name)["TopicArn"])
    raise TypeError(f"The local stack cannot make a {type(resource).__name__}")
