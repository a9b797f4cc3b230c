"""A small Entra dataset in three revisions. Only the resources with built-in aliases have their real IDs."""

import copy
from typing import Any

NOTICE = "This data is invented for the local stack. It says nothing about Microsoft's applications."

GRAPH = "00000003-0000-0000-c000-000000000000"
RESOURCE_MANAGER = "797f4846-ba00-4fd7-ba43-dac1f8f63013"
CONNECTORS, SAFE, MAIL, FILES, UNNAMED, RETIRED = (f"eeeeeeee-0000-4000-8000-00000000000{n}" for n in range(1, 7))
CLI, CHAT, PORTAL, MAILER, SYNC, PAGER = (f"aaaaaaaa-0000-4000-8000-00000000000{n}" for n in range(1, 7))

NAMES = [
    {"resourceId": GRAPH, "displayName": "Microsoft Graph"},
    {"resourceId": RESOURCE_MANAGER, "displayName": "Azure Resource Manager"},
    {"resourceId": CONNECTORS, "displayName": "Microsoft Graph Example Connectors"},
    {"resourceId": SAFE, "displayName": "Example Key Safe"},
    {"resourceId": MAIL, "displayName": "Example Mail Service"},
    {"resourceId": FILES, "displayName": "Example File Service"},
    {"resourceId": RETIRED, "displayName": "Example Paging Service"},
]
_IDENTIFIERS = {
    "https://graph.microsoft.com": GRAPH,
    "https://safe.example.com/": SAFE,
    "https://office.example.com": MAIL,
    "https://office.example.com/Files": FILES,
    "https://*.files.example.com": FILES,
    "api://connectors.example.com": CONNECTORS,
}


def _application(name: str, scopes: dict[str, str], *uris: str, foci: bool, public: bool) -> dict[str, Any]:
    return {
        "name": name,
        "foci": foci,
        "public_client": public,
        "redirect_uris": list(uris),
        "preferred_interactive_redirurl": uris[0] if uris else None,
        "preferred_noninteractive_redirurl": uris[0] if uris else None,
        "scopes": {resource: listed.split() for resource, listed in scopes.items()},
    }


def revisions() -> list[tuple[str, str, dict[str, Any]]]:
    """The date, message and scopes file of each commit, oldest first."""
    impersonation = dict.fromkeys((RESOURCE_MANAGER, SAFE, UNNAMED), "user_impersonation")
    cli_scopes = {GRAPH: "User.Read Application.Read.All Directory.AccessAsUser.All", **impersonation}
    chat_scopes = {GRAPH: "User.Read Chat.ReadWrite Files.Read.All", FILES: "Files.Read"}
    portal_scopes = {GRAPH: "Application.Read.All", CONNECTORS: "Connector.Read"}
    middle = {
        CLI: _application("Example CLI", cli_scopes, "http://localhost", foci=True, public=True),
        CHAT: _application("Example Chat", chat_scopes, "https://chat.example.com/in", foci=True, public=True),
        PORTAL: _application("Example Portal", portal_scopes, "https://portal.example.com/", foci=False, public=False),
        MAILER: _application("Example Mail", {GRAPH: "user.read", MAIL: "Mail.Read"}, foci=True, public=False),
        PAGER: _application("Example Pager", {RETIRED: "Page.Send"}, foci=False, public=False),
    }

    # The upstream file once had neither redirect URIs nor `public_client`.
    oldest = {key: {field: middle[key][field] for field in ("name", "foci", "scopes")} for key in (CLI, CHAT, PAGER)}

    newest = copy.deepcopy(middle)
    del newest[PAGER]
    newest[SYNC] = _application("Example Sync", {CONNECTORS: "Connector.Read"}, foci=False, public=True)
    newest[CLI]["foci"] = False
    newest[CHAT]["redirect_uris"].append("http://localhost:8400")
    newest[CHAT]["scopes"][GRAPH] = ["User.Read", "Chat.ReadWrite", "Files.ReadWrite.All"]

    return [
        (date, message, {"apps": apps, "resourceidentifiers": dict(_IDENTIFIERS)})
        for date, message, apps in (
            ("2025-03-01T09:00:00Z", "Invent three applications", oldest),
            ("2025-06-01T09:00:00Z", "Invent redirect URIs and two more applications", middle),
            ("2025-09-01T09:00:00Z", "Invent some changes", newest),
        )
    ]
