"""A family that exists only in the tests, whose tools change something."""

from wicketgate.door import CLAIM_KEYS
from wicketgate.manifest import Manifest

LEDGER = Manifest("ledger", __name__, "Tests only", scopes=(), access=(CLAIM_KEYS,))
