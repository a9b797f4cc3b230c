import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug import Response

from wicketgate.errors import ToolError
from wicketgate_entra.operator.invented_data import CLI, NOTICE

STATUS = "get_entrascopes_data_status"
EXPIRED = 2 * 3600


def outage(_):
    return Response(status=503)


def rename_cli(world, name):
    document = world.newest()
    document["apps"][CLI]["name"] = name
    world.push(document)


def refresh_elsewhere(world):
    """The schedule, in an execution environment of its own."""
    return world.stack.build("entra")({"job": "refresh"})


def watch_s3(world, answer=lambda request, serve: serve()):
    seen = []

    def intercept(request, serve):
        if (request.principal, request.service) != ("entra", "s3"):
            return serve()
        seen.append(request.operation)
        return answer(request, serve)

    world.stack.aws.interceptor = intercept
    return seen


def test_the_first_call_downloads_and_says_what_it_got(world):
    status = world.status()
    assert (status["origin"], status["applicationCount"], status["grantCount"]) == ("remote", 5, 15)
    assert status["contentSha256"] == hashlib.sha256(world.github.commits[0].content).hexdigest()
    assert status["warnings"] == [NOTICE]
    assert world.statuses("commits") == []


def test_warm_calls_use_only_memory_and_cold_ones_only_read_the_bucket(world):
    first = world.status()
    seen = watch_s3(world)
    world.now += 30.5
    assert world.search(foci=True)["data"] == first | {"origin": "cache-fresh", "ageSeconds": 30}
    assert seen == []
    world.cold_start()
    assert world.status()["origin"] == "cache-fresh"
    assert (seen, world.statuses("scopes")) == (["GET"] * 3, [200])


def test_the_schedule_asks_conditionally_and_warm_environments_follow_it(world):
    world.status()
    refresh_elsewhere(world)
    rename_cli(world, "Renamed")
    refresh_elsewhere(world)
    world.now += 61
    assert world.get(app_id=CLI)["name"] == "Renamed"
    assert (world.statuses("scopes"), world.statuses("names")) == ([200, 304, 200], [200, 304, 304])


def test_a_requested_refresh_has_a_cooldown_in_every_environment(world):
    world.status()
    world.now += 299
    world.cold_start()
    assert "not fetched again" in world.status(refresh=True)["warnings"][-1]
    world.now += 2
    assert world.status(refresh=True)["origin"] == "remote"
    assert world.statuses("scopes") == [200, 304]


@pytest.mark.parametrize(
    "response",
    [
        Response(status=500),
        Response(status=302, headers={"Location": "/moved"}),
        Response(""),
        Response("<html>"),
        Response('{"apps": {}}'),
        Response('{"apps": {"a": {"scopes": {}}}}'),
        Response('{"apps": {"a": {"scopes": {"r": ["x"]}}, "b": 1}}'),
        Response("[" * 100_000),
    ],
)
def test_a_bad_download_never_replaces_good_data(world, response):
    good = world.status()
    world.github.faults["scopes"] = lambda _: response
    with pytest.raises(ToolError, match="UPSTREAM_UNAVAILABLE"):
        refresh_elsewhere(world)
    world.cold_start()
    status = world.status()
    assert (status["origin"], status["grantCount"], status["fetchedAt"]) == ("cache-stale", 15, good["fetchedAt"])
    assert "stale copy" in status["warnings"][-1]


def test_an_outage_is_retried_ever_less_often_whatever_environment_is_asked(world):
    world.status()
    world.github.faults["scopes"] = outage
    for seconds, failures in ((EXPIRED, 1), (29, 1), (2, 2), (59, 2), (2, 3)):
        world.now += seconds
        world.cold_start()
        assert world.status(refresh=True)["origin"] == "cache-stale"
        assert world.statuses("scopes").count(503) == failures
    world.github.faults.clear()
    world.now += 121
    assert world.status()["origin"] == "remote"


def test_with_no_copy_at_all_an_outage_is_an_error_that_says_when_to_retry(world):
    world.github.faults["scopes"] = lambda _: Response(status=429, headers={"Retry-After": "90"})
    assert world.agent.error(STATUS).endswith("GitHub answered 429. Try again in 90 s.")


def test_missing_names_are_reported_and_retried_soon(world):
    world.github.faults["names"] = lambda _: Response("{}")
    result = world.search(resource="safe.example.com")
    assert result["totalMatches"] == 1 and "resource names is missing" in result["data"]["warnings"][-1]
    world.github.faults.clear()
    world.now += 31
    assert world.found(resource="key safe") == ["Example CLI"]
    assert world.statuses("scopes") == [200]


def test_environments_that_start_together_download_once(world):
    world.stack.aws.functions["entra"] = lambda event, context: world.stack.build("entra")(event, context)
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda _: world.status()["grantCount"], range(4)))
    assert (counts, world.statuses("scopes")) == ([15] * 4, [200])


def test_a_refresh_that_was_overtaken_cannot_put_older_data_back(world):
    arrived, release = threading.Event(), threading.Event()

    def stall(response):
        del world.github.faults["scopes"]
        arrived.set()
        release.wait(10)
        return response

    world.github.faults["scopes"] = stall
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(refresh_elsewhere, world)
        assert arrived.wait(10)
        world.now += 30
        rename_cli(world, "Newer")
        refresh_elsewhere(world)
        release.set()
        slow.result()
    assert world.get(app_id=CLI)["name"] == "Newer"


def test_a_writer_that_loses_the_race_for_the_state_does_not_overwrite_the_winner(world):
    world.status()
    world.now += EXPIRED

    def let_another_in_first(request, serve):
        if request.operation == "PUT":
            world.stack.aws.interceptor = None
            refresh_elsewhere(world)
        return serve()

    watch_s3(world, let_another_in_first)
    assert world.status()["origin"] == "cache-fresh"
    assert world.statuses("scopes") == [200, 304]


@pytest.mark.parametrize("damaged", ["state.json", "/scopes/"])
def test_a_damaged_object_is_downloaded_again(world, damaged):
    world.status()
    [key] = (key for key in world.objects() if damaged in key)
    world.stack.clients.aws("s3").put_object(Bucket=world.bucket, Key=key, Body=b"damaged")
    world.cold_start()
    assert (world.status()["grantCount"], world.statuses("scopes")) == (15, [200, 200])


def test_without_s3_a_warm_environment_answers_from_memory_and_a_cold_one_says_why_not(world):
    world.status()
    watch_s3(world, lambda *_: Response("<Error><Code>AccessDenied</Code></Error>", 403))
    world.now += EXPIRED
    assert world.status()["origin"] == "cache-stale"
    world.cold_start()
    error = world.agent.error(STATUS)
    assert error.startswith("STORAGE_UNAVAILABLE") and "AccessDenied" in error


def test_a_file_of_too_many_values_never_replaces_good_data(world):
    good = world.status()["contentSha256"]
    world.push(world.newest() | {"padding": [0] * 600_000})
    with pytest.raises(ToolError, match="more than 600,000 values"):
        refresh_elsewhere(world)
    world.cold_start()
    assert world.status()["contentSha256"] == good
