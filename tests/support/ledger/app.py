from tests.support.ledger.tools import TOOLS, Ledger
from wicketgate.idempotency_store import KeyStore
from wicketgate.pipeline import Family


def build(settings, clients):
    return Family(Ledger(), TOOLS, keys=KeyStore(settings, clients))
