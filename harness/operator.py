"""What an operator can do to, and see of, a local stack."""

import json

from typer.testing import CliRunner

from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.state import State, write_state
from wicketgate_cli.main import app


def operator_of(stack, folder):
    """Runs `wicketgate ... --dir FOLDER` in this process and returns its output. An OperatorError is raised."""
    write_state(folder, State(stack.settings, stack.signer, stack.aws_url))

    def run(*arguments, input=None, exit_code=0):
        result = CliRunner().invoke(app, [*map(str, arguments), "--dir", str(folder)], input, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


def table_items(stack, table):
    pages = stack.clients.aws("dynamodb").get_paginator("scan").paginate(TableName=stack.settings.resources[table])
    return [item for page in pages for item in page["Items"]]


def audit_records(stack):
    """Straight from the table, oldest first."""
    records = (json.loads(item["body"]["S"]) for item in table_items(stack, "audit_log") if "body" in item)
    return sorted(records, key=lambda record: (record["time"], record["seq"]))


def fail_table(stack, table):
    """Until `stack.aws.interceptor` is reset. Scans still work, so that a test can look."""
    name = stack.settings.resources[table].encode()
    stack.aws.interceptor = lambda request, serve: (
        aws_error("AccessDeniedException", 400) if name in request.body and request.operation != "Scan" else serve()
    )
