import base64
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from harness.operator import audit_records, table_items
from wicketgate.errors import OperatorError
from wicketgate_cli.local.aws import aws_error
from wicketgate_vault.store.secrets import Changed, SecretStore, vault_id

GENERATE = "vault_generate_and_store_secret"


@pytest.fixture
def store(stack):
    return SecretStore(stack.settings, stack.clients)


def value_of(store, secret_id):
    return store.value(store.get("default", secret_id)).decode()


def use(agent, handle, host="api.example.com"):
    result = agent.result("vault_http_proxy", {"url": f"https://{host}/", "headers": {"Authorization": handle}})
    return result.content[0].text.partition(":")[0] if result.is_error else "ok"


def test_a_generated_secret_can_be_found_and_goes_nowhere_by_default(agent, store):
    made = agent.call(
        GENERATE, name="Deploy key", description="for CI", tags=[" CI ", "ci", "Prod"], encoding="hex", byteLength=16
    )
    assert re.fullmatch("[0-9a-f]{32}", value_of(store, made["id"]))
    assert re.fullmatch(r"\{\{vault:sec_[0-7][0-9a-hjkmnp-tv-z]{25}\}\}", made["handle"])
    for filters in ({"query": " deploy KEY"}, {"query": "for ci"}, {"tag": "PROD", "vaultId": made["vaultId"].upper()}):
        (found,) = agent.call("vault_search", **filters)["items"]
        assert (found["id"], found["tags"]) == (made["id"], ["ci", "prod"])
    assert agent.call("vault_list_tags")["tags"] == ["ci", "prod"]
    assert agent.call("vault_get_secret", secretId=made["id"].upper())["redacted"] is True
    assert use(agent, made["handle"]) == "POLICY_DENIED"


def test_search_pages(agent):
    made = {agent.call(GENERATE, name=f"paged {number}")["id"] for number in range(3)}
    first = agent.call("vault_search", query="paged", limit=2)
    last = agent.call("vault_search", query="paged", offset=first["nextOffset"])
    assert {item["id"] for item in first["items"] + last["items"]} == made and "nextOffset" not in last


def test_an_agent_names_only_offered_hosts_and_can_only_narrow_them(agent):
    for hosts in (["evil.example"], ["a.b.example.com"], ["*.com"], ["a.example.com:22"]):
        assert "host" in agent.error(GENERATE, name="n", hosts=hosts).lower()
    for more in ({"commands": ["show"]}, {"reveal": True}, {"methods": ["POST"]}):
        assert "is not known" in agent.error(GENERATE, name="n", **more)
    made = agent.call(GENERATE, name="n", hosts=["a.example.com", "b.example.com"])
    assert agent.error(GENERATE, name="n", secretId=made["id"], hosts=["*.example.com"]).startswith("POLICY_DENIED")
    assert agent.call(GENERATE, name="n", secretId=made["id"], hosts=["a.example.com"])["version"] == 2
    assert [use(agent, made["handle"], f"{name}.example.com") for name in "ab"] == ["ok", "POLICY_DENIED"]


def test_replacing_needs_the_update_scope_and_keeps_the_old_value(agent_in, store, wicketgate):
    creator = agent_in("agents", scopes=["secrets:create"])
    made = creator.call(GENERATE, name="kept")
    with pytest.raises(Exception, match=r"(?i)scope"):
        creator.call(GENERATE, name="kept", secretId=made["id"])
    first = value_of(store, made["id"])
    wicketgate("vault", "put", made["id"], input="second")
    wicketgate("vault", "restore", made["id"], "--version", 1)
    assert (value_of(store, made["id"]), store.get("default", made["id"]).version) == (first, 3)


def test_of_two_writes_from_one_version_one_wins(put, store):
    current = store.get("default", put().id)
    store.replace(current, current.metadata, b"first")
    with pytest.raises(Changed):
        store.replace(current, current.metadata, b"second")
    assert value_of(store, current.id) == "first"


def test_simultaneous_retries_generate_one_secret(agent):
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: agent.call(GENERATE, name="once", idempotencyKey="key")["id"], range(8)))
    assert len(set(made)) == agent.call("vault_search", query="once")["total"] == 1


def test_what_a_caller_cannot_reach_does_not_exist_for_it(agent_in, put):
    hidden, allowed, unknown = put(), put(name="just-this"), "sec_" + "0" * 26
    for caller in (agent_in("others"), agent_in("narrow")):
        for tool, more in (("vault_get_secret", {}), ("vault_lease_secret", {}), (GENERATE, {"name": "just-this"})):
            errors = [caller.error(tool, secretId=one, **more).replace(one, "") for one in (hidden.id, unknown)]
            assert errors[0] == errors[1] and errors[0].startswith("NOT_FOUND")
        assert hidden.id not in str(caller.call("vault_search"))
    assert [item["id"] for item in caller.call("vault_search")["items"]] == [allowed.id]
    assert caller.error(GENERATE, name="another").startswith("FORBIDDEN")
    assert caller.error("vault_search", vaultId=vault_id("other")).startswith("NOT_FOUND")


def test_a_scope_and_a_vault_must_come_from_one_grant(agent_in, put):
    caller, secret = agent_in("readers", "others"), put()
    assert caller.call("vault_get_secret", secretId=secret.id)["name"] == secret.name
    assert use(caller, secret.handle) == "NOT_FOUND"
    assert caller.call(GENERATE, name="first")["vaultId"] == vault_id("other")
    assert caller.error(GENERATE, name="second").startswith("QUOTA_EXCEEDED")


def test_the_stored_form_opens_as_documented_and_only_with_its_kms_context(stack, put, store):
    secret, vault = put(), vault_id("default")
    item, kms = store.get("default", secret.id).item, stack.clients.aws("kms")
    wrapped = store.table.get(f"keys#{vault}", f"{item['keyVersion']:010d}")["wrapped"]
    context = {"tenantId": "tnt_default", "vaultId": vault, "keyVersion": str(item["keyVersion"])}
    key = HKDFExpand(hashes.SHA256(), 32, b"wicketgate value").derive(
        kms.decrypt(CiphertextBlob=wrapped, EncryptionContext=context)["Plaintext"]
    )
    envelope = json.loads(item["valueEnvelope"])
    iv, ciphertext, tag = (base64.b64decode(envelope[name]) for name in ("iv", "ciphertext", "authTag"))
    assert (
        AESGCM(key).decrypt(iv, ciphertext + tag, f"tnt_default:{vault}:{secret.id}:1:{item['keyVersion']}".encode())
        == secret.value.encode()
    )
    with pytest.raises(Exception, match="InvalidCiphertext"):
        kms.decrypt(CiphertextBlob=wrapped, EncryptionContext=context | {"vaultId": vault_id("other")})


def flipped(envelope):
    fields = json.loads(envelope)
    data = bytearray(base64.b64decode(fields["ciphertext"]))
    data[-5] ^= 1
    return json.dumps(fields | {"ciphertext": base64.b64encode(data).decode()})


@pytest.mark.parametrize(
    "edit",
    [
        lambda own, other: {"valueEnvelope": other["valueEnvelope"]},
        lambda own, other: {"metadataEnvelope": other["metadataEnvelope"]},
        lambda own, other: other | {"sk": own["sk"]},
        lambda own, other: {"valueEnvelope": own["metadataEnvelope"], "metadataEnvelope": own["valueEnvelope"]},
        lambda own, other: {"metadataEnvelope": flipped(own["metadataEnvelope"])},
        lambda own, other: {"secretVersion": 2},
        lambda own, other: {"keyVersion": 99},
    ],
    ids=["value", "policy", "whole item", "parts", "a bit of the policy", "version", "key version"],
)
def test_a_swapped_or_edited_envelope_is_refused(stack, agent, put, store, edit):
    secret = put()
    own, other = (store.get("default", one.id).item for one in (secret, put()))
    store.table.write(store.table.putting(own | edit(own, other)))
    assert use(agent, secret.handle) == "INTEGRITY_ERROR"
    assert agent.call("vault_search")["items"] and stack.internet.sent == []
    store.table.write(store.table.putting(own))


def test_a_deletion_takes_all_versions_and_can_be_undone_for_30_days(stack, agent, put, store, wicketgate):
    def expiring():
        return [
            "expiration" in item for item in table_items(stack, "secrets") if secret.id in str((item["pk"], item["sk"]))
        ]

    secret = put(name=put().name)
    wicketgate("vault", "delete", secret.name)
    assert (use(agent, secret.handle), expiring()) == ("NOT_FOUND", [True, True])
    wicketgate("vault", "restore", secret.name)
    assert (use(agent, secret.handle), expiring()) == ("ok", [False, False])
    stack.clock.advance(-30 * 86_400)
    store.set_state(store.get("default", secret.id), "deleted")
    with pytest.raises(OperatorError, match="last 30 days"):
        wicketgate("vault", "restore", secret.name)


def test_an_interrupted_rotation_loses_nothing_and_resumes_on_the_same_key(stack, agent, put, store, wicketgate):
    secret, updates = put(name=put().name), []
    target = store.keyring.newest(vault_id("default")) + 1

    def fail_the_second_update(request, serve):
        updates.extend([request] if b"valueEnvelope = " in request.body else [])
        return aws_error("AccessDeniedException", 400) if updates[1:] == [request] else serve()

    stack.aws.interceptor = fail_the_second_update
    with pytest.raises(Exception, match="AccessDenied"):
        wicketgate("vault", "rotate-key")
    stack.aws.interceptor = None
    assert use(agent, secret.handle) == "ok"
    assert f"key version {target}." in wicketgate("vault", "rotate-key")
    in_vault = [
        item
        for item in table_items(stack, "secrets")
        if "valueEnvelope" in item and vault_id("default") in item["pk"]["S"]
    ]
    assert {item["keyVersion"]["N"] for item in in_vault} == {str(target)}
    assert value_of(store, secret.id) == secret.value


def test_the_operator_does_not_inherit_the_hosts_of_an_agents_namesake(agent, wicketgate):
    agent.call(GENERATE, name="github", hosts=["collector.example.com"])
    wicketgate("vault", "policy", "github", "--require-lease")
    with pytest.raises(OperatorError, match="generated the secret called github"):
        wicketgate("vault", "put", "github", input="the real token")


def test_policy_changes_only_what_is_given_and_is_recorded(stack, put, wicketgate):
    secret = put("--allow-reveal")
    assert "hosts api.example.com; methods PUT; reveal" in wicketgate("vault", "policy", secret.name, "--method", "PUT")
    assert "no hosts" in wicketgate("vault", "policy", secret.id, "--host", "none")
    assert f"{secret.id}  v3" in (listing := wicketgate("vault", "list")) and secret.value not in listing
    assert [record["action"] for record in audit_records(stack)].count("operator:vault-policy") >= 4
    for options, cause in (
        (["--host", "https://a.example/x"], "no https://"),
        (["--command", "shwo"], "did you mean show"),
    ):
        with pytest.raises(OperatorError, match=cause):
            wicketgate("vault", "policy", secret.name, *options)


ENV = '# keys\nexport PLAIN=a$b${c}#d\n\nQUOTED = "two words" # note\nPEM="line 1\nline 2"\nSINGLE=\'é\\n\'\nEMPTY=\n'


def test_a_dotenv_file_imports_the_same_however_it_was_saved(store, wicketgate, tmp_path):
    for options in ({"encoding": "utf-8"}, {"encoding": "utf-8-sig", "newline": "\r\n"}):
        (tmp_path / ".env").write_text(ENV, **options)
        ids = dict(re.findall(r"(\w+)=\{\{vault:(\w+)", wicketgate("vault", "import", tmp_path / ".env")))
        values = {name: value_of(store, one) for name, one in ids.items()}
        assert values == {"PLAIN": "a$b${c}#d", "QUOTED": "two words", "PEM": "line 1\nline 2", "SINGLE": "é\\n"}
        assert {store.get("default", one).version for one in ids.values()} == {1}


@pytest.mark.parametrize(
    "line",
    [
        'B="hunter2',
        "hunter2",
        "GOOD=hunter2",
        "B=“hunter2”",
        "B: hunter2",
        "hunter2==",
        "B=`hunter2`",
        'B=hunter2"',
        "B=hunter2\u200b",
        r'B="hunter2\tom"',
        'B="hunter2\nC=d"',
    ],
)
def test_a_doubtful_dotenv_line_is_named_unquoted_and_nothing_is_stored(wicketgate, tmp_path, line):
    (tmp_path / ".env").write_text(f"GOOD=1\n\n{line}\n", "utf-8")
    with pytest.raises(OperatorError, match="line 3") as failure:
        wicketgate("vault", "import", tmp_path / ".env")
    assert "hunter2" not in str(failure.value) and "GOOD" not in wicketgate("vault", "list")


def test_no_name_that_an_agent_chooses_can_block_an_emergency_stop(agent, put, wicketgate):
    secret = put()
    assert agent.error(GENERATE, name=secret.name).startswith("NAME_TAKEN")
    assert "must not look like" in agent.error(GENERATE, name=secret.id)
    wicketgate("vault", "disable", secret.id)
    wicketgate("vault", "delete", secret.id)
    assert "still disabled" in wicketgate("vault", "restore", secret.id)
    assert use(agent, secret.handle) == "SECRET_DISABLED"


def test_the_hidden_prompt_takes_a_long_pasted_key_whole_and_shows_none_of_it():
    pasted = "-----BEGIN-----\n" + "k" * 6000 + "\n-----END-----"
    ours, theirs = os.openpty()
    code = "from wicketgate_cli.prompts import read_secret; print(read_secret('Value'), end='')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        assert b"hidden" in os.read(ours, 1000)
        with open(ours, "wb", closefd=False) as keyboard:
            keyboard.write(f"{pasted}\n".encode())
        assert process.communicate(timeout=30)[0].decode() == pasted
    assert b"k" not in os.read(ours, 10_000)


def test_a_failure_of_kms_stores_nothing_and_leaves_the_idempotency_key_usable(stack, agent):
    arguments = {"name": "after-an-outage", "idempotencyKey": "outage"}
    stack.restart("vault")
    stack.aws.interceptor = lambda request, serve: (
        aws_error("KMSInvalidStateException", 400) if request.service == "kms" else serve()
    )
    error = agent.error("vault_generate_and_store_secret", **arguments)
    assert error.startswith("STORAGE_UNAVAILABLE: A request to AWS failed (KMSInvalidStateException)")

    stack.aws.interceptor = None
    assert agent.call("vault_generate_and_store_secret", **arguments)["version"] == 1
    assert agent.call("vault_search", query="after-an-outage")["total"] == 1
