"""The family's tools. Their names, arguments and results are compatible with mcp-entrascopes."""

from wicketgate.call import Call
from wicketgate.tools import tool
from wicketgate_entra import queries
from wicketgate_entra.arguments import GetArguments, HistoryArguments, SearchArguments, StatusArguments
from wicketgate_entra.results import ApplicationResult, HistoryResult, SearchResult, Status
from wicketgate_entra.service import Service

_READ = "entra:read"


@tool("search_entra_applications", "Search Entra applications", _READ, read_only=True, open_world=True)
def search_applications(service: Service, call: Call, arguments: SearchArguments) -> SearchResult:
    """Find Microsoft's first-party Entra applications in published metadata (delegated scopes; no tenant data).
    Give at least one filter. All must hold, ignoring case; scope and resource must hold on the same grant.
    resourceMatches shows which resources were taken in. Continue from nextOffset.
    """
    catalogue, data = service.current(call.deadline)
    return queries.search(catalogue, arguments, data)


@tool("get_entra_application", "Get an Entra application", _READ, read_only=True, open_world=True)
def get_application(service: Service, call: Call, arguments: GetArguments) -> ApplicationResult:
    """Get one first-party Entra application, by app_id or app_name, with its published delegated scopes on each
    resource. Filter them by scope or resource. Continue from nextOffset.
    """
    catalogue, data = service.current(call.deadline)
    result = queries.get(catalogue, arguments, data)
    call.targets.append(f"application:{result['appId']}")
    return result


@tool("compare_entrascopes_scope_history", "Compare Entra scope history", _READ, read_only=True, open_world=True)
def compare_history(service: Service, call: Call, arguments: HistoryArguments) -> HistoryResult:
    """Compare two revisions of the published Entra metadata; by default the newest two. A ref is a commit SHA, a
    prefix of one, or a day (YYYY-MM-DD) for the revision then in force. changes lists scopes added and removed.
    applicationChanges lists applications that came or went and changed flags, names and redirect URIs; a scope or
    resource filter empties it.
    """
    result = service.history(arguments, call.deadline)
    call.targets.extend(f"revision:{result['comparison'][side]['sha']}" for side in ("base", "head"))
    return result


@tool("get_entrascopes_data_status", "Get the Entra data's status", _READ, read_only=True, open_world=True)
def get_status(service: Service, call: Call, arguments: StatusArguments) -> Status:
    """Report the source, age, hash and size of the Entra metadata, and any problem with refreshing it."""
    return service.status(arguments, call.deadline)


TOOLS = (search_applications, get_application, compare_history, get_status)
