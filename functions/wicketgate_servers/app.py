"""Assembles the family."""

import importlib

import anyio

from wicketgate.clients import Clients
from wicketgate.idempotency_store import KeyStore
from wicketgate.pipeline import Family
from wicketgate.settings import Settings
from wicketgate_servers.config import ServersConfig
from wicketgate_servers.lock import read_lock
from wicketgate_servers.service import Service
from wicketgate_servers.tools import pinned_tools


def build(settings: Settings, clients: Clients) -> Family[Service]:
    # Every call needs jsonschema and anyio's backend, so they are imported in the start, which SnapStart keeps.
    importlib.import_module("jsonschema")
    anyio.get_available_backends()
    config = settings.config.part(ServersConfig)
    tools = pinned_tools(config.servers, read_lock(config.servers_lock))
    return Family(Service(settings, clients), tools, keys=KeyStore(settings, clients))
