"""A family that exists only in the tests, whose arguments hide from a model's dump."""

from wicketgate.door import CLAIM_KEYS
from wicketgate.manifest import Manifest

SAFE = Manifest("safe", __name__, "Tests only", scopes=(), access=(CLAIM_KEYS,))
