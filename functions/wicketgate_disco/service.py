"""What the family's tools work with."""

from dataclasses import dataclass

from wicketgate.clients import Clients
from wicketgate.tables import Table
from wicketgate_disco.tenant import Tenant


@dataclass(frozen=True)
class Service:
    tenant: Tenant
    clients: Clients
    counters: Table
