from tests.support.safe.tools import TOOLS
from wicketgate.idempotency_store import KeyStore
from wicketgate.pipeline import Family


def build(settings, clients):
    return Family(None, TOOLS, keys=KeyStore(settings, clients))
