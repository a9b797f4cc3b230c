"""Assembles the family."""

from wicketgate.clients import Clients
from wicketgate.idempotency_store import KeyStore
from wicketgate.pipeline import Family
from wicketgate.settings import Settings
from wicketgate_vault.service import Service
from wicketgate_vault.tools import TOOLS


def build(settings: Settings, clients: Clients) -> Family[Service]:
    return Family(Service(settings, clients), TOOLS, keys=KeyStore(settings, clients))
