"""Puts the saved data under a local stack. Only this file knows how today's code is laid out."""

import base64
import json
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from wicketgate.config.loading import load_config
from wicketgate.outbound import Response
from wicketgate_cli.local.call_log import log_line
from wicketgate_cli.local.kept import KeptKey
from wicketgate_cli.local.moto_data import restore_key
from wicketgate_cli.local.stack import LocalStack
from wicketgate_cli.local.state import State

FOLDER = Path(__file__).parent


def saved(name):
    return json.loads((FOLDER / name).read_bytes())


STORED, ANSWERS = saved("stored.json"), saved("answers.json")
NOW = datetime.fromisoformat(ANSWERS["now"]).timestamp()


def settings_in(path):
    """Everything that a config file says, defaults included."""
    config = load_config(path)
    return config.model_dump(mode="json"), config.runner.folder


@contextmanager
def stack_at_the_saved_moment(config_file):
    """Its vault and calendars connect nowhere. `stack.sent` has the headers of what they would have sent."""
    sent = []

    def transport(request):
        sent.append({name.lower(): value for name, value in request.headers.items()})
        if request.method == "REPORT":
            return Response(207, "Multi-Status", [], b'<multistatus xmlns="DAV:"/>')
        if request.method == "PROPFIND":
            kind = '<resourcetype><calendar xmlns="urn:ietf:params:xml:ns:caldav"/></resourcetype>'
            response = f"<response><href>.</href><propstat><prop>{kind}</prop></propstat></response>"
            return Response(207, "Multi-Status", [], f'<multistatus xmlns="DAV:">{response}</multistatus>'.encode())
        return Response(200, "OK", [], b"sent just now")

    def adjust(function, clients):
        clients.clock = lambda: NOW
        if function in ("vault", "calendar"):
            clients.resolver, clients.transport = lambda host: ["93.184.216.34"], transport

    with LocalStack(load_config(config_file), adjust_clients=adjust) as stack, pytest.MonkeyPatch.context() as patch:
        # Commands would otherwise read the real clock.
        patch.setattr(State, "clients", lambda state: stack.clients)
        stack.sent = sent
        yield stack


def restore(stack):
    resources = stack.settings.resources
    for table in STORED["tables"]:
        restore_table(stack, table)
    for bucket, objects in STORED["buckets"].items():
        for key, text in objects.items():
            stack.clients.aws("s3").put_object(Bucket=resources[bucket], Key=key, Body=text.encode())
    for secret, text in STORED["secrets"].items():
        stack.clients.aws("secretsmanager").put_secret_value(SecretId=resources[secret], SecretString=text)
    for name, key in STORED["keys"].items():
        restore_key(
            resources[name], KeptKey(arn=key["arn"], spec=key["spec"], material=base64.b64decode(key["material"]))
        )
        resources[name] = key["arn"]
        log_line(resource=name, value=key["arn"])  # So that the check of IAM knows which key this is.
    for function in [*stack.aws.functions, *stack.sites]:
        stack.restart(function)


def restore_table(stack, table):
    for item in STORED["tables"][table]:
        decoded = {name: {"B": base64.b64decode(value["B"])} if "B" in value else value for name, value in item.items()}
        stack.clients.aws("dynamodb").put_item(TableName=stack.settings.resources[table], Item=decoded)
