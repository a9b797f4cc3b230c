"""Assembles the family."""

from wicketgate.clients import Clients
from wicketgate.idempotency_store import KeyStore
from wicketgate.pipeline import Family
from wicketgate.settings import Settings
from wicketgate.stored_secret import StoredSecret
from wicketgate.tables import Table
from wicketgate_disco.service import Service
from wicketgate_disco.tenant import Tenant
from wicketgate_disco.tools import TOOLS


def build(settings: Settings, clients: Clients) -> Family[Service]:
    tenant = Tenant(settings.config, clients, StoredSecret(clients, settings.resources["disco_login"]).read)
    counters = Table(clients, settings.resources["counters"])
    return Family(Service(tenant, clients, counters), TOOLS, keys=KeyStore(settings, clients))
