"""Puts a stand-in tenant under the local stack."""

from typing import Any

from wicketgate.stored_secret import StoredSecret
from wicketgate_cli.local.stack import LocalStack
from wicketgate_disco.operator.stand_in import LOGIN, StandInIdira


def start(stack: LocalStack, document: dict[str, Any]) -> StandInIdira:
    idira = StandInIdira()
    idira.rows |= stack.keep("disco", idira.copy_of_rows) or {}
    document["disco"] |= idira.settings(stack.serve(idira.app, "disco"))
    StoredSecret(stack.clients, stack.resources["disco_login"]).write(LOGIN)
    return idira
