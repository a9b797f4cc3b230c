from tests.support.probe.tools import TOOLS
from wicketgate.pipeline import Family


def build(settings, clients):
    return Family(None, TOOLS)
