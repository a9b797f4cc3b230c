"""Internals that we rely on and that no test of behaviour would miss. docs/architecture.md lists them all."""

import http.client
import importlib
import logging
import socket
from unittest.mock import patch

import pytest
from botocore.exceptions import ClientError
from pydantic import BaseModel
from urllib3.connection import HTTPConnection

from harness.operator import table_items
from wicketgate.startup import _deferring_models
from wicketgate_cli.local import transactions


def test_a_librarys_model_that_is_declared_during_the_start_is_built_on_first_use():
    with _deferring_models():

        class During(BaseModel):
            number: int

    class After(BaseModel):
        number: int

    assert (During.__pydantic_complete__, After.__pydantic_complete__) == (False, True)
    assert During.model_validate({"number": "1"}).number == 1


def test_a_connection_without_auto_open_does_not_connect_by_itself():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connection = HTTPConnection(*server.getsockname())
        connection.auto_open = 0

        with pytest.raises(http.client.NotConnected):
            connection.request("GET", "/")


def test_a_malformed_header_is_not_logged(caplog, monkeypatch):
    def log_of_a_reply():
        ours, theirs = socket.socketpair()
        with ours, theirs:
            connection = HTTPConnection("127.0.0.1")
            connection.sock = ours
            connection.request("GET", "/")
            theirs.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nan echoed value\r\n\r\n")
            connection.getresponse()
        return caplog.text

    importlib.import_module("wicketgate.outbound.transport")
    assert "an echoed value" not in log_of_a_reply()
    monkeypatch.setattr(logging.getLogger("urllib3.connection"), "disabled", False)
    assert "an echoed value" in log_of_a_reply()


def test_moto_sees_only_a_transactions_own_items_and_applies_all_of_it_or_none(stack):
    dynamodb, table = stack.clients.aws("dynamodb"), stack.settings.resources["suspensions"]
    transact, seen = transactions._transact, []

    def put(name):
        item = {"pk": {"S": "trial"}, "sk": {"S": name}}
        return {"Put": {"TableName": table, "Item": item, "ConditionExpression": "attribute_not_exists(pk)"}}

    def watched(backend, steps):
        seen.append([key.value for partition in backend.tables[table].items.values() for key in partition])
        transact(backend, steps)

    with patch.object(transactions, "_transact", watched):
        dynamodb.transact_write_items(TransactItems=[put("first"), put("second")])
        with pytest.raises(ClientError, match="TransactionCanceledException"):
            dynamodb.transact_write_items(TransactItems=[put("third"), put("first")])

    assert seen == [[], ["first"]]
    assert sorted(item["sk"]["S"] for item in table_items(stack, "suspensions")) == ["first", "second"]
