from dataclasses import replace

import pytest
from werkzeug import Response

from wicketgate_entra.operator.invented_data import CHAT, CLI, GRAPH, UNNAMED
from wicketgate_entra.operator.stand_in import StandInCommit

HISTORY = "compare_entrascopes_scope_history"


def scope_rows(result):
    return [(row["change"], row["appName"], row["resourceName"], row["scope"]) for row in result["changes"]]


def application_rows(result):
    rows = result["applicationChanges"]["changes"]
    return [(row["change"], row["appName"], row["field"], row.get("before"), row.get("after")) for row in rows]


def compared(result):
    return [result["comparison"][side]["sha"] for side in ("base", "head")]


def test_the_newest_two_revisions_are_compared_and_vanished_resources_keep_their_names(loaded):
    result = loaded.history()
    assert compared(result) == [loaded.github.commits[1].sha, loaded.github.commits[0].sha]
    assert scope_rows(result) == [
        ("removed", "Example Chat", "Microsoft Graph", "Files.Read.All"),
        ("added", "Example Chat", "Microsoft Graph", "Files.ReadWrite.All"),
        ("removed", "Example Pager", "Example Paging Service", "Page.Send"),
        ("added", "Example Sync", "Microsoft Graph Example Connectors", "Connector.Read"),
    ]
    assert result["comparison"]["reversed"] is False


def test_changes_to_the_applications_themselves_are_reported_and_paged(loaded):
    expected = [
        ("removed", "Example Pager", "application", None, None),
        ("added", "Example Sync", "application", None, None),
        ("changed", "Example CLI", "foci", True, False),
        ("added", "Example Chat", "redirectUris", None, "http://localhost:8400"),
    ]
    result = loaded.history()
    assert application_rows(result) == expected
    assert result["applicationChanges"]["applicationsChangedByField"] == {"foci": 1, "redirectUris": 1}
    assert application_rows(loaded.history(application_offset=1, limit=2)) == expected[1:3]


@pytest.mark.parametrize(
    ("arguments", "added", "removed", "application_changes"),
    [
        ({"app_id": CHAT.upper()}, 1, 1, 1),
        ({"query": "cli"}, 0, 0, 1),
        ({"change": "removed"}, 0, 2, 1),
        ({"resource": "paging"}, 0, 1, 0),
        ({"scope": "api://connectors.example.com/connector.read"}, 1, 0, 0),
        ({"scope": "files.", "scope_match": "contains"}, 1, 1, 0),
    ],
)
def test_filters_narrow_the_rows_but_not_the_totals(loaded, arguments, added, removed, application_changes):
    result = loaded.history(**arguments)
    assert result["summary"] == {"totalAdded": 2, "totalRemoved": 2, "matchingAdded": added, "matchingRemoved": removed}
    assert len(application_rows(result)) == application_changes


def test_a_key_that_an_older_format_lacks_is_no_change(loaded):
    result = loaded.history(head_ref="2025-06-01")
    assert result["applicationChanges"]["applicationsAdded"] == 2
    assert result["applicationChanges"]["applicationsChangedByField"] == {}


def test_listed_revisions_can_be_named_by_prefix_or_day_and_swapping_them_is_flagged(loaded):
    newest, _, oldest = (revision["sha"] for revision in loaded.status(include_revisions=True)["revisions"])
    result = loaded.history(base_ref=newest[:7].upper(), head_ref="2025-05-31")
    assert compared(result) == [newest, oldest]
    assert result["comparison"]["reversed"] is True and "reverse" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"base_ref": "2030-01-01"}, "INVALID_ARGUMENT: Base and head"),
        ({"head_ref": "2025-03-01"}, "NOT_FOUND: No revision is older"),
        ({"base_ref": "2020-01-01"}, "NOT_FOUND: No listed revision"),
        ({"base_ref": "2025-02-30"}, "INVALID_ARGUMENT: 2025-02-30"),
        ({"base_ref": "f" * 40}, "NOT_FOUND: Commit ffff"),
        ({"base_ref": "../../other"}, "INVALID_ARGUMENT: base_ref"),
    ],
)
def test_refs_that_give_no_comparison_are_refused(loaded, arguments, error):
    assert loaded.agent.error(HISTORY, **arguments).startswith(error)


def test_an_ambiguous_prefix_is_refused(world):
    world.github.commits = [replace(commit, sha="abcdef0" + commit.sha[7:]) for commit in world.github.commits]
    assert world.agent.error(HISTORY, base_ref="abcdef0").startswith("AMBIGUOUS")


def test_a_recased_scope_is_a_change_but_a_recased_id_or_a_missing_list_is_not(world):
    document = world.newest()
    del document["apps"][CHAT]["scopes"]
    cli = document["apps"][CLI.upper()] = document["apps"].pop(CLI)
    cli["scopes"][GRAPH.upper()] = cli["scopes"].pop(GRAPH)
    cli["scopes"][UNNAMED] = ["User_Impersonation"]
    world.push(document)
    assert scope_rows(world.history()) == [
        ("removed", "Example CLI", None, "user_impersonation"),
        ("added", "Example CLI", None, "User_Impersonation"),
    ]


def test_an_unlisted_commit_is_compared_with_a_warning_and_not_stored(world):
    newest, middle, _ = world.github.commits
    world.github.commits.insert(0, replace(newest, sha="c" * 40, touches_file=False))
    result = world.history(head_ref="c" * 8)
    assert compared(result) == [middle.sha, "c" * 40] and "fork" in result["warnings"][-1]
    assert not any("c" * 40 in key for key in world.objects())


def test_a_commit_without_a_usable_file_does_not_hold_up_other_comparisons(world):
    for sha, content in (("d" * 40, None), ("e" * 40, b"<html>")):
        world.github.commits.append(StandInCommit(sha, "2020-01-01T00:00:00Z", "Early", content))
    assert world.agent.error(HISTORY, base_ref="d" * 40).startswith("NOT_FOUND")
    assert "not JSON" in world.agent.error(HISTORY, base_ref="e" * 40)
    assert world.history()["totalMatches"] == 4


def test_each_revision_and_the_list_are_downloaded_once_for_all_environments(world):
    world.history()
    world.history(base_ref="2025-03-01")
    world.cold_start()
    world.history(head_ref="2025-06-01")
    assert [world.statuses(kind) for kind in ("revision", "commits", "commit")] == [[200] * 3, [200], []]


def test_after_a_scheduled_refresh_the_default_comparison_survives_an_outage(world):
    world.stack.run_job("entra", "refresh")
    world.github.faults = dict.fromkeys(("commits", "revision"), lambda _: Response(status=503))
    world.now += 7200
    world.cold_start()
    result = world.history()
    assert result["totalMatches"] == 4 and "stale copy" in result["warnings"][-1]


def test_a_spent_quota_is_left_alone_by_every_environment_until_it_resets(world):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(world.now + 1200))}
    world.github.faults["commit"] = lambda _: Response(status=403, headers=headers)
    assert "wicketgate entra login" in world.agent.error(HISTORY, base_ref="1" * 40)
    world.github.faults.clear()
    world.now += 1100
    world.cold_start()
    assert world.agent.error(HISTORY, base_ref="2" * 40).startswith("UPSTREAM_UNAVAILABLE")
    world.now += 101
    assert world.agent.error(HISTORY, base_ref="2" * 40).startswith("NOT_FOUND")
    assert world.statuses("commit") == [403, 422]
