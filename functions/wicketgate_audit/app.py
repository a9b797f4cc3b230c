"""Assembles the family."""

from wicketgate.audit.store import Store
from wicketgate.clients import Clients
from wicketgate.pipeline import Family
from wicketgate.settings import Settings
from wicketgate_audit.reader import Reader
from wicketgate_audit.tools import TOOLS


def build(settings: Settings, clients: Clients) -> Family[Reader]:
    return Family(Reader(Store(settings, clients), clients.clock), TOOLS)
