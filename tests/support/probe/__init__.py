"""A family that exists only in the tests, for behaviour that every family shares."""

from wicketgate.manifest import Manifest

PROBE = Manifest("probe", __name__, "Tests only", scopes=())
