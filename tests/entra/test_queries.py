import json

import pytest

from wicketgate_entra.operator.invented_data import CHAT, CLI, CONNECTORS, FILES, GRAPH, MAIL, SAFE, UNNAMED

SEARCH, GET = "search_entra_applications", "get_entra_application"
ON_GRAPH = ["Example Chat", "Example CLI", "Example Mail", "Example Portal"]


def guid(number):
    return f"{number:08x}-1111-4111-8111-111111111111"


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"query": "  PORTAL "}, ["Example Portal"]),
        ({"query": CLI.upper()}, ["Example CLI"]),
        ({"scope": "USER.READ"}, ["Example Chat", "Example CLI", "Example Mail"]),
        ({"scope": "Mail"}, []),
        ({"scope": "Mail", "scope_match": "contains"}, ["Example Mail"]),
        ({"foci": True, "public_client": False}, ["Example Mail"]),
        ({"foci": False, "redirect_uri": "LOCALHOST"}, ["Example CLI"]),
        ({"redirect_uri": "/in\nhttp"}, []),
        ({"scope": "User.Read", "resource": "key safe"}, []),
        ({"scope": "user_impersonation", "resource": "key safe"}, ["Example CLI"]),
        ({"resource": "Microsoft Graph"}, [*ON_GRAPH, "Example Sync"]),
        ({"resource": "Microsoft Graph", "resource_match": "exact"}, ON_GRAPH),
        ({"resource": "management.azure"}, ["Example CLI"]),
        ({"resource": "management.azure", "resource_match": "exact"}, []),
        ({"scope": "https://office.example.com/Mail.Read"}, ["Example Mail"]),
        ({"scope": "https://office.example.com/User.Read"}, []),
        ({"scope": "https://safe.example.com//.default"}, ["Example CLI"]),
        ({"scope": "https://office.example.com/Mail.Read", "resource": GRAPH}, []),
    ],
)
def test_search_lists_the_applications_for_which_every_filter_holds(loaded, arguments, names):
    assert loaded.found(**arguments) == names


@pytest.mark.parametrize(
    ("text", "resources"),
    [
        ("HTTPS://SAFE.EXAMPLE.COM", [SAFE]),
        ("safe.example.com:443/keys?version=1", [SAFE]),
        ("https://office.example.com/files/a", [FILES]),
        ("https://office.example.com/filesystem", [MAIL]),
        ("https://a.b.files.example.com/x", [FILES]),
        ("api://connectors.example.com/", [CONNECTORS]),
        ("graph.microsoft.com/v1.0", [GRAPH]),
        ("Microsoft Graph", [GRAPH, CONNECTORS]),
        ("https://connectors.example.com", []),
        ("https://safe.example.com.example.net", []),
        ("example.com", []),
        ("/", []),
        ("https://", []),
        ("https://[", []),
    ],
)
def test_a_resource_filter_reports_the_resources_that_it_stands_for(loaded, text, resources):
    matches = loaded.search(resource=text)["resourceMatches"]
    assert [resource["resourceId"] for resource in matches["resources"]] == resources


def test_a_uri_matches_both_its_alias_and_its_owner_in_the_data(world):
    defender = "fc780465-2017-40d4-a0c5-307022471b92"
    apps = {guid(1): {"name": "A", "scopes": {defender: ["x"]}}, guid(2): {"name": "B", "scopes": {SAFE: ["x"]}}}
    world.push({"apps": apps, "resourceidentifiers": {"https://api.security.microsoft.com/": SAFE}})
    assert world.found(resource="api.security.microsoft.com") == ["A", "B"]


def test_a_grant_shows_only_the_matching_scopes_as_upstream_spells_them(loaded):
    [hit] = loaded.search(scope="User.Read", query="mail")["applications"]
    graph = {"resourceId": GRAPH, "resourceName": "Microsoft Graph", "resourceAliases": ["https://graph.microsoft.com"]}
    assert hit["matchingGrants"] == [graph | {"scopes": ["user.read"]}]
    assert (hit["resourceCount"], hit["scopeCount"], hit["totalMatchingResourceCount"]) == (2, 2, 1)


def test_get_pages_grants_and_counts_before_and_after_filters(loaded):
    result = loaded.get(app_id=CLI.upper(), scope="user", scope_match="contains", offset=1, limit=2)
    assert [(grant["resourceId"], grant["resourceName"]) for grant in result["grants"]] == [
        (UNNAMED, None),
        (SAFE, "Example Key Safe"),
    ]
    assert [result[f"{stage}ScopeCount"] for stage in ("total", "matched", "returned")] == [6, 5, 2]
    assert (result["appId"], result["truncated"], result["nextOffset"]) == (CLI, True, 3)
    assert "redirectUris" not in result
    assert loaded.get(app_id=CLI, offset=99)["grants"] == []


def test_get_takes_a_name_and_gives_redirect_uris_on_request(loaded):
    result = loaded.get(app_name="example chat", include_redirect_uris=True)
    assert (result["appId"], result["redirectUris"]) == (CHAT, ["https://chat.example.com/in", "http://localhost:8400"])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"app_id": "b" + CLI[1:]}, f"Did you mean Example CLI ({CLI})"),
        ({"app_id": guid(7)}, guid(7)),
        ({"app_id": GRAPH}, "a resource does"),
        ({"app_name": "chat"}, CHAT),
        ({"app_name": "Exampel Portal"}, "did you mean Example Portal"),
    ],
)
def test_a_miss_says_what_to_try(loaded, arguments, advice):
    error = loaded.agent.error(GET, **arguments)
    assert error.startswith("NOT_FOUND") and advice in error


def test_an_unknown_scope_gets_a_hint(loaded):
    assert "did you mean user.read" in loaded.search(scope="User.Raed")["hint"]
    assert "hint" not in loaded.search(scope="User.Read")


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        (SEARCH, {}, "at least one"),
        (SEARCH, {"foci": True, "scopes": "x"}, "did you mean scope?"),
        (SEARCH, {"publicClient": True}, "did you mean public_client?"),
        (SEARCH, {"foci": "maybe"}, "foci"),
        (SEARCH, {"foci": True, "limit": 51}, "limit"),
        (SEARCH, {"query": "x" * 1001}, "1000"),
        (SEARCH, {"scope": "https://graph.microsoft.com/"}, "as resource"),
        (SEARCH, {"foci": True, "scope": " "}, "scope"),
        (GET, {"app_id": CLI, "scope": " "}, "scope"),
        ("compare_entrascopes_scope_history", {"scope": " "}, "scope"),
        (GET, {"app_id": f"{CLI}\n"}, "app_id"),
        (GET, {}, "exactly one"),
        (GET, {"app_id": CLI, "app_name": "Example CLI"}, "exactly one"),
    ],
)
def test_bad_arguments_are_refused_by_name(loaded, tool, arguments, cause):
    error = loaded.agent.error(tool, **arguments)
    assert error.startswith("INVALID_ARGUMENT") and cause in error


def test_names_sort_as_in_a_dictionary_and_namesakes_keep_file_order(world):
    names = ["a b", "a_b", "a-b", "a.b", "a1", "ab", "aB", "Ab", "B"]
    apps = {guid(n): {"name": name, "foci": True, "scopes": {SAFE: ["x"]}} for n, name in enumerate(names[::-1])}
    world.push({"apps": {guid(99): apps[guid(0)], **apps}})
    hits = world.search(foci=True)["applications"]
    assert [hit["name"] for hit in hits] == [*names, "B"]
    assert [hit["appId"] for hit in hits[-2:]] == [guid(99), guid(0)]
    assert world.agent.error(GET, app_name="b").startswith("AMBIGUOUS")


def test_untidy_files_are_read_for_what_they_state(world):
    scopes = {SAFE.upper(): ["b", 7, "a", "a"], MAIL: []}
    world.push({"apps": {guid(1): {"name": " Padded ", "foci": "yes", "scopes": scopes}, guid(2): {"extra": 1}}})
    rows = [
        None,
        {"resourceId": MAIL, "displayName": None},
        {"resourceId": SAFE, "displayName": " S ", "aliases": ["s"]},
    ]
    world.github.names = json.dumps(rows, indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    result = world.get(app_id=guid(1))
    assert (result["name"], result["foci"], result["publicClient"]) == ("Padded", False, None)
    assert result["grants"] == [
        {"resourceId": SAFE.upper(), "resourceName": "S", "resourceAliases": ["s"], "scopes": ["a", "b"]}
    ]
    assert world.get(app_id=guid(2))["name"] == guid(2)


def test_a_broad_search_is_cut_by_size_and_paging_still_reaches_everything(world):
    scopes = {guid(n): [f"Scope.Number{k}" for k in range(10)] for n in range(25)}
    world.push({"apps": {guid(n): {"name": f"App {n:02}", "foci": True, "scopes": scopes} for n in range(20)}})
    pages, offset = [], 0
    while offset is not None:
        pages.append(world.search(scope="scope", scope_match="contains", offset=offset))
        offset = pages[-1]["nextOffset"]
    assert len(pages) > 1 and all(len(json.dumps(page)) < 50_000 for page in pages)
    assert [hit["name"] for page in pages for hit in page["applications"]] == [f"App {n:02}" for n in range(20)]
    assert pages[0]["applications"][0]["matchingGrantsTruncated"] is True
    unfiltered = world.search(foci=True)["applications"][0]
    assert (unfiltered["matchingGrants"], unfiltered["matchingGrantsTruncated"]) == ([], False)


def test_what_cannot_fit_says_so(world):
    many = [f"https://example.com/{n}" for n in range(3000)]
    world.push({"apps": {guid(1): {"redirect_uris": many, "scopes": {SAFE: [f"Scope{n}" for n in range(5000)]}}}})
    assert world.agent.error(GET, app_id=guid(1)).startswith("RESULT_TOO_LARGE")
    result = world.get(app_id=guid(1), scope="Scope1", include_redirect_uris=True)
    assert 0 < len(result["redirectUris"]) < 3000 and "redirect_uri" in result["redirectUrisCut"]


def test_the_tools_take_little_of_an_agents_context(loaded):
    listed = [(tool.name, tool.description, tool.input_schema) for tool in loaded.agent.tools() if "entra" in tool.name]
    assert len(listed) == 4 and len(json.dumps(listed)) < 6000
