"""Each role reaches only its own keys in the tables that functions share."""

from dataclasses import replace

import pytest

from tests.support.everything import FUNCTIONS
from tests.support.templates import complete_template
from wicketgate.config import Config
from wicketgate.door import CLAIM_KEYS, COUNT, COUNT_CALLS, READ_UNPREFIXED_KEYS
from wicketgate.manifest import Access, Function, Manifest

DIGEST = "0123456789abcdef" * 4
READS = ("GetItem", "BatchGetItem", "Query", "Scan", "ConditionCheckItem")
WRITES = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem")
CLAIMANTS = {"calendar", "disco", "servers", "vault"}


def who_may(actions, table, *keys):
    template = complete_template()
    return {
        function.name
        for function in FUNCTIONS
        for action in actions
        if template.allows(function.name, f"dynamodb:{action}", template.arn(table), keys)
    }


def with_family(name, *access, **more):
    return Config.parse({}, added=[Manifest(name, name, "Tests only", scopes=(f"{name}:use",), access=access, **more)])


def test_the_inventory_cannot_change_the_fronts_rate_counter_nor_the_front_its_deletes():
    assert who_may(READS + WRITES, "counters", "calls#cognito:ana") == {"front"}
    assert who_may(READS + WRITES, "counters", "deletes#cognito:ana") == {"disco"}


@pytest.mark.parametrize("family", sorted(CLAIMANTS))
def test_a_familys_idempotency_keys_are_out_of_every_other_roles_reach(family):
    assert who_may(READS + WRITES, "idempotency", f"{family}#{DIGEST}") == {family}


@pytest.mark.parametrize("family", [function.name for function in FUNCTIONS if function.kind == "family"])
def test_a_familys_requests_are_within_only_its_own_reach_and_the_consoles(family):
    assert who_may(READS + WRITES, "approvals", f"{family}#0123abcd") == {family, "console"}


def test_the_vaults_own_requests_are_its_alone_and_only_the_console_can_list_all():
    assert who_may(READS + WRITES, "approvals", "conf_0123abcd") == {"vault", "console"}
    assert who_may(READS + WRITES, "approvals") == {"console"}
    assert who_may(READS + WRITES, "approvals", "disco#0123abcd", "vault#0123abcd") == {"console"}


def test_unprefixed_keys_can_be_read_by_the_families_that_stored_them_and_changed_by_nobody():
    assert who_may(READS, "idempotency", DIGEST) == {"calendar", "disco", "vault"}
    assert who_may(WRITES, "idempotency", DIGEST) == set()


@pytest.mark.parametrize("keys", [(), (f"disco#{DIGEST}", f"vault#{DIGEST}"), (f"vaults#{DIGEST}",)])
def test_nobody_may_send_a_request_that_names_no_key_or_one_that_is_not_theirs(keys):
    assert who_may(READS + WRITES, "idempotency", *keys) == set()


@pytest.mark.parametrize(
    "access",
    [READ_UNPREFIXED_KEYS, COUNT_CALLS, replace(CLAIM_KEYS, prefix="v"), Access("idempotency", ("dynamodb:Scan",))],
)
def test_an_added_family_can_ask_for_its_own_keys_alone(access):
    with_family("tickets", COUNT, CLAIM_KEYS)
    with pytest.raises(ValueError, match=f"tickets asks for more of the table {access.resource}"):
        with_family("tickets", access)
    with pytest.raises(ValueError, match="tickets asks for more"):
        with_family("tickets", workers=(Function("sweeper", "sweeper", "Tests only", "worker", access=(access,)),))


@pytest.mark.parametrize("name", ["calls", "deletes"])
def test_an_added_family_cannot_take_anothers_counters_by_its_name(name):
    with pytest.raises(ValueError, match=f"both reach the keys {name}#"):
        with_family(name, COUNT)
