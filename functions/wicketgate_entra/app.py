"""Assembles the family."""

from wicketgate.clients import Clients
from wicketgate.pipeline import Family
from wicketgate.settings import Settings
from wicketgate.stored_secret import StoredSecret
from wicketgate_entra.config import EntraConfig
from wicketgate_entra.github import GitHub
from wicketgate_entra.refresher import Refresher
from wicketgate_entra.revisions import Revisions
from wicketgate_entra.service import Service
from wicketgate_entra.store import Store
from wicketgate_entra.tools import TOOLS


def build(settings: Settings, clients: Clients) -> Family[Service]:
    config, entra = settings.config, settings.config.part(EntraConfig).entra
    secret = StoredSecret(clients, settings.resources["github_token"]) if entra.github_token else None
    github = GitHub(config, clients, secret)
    store = Store(clients, settings.resources["entra_data"], github.identity)
    refresher = Refresher(github, store, clients.clock, entra.refresh_minutes * 60)
    service = Service(refresher, Revisions(github, store, clients.clock), github, entra.notice)
    return Family(service, TOOLS, {"refresh": service.scheduled_refresh})
