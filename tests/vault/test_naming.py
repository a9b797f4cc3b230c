"""A name leads to one secret, and stays with it."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.approver import Visit, decide
from harness.operator import table_items
from tests.support.clock import Clock
from tests.vault.conftest import CONFIG, Internet
from wicketgate.config import Config
from wicketgate.deadline import Deadline
from wicketgate.errors import OperatorError, ToolError
from wicketgate.ids import new_id
from wicketgate_cli.local.stack import LocalStack
from wicketgate_vault.manifest import VAULT_SCOPES
from wicketgate_vault.policy import Policy
from wicketgate_vault.store.secrets import Metadata, NameTaken, SecretStore, vault_id

GENERATE, PROMPT, CONFIRM = "vault_generate_and_store_secret", "vault_prompt_secret_oob", "vault_confirm_action"
GRANTS = [
    {"group": "ci", "scopes": VAULT_SCOPES, "vaults": ["default"], "secrets": ["CI_*"]},
    {"group": "veterans", "scopes": VAULT_SCOPES, "vaults": ["old"]},
    {"group": "updaters", "scopes": ["secrets:create", "secrets:update"], "vaults": ["default"]},
    {"group": "updaters", "scopes": ["agent:exec:http_proxy"], "vaults": ["default"], "secrets": ["staging-db"]},
]


@pytest.fixture(scope="module")
def stack():
    internet, clock = Internet(), Clock()

    def adjust(function, clients):
        if function in ("vault", "operator"):
            clients.clock, clients.resolver, clients.transport = clock, internet.resolve, internet

    vaults = CONFIG["vaults"] | {"old": {}, "large": {}}
    config = Config.parse(CONFIG | {"vaults": vaults, "grants": CONFIG["grants"] + GRANTS})
    with LocalStack(config, adjust_clients=adjust) as running:
        running.internet, running.clock = internet, clock
        yield running


@pytest.fixture
def store(stack):
    return SecretStore(stack.settings, stack.clients)


def use(stack, agent, reference):
    """What the host received, or the error."""
    result = agent.result("vault_http_proxy", {"url": "https://api.example.com/", "credential": reference})
    if result.is_error:
        return result.content[0].text
    return stack.internet.sent.pop().headers["authorization"].removeprefix("Bearer ")


def stored_before_the_index(stack, store, vault, names):
    """Each one's value is its ID."""
    made = []
    for name in names:
        place = store._newest_place(vault, new_id("sec", stack.clock()), 1)
        metadata = Metadata(name=name, policy=Policy(hosts=["api.example.com"]))
        made.append(store._sealed(vault, place, metadata, place.secret_id.encode(), revision=1))
    for start in range(0, len(made), 100):
        store.table.write(*(store.table.putting(secret.item) for secret in made[start : start + 100]))
    return [secret.id for secret in made]


def test_a_name_is_refused_as_taken_in_any_form_that_looks_the_same(agent, put, wicketgate):
    put(name="caf\u00e9 key")
    for name in ("caf\u00e9 key", "cafe\u0301 key", "caf\u00e9  key", "\uff43af\u00e9 key"):
        for tool in (GENERATE, PROMPT):
            assert agent.error(tool, name=name).startswith("NAME_TAKEN")
    with pytest.raises(OperatorError, match="taken by sec_"):
        put(name="cafe\u0301 key")


def test_a_name_in_another_script_is_spelt_out_for_people_and_is_outside_the_grant(agent, agent_in, wicketgate):
    made = agent.call(GENERATE, name="\u0421I_KEY")
    assert r"(spelt \u0421I_KEY)" in wicketgate("vault", "list")
    for asked in (agent.call("vault_delete_secret", secretId=made["id"]), agent.call(PROMPT, name="\u0421I_NEW")):
        assert r"(spelt \u0421I_" in Visit(asked["url"]).page.text
    assert agent_in("ci").error("vault_get_secret", secretId=made["id"]).startswith("NOT_FOUND")


def test_a_new_name_cannot_look_like_an_id_or_a_handle(agent, put):
    for name in (f"lease_{'0' * 26}", f"{{{{vault:LEASE_{'0' * 26}}}}}", f"\uff53ec_{'0' * 26}"):
        assert "must not look like" in agent.error(GENERATE, name=name)
        with pytest.raises(OperatorError, match="must not look like"):
            put(name=name)


@pytest.mark.parametrize("used_before", [False, True])
def test_of_two_writers_who_both_found_a_name_free_one_wins(stack, store, put, wicketgate, used_before):
    metadata = Metadata(name=f"raced {used_before}", policy=Policy())
    if used_before:
        wicketgate("vault", "delete", put(name=metadata.name).name)
    with pytest.raises(NameTaken):
        store.create("default", new_id("sec", 0), metadata, b"late", before_write=lambda: put(name=metadata.name))
    assert len([entry for entry in store.scan("default") if entry.metadata.name == metadata.name]) == 1 + used_before


def test_finding_by_name_reads_two_items_also_after_a_key_rotation_and_no_item_shows_the_name(
    stack, agent, put, wicketgate
):
    secret, reads, table = put(), [], stack.settings.resources["secrets"].encode()
    wicketgate("vault", "rotate-key")
    use(stack, agent, secret.name)
    stack.aws.interceptor = lambda request, serve: (
        reads.extend([request.operation] * (table in request.body)) or serve()
    )
    assert use(stack, agent, secret.name) == secret.value
    assert reads == ["GetItem", "GetItem"]
    assert secret.name not in str(table_items(stack, "secrets"))


def test_a_forged_name_item_leads_to_no_secret_of_another_name(stack, agent_in, put, store):
    own, other = put(name="CI_FORGED"), put()
    (item,) = (item for item in table_items(stack, "secrets") if item.get("ids") == {"SS": [own.id]})
    store.table.write(store.table.updating(item["pk"]["S"], "name", "SET ids = :ids", ids={other.id}))
    assert use(stack, agent_in("ci"), own.name).startswith("NOT_FOUND")


def test_a_name_obeys_the_same_rules_as_a_handle(stack, agent, agent_in, put, wicketgate):
    leased, stopped = put("--require-lease"), put()
    assert use(stack, agent, leased.name).startswith("LEASE_REQUIRED")
    assert use(stack, agent, agent.call("vault_lease_secret", secretId=leased.id)["handle"]) == leased.value
    assert use(stack, agent_in("ci"), stopped.name) == use(stack, agent, "no such name")
    wicketgate("vault", "disable", stopped.name)
    assert use(stack, agent, stopped.name).startswith("SECRET_DISABLED")
    here, there = put(name="twice"), put("--vault", "other", name="twice")
    assert f"{here.id}, {there.id}" in use(stack, agent_in("agents", "others"), "twice")
    assert use(stack, agent, "twice") == here.value


def test_a_closing_star_in_a_grant_matches_a_prefix(stack, agent_in, put):
    caller, inside = agent_in("ci"), put(name="CI_TOKEN")
    assert use(stack, caller, inside.name) == inside.value
    for name in ("CI", "ci_token", "MY_CI_TOKEN"):
        assert use(stack, caller, put(name=name).handle).startswith("NOT_FOUND")
    assert caller.call(GENERATE, name="CI_MORE")["status"] == "stored"
    with pytest.raises(Exception, match="may only come last"):
        Config.parse(CONFIG | {"grants": [GRANTS[0] | {"secrets": ["*_TOKEN"]}]})


def test_deleting_frees_a_name_and_restoring_claims_one(stack, agent, put, wicketgate):
    first = put()
    wicketgate("vault", "delete", first.name)
    assert use(stack, agent, first.name).startswith("NOT_FOUND")
    second = put(name=first.name)
    with pytest.raises(OperatorError, match=f"taken by {second.id}.*--as"):
        wicketgate("vault", "restore", first.name)
    wicketgate("vault", "restore", first.name, "--as", "brought back")
    assert [use(stack, agent, name) for name in ("brought back", first.name)] == [first.value, second.value]


def test_older_namesakes_open_by_id_and_are_disabled_together(stack, agent_in, store, wicketgate):
    odd = f"lease_{'0' * 26}"
    *twins, single, oddly_named = stored_before_the_index(stack, store, "old", ["twin", "twin", "single", odd])
    veteran = agent_in("veterans")
    assert veteran.error(GENERATE, name="single").startswith("NAME_TAKEN")
    assert all(twin in use(stack, veteran, "twin") for twin in twins)
    assert [use(stack, veteran, one) for one in (*twins, "single", oddly_named)] == [*twins, single, oddly_named]
    wicketgate("vault", "disable", "twin", "--vault", "old")
    assert all(use(stack, veteran, twin).startswith("SECRET_DISABLED") for twin in twins)


def test_indexing_stops_before_the_deadline_and_is_finished_by_whoever_comes_next(stack, store):
    ids = stored_before_the_index(stack, store, "large", [f"name {number % 200}" for number in range(210)])

    class EnoughForOneBatch:
        seconds = iter([20, 1])
        remaining = property(lambda self: next(self.seconds))

    with pytest.raises(ToolError, match="indexing its names"):
        list(store.named("large", "name 0", EnoughForOneBatch()))
    assert store.table.get(f"names#{vault_id('large')}", "progress")["reached"] == sorted(ids)[98]

    def find(number):
        fresh = SecretStore(stack.settings, stack.clients)
        return {secret.id for secret in fresh.named("large", f"name {number}", Deadline.after(21))}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(find, (0, 99, 199))) == [{ids[0], ids[200]}, {ids[99]}, {ids[199]}]


def test_a_typed_value_whose_name_was_taken_meanwhile_waits_until_it_is_free(stack, agent, put, store, wicketgate):
    asked = agent.call(PROMPT, name="contested")
    decide(stack, asked["url"], value="typed with care")
    put(name="contested")
    confirm = {"confirmationToken": asked["confirmationToken"]}
    assert agent.error("vault_confirm_action", **confirm).startswith("NAME_TAKEN")
    wicketgate("vault", "delete", "contested")
    stored = store.get("default", agent.call("vault_confirm_action", **confirm)["id"])
    assert (stored.metadata.name, store.value(stored)) == ("contested", b"typed with care")


def test_an_approval_does_not_outlive_an_emergency_stop(stack, agent, put, wicketgate):
    secret = put()
    asked = agent.call("vault_delete_secret", secretId=secret.id)
    decide(stack, asked["url"])
    for command in ("disable", "enable"):
        wicketgate("vault", command, secret.name)
    assert "has changed" in agent.error("vault_confirm_action", confirmationToken=asked["confirmationToken"])


def test_an_agent_replaces_its_own_secret_without_naming_it(agent, store):
    made = agent.call(
        GENERATE, name=secrets.token_hex(4), description="kept", tags=["kept"], folderId=f"fld_{'0' * 26}"
    )
    before = store.get("default", made["id"]).metadata
    assert agent.call(GENERATE, secretId=made["id"])["version"] == 2
    assert store.get("default", made["id"]).metadata == before.model_copy(update={"generation": 1})
    assert "Give a name" in agent.error(GENERATE)
