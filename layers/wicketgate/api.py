"""What the author of a family imports. These names are kept stable; the modules behind them are not."""

from wicketgate.approvals.requests import Panel, Row
from wicketgate.call import Call
from wicketgate.clients import Clients
from wicketgate.codes import Code
from wicketgate.config.base import Name, Section
from wicketgate.config.grants import GrantPart
from wicketgate.door import CLAIM_KEYS, COUNT
from wicketgate.errors import OperatorError, ToolError
from wicketgate.idempotency_store import KeyStore
from wicketgate.manifest import Access, Alarm, Bucket, Key, Manifest, Probe, Schedule, Secret, Table
from wicketgate.pipeline import Family
from wicketgate.settings import Settings
from wicketgate.stored_secret import StoredSecret
from wicketgate.tables import ConditionFailed
from wicketgate.tables import Table as TableClient
from wicketgate.telemetry import measure
from wicketgate.tools import Arguments, longest_prefix_within, tool

__all__ = [
    "CLAIM_KEYS",
    "COUNT",
    "Access",
    "Alarm",
    "Arguments",
    "Bucket",
    "Call",
    "Clients",
    "Code",
    "ConditionFailed",
    "Family",
    "GrantPart",
    "Key",
    "KeyStore",
    "Manifest",
    "Name",
    "OperatorError",
    "Panel",
    "Probe",
    "Row",
    "Schedule",
    "Secret",
    "Section",
    "Settings",
    "StoredSecret",
    "Table",
    "TableClient",
    "ToolError",
    "longest_prefix_within",
    "measure",
    "tool",
]
