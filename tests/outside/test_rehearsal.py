"""A real `cdk bootstrap` and `cdk deploy` to MiniStack, and then the deployed bundles at work.

To add a family, give it a stand-in and its section in `config_text`, and a test that calls it through `agent`.
The last tests deploy again, so they stay last.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import jwt
import pytest
import urllib3

from tests.outside.emulated_account import ARCHITECTURE, emulated_account, run, wait_for
from tests.outside.installing import UV, install_wheel
from tests.outside.other_servers import NOON_IN_TOKYO, other_servers
from tests.servers.project import Project
from tests.servers.scripted import KEY, ScriptedServer, tool
from tests.support.agent import Agent
from tests.support.everything import SCOPES as FIXED_SCOPES
from tests.support.programs import require_node
from wicketgate.config.loading import parse_config
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.signer import Signer
from wicketgate_disco.operator.stand_in import LOGIN, StandInIdira
from wicketgate_entra.operator import invented_data
from wicketgate_entra.operator.stand_in import StandInGitHub
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.metadata import logical_name

pytestmark = pytest.mark.outside

ISSUER = "https://issuer.example.com"
SCOPES = (*FIXED_SCOPES, "everything:read", "everything:write", "time:read", "docs:read")
EVERYTHING = {"scopes": SCOPES, "vaults": ["default"], "calendar.id": "team"}
EVERYTHING |= {"calendar.start": "2027-01-01T00:00:00Z", "calendar.end": "2028-01-01T00:00:00Z"}
LENGTH_COMMAND = {
    "description": "Prints its secret and how long it is.",
    "executable": "/bin/sh",
    "arguments": ["-c", 'echo "$TOKEN"; printf %s "$TOKEN" | wc -c'],
    "variables": ["TOKEN"],
}


def toml_table(name, values):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    require_node()
    if sys.platform != "linux":
        pytest.skip("needs Linux, which the bundles are built for")
    with emulated_account(tmp_path_factory.mktemp("rehearsal")) as running:
        yield running


@pytest.fixture(scope="module")
def signer():
    """An issuer with pinned keys, so that nothing is fetched from its URL."""
    return Signer(ISSUER, "", [], [])


@pytest.fixture(scope="module")
def pool():
    """Signs for the deployed pool. MiniStack's own tokens name an issuer at AWS, where their keys are not."""

    def documents(environ, start_response):
        start_response("200 OK", [("Content-Type", "application/json")])
        metadata = {"issuer": url, "jwks_uri": f"{url}/keys"}
        return [json.dumps(signer.jwks if environ["PATH_INFO"] == "/keys" else metadata).encode()]

    with serve_wsgi(documents) as url:
        signer = Signer(url, "", [], [])
        yield SimpleNamespace(url=url, sign=signer.sign, private_key=signer.private_key)


@pytest.fixture(scope="module")
def github():
    return StandInGitHub()


@pytest.fixture(scope="module")
def servers():
    """Two that others wrote, and one that wants a key."""
    docs = ScriptedServer(tool("search"))
    docs.admits = lambda request: request.headers.get("Authorization") == f"Bearer {KEY}"
    with other_servers() as sections, serve_wsgi(docs) as docs_url:
        yield sections | {"docs": {"url": f"{docs_url}/mcp", "read": ["search"]}}


@pytest.fixture(scope="module")
def config_text(account, signer, github, servers):
    idira = StandInIdira()
    with serve_wsgi(github.app) as github_url, serve_wsgi(idira.app) as idira_url:
        tables = [
            ("issuers.rehearsal", {"url": ISSUER, "jwks": json.dumps(signer.jwks)}),
            ("[grants]", {"issuer": "rehearsal", "group": "agents", **EVERYTHING}),
            ("[grants]", {"issuer": "cognito", "group": "agents", **EVERYTHING}),
            ("[grants]", {"agent": "ci", "scopes": ["secrets:read", "agent:exec:run"], "vaults": ["default"]}),
            ("agents.ci", {}),
            ("vaults.default", {}),
            ("calendars.team", {"time_zone": "Europe/Berlin"}),
            ("commands.length", LENGTH_COMMAND),
            ("server", {"allowed_hosts": [account.host]}),
            ("network", {"allow_loopback_http": True}),
            ("entra", github.settings(github_url) | {"github_token": True}),
            ("disco", idira.settings(idira_url)),
            *((f"servers.{name}", section) for name, section in servers.items()),
            # Last, so that a test can add to it.
            ("deployment", {"architecture": ARCHITECTURE}),
        ]
        yield "\n".join(toml_table(*table) for table in tables)


@pytest.fixture(scope="module")
def outputs(account, config_text, pool):
    account.config_file.write_text(config_text)
    Project(account.config_file.parent).pin(WICKETGATE_LOGIN_DOCS=KEY)
    return account.deploy(config_text, pool.url)


@pytest.fixture(scope="module")
def url(account, outputs):
    return account.reachable(outputs["PublicUrl"])


@pytest.fixture(scope="module")
def token(signer, outputs):
    def make(groups, audience=outputs["PublicUrl"]):
        now = int(time.time())
        claims = {"iss": ISSUER, "aud": audience, "sub": "ana", "iat": now, "exp": now + 3600}
        return signer.sign(claims | {"groups": groups, "scope": " ".join(SCOPES)})

    return make


@pytest.fixture(scope="module")
def agent(url, token):
    with Agent(url, token(["agents"])) as connected:
        yield connected


@pytest.fixture(scope="module")
def wicketgate(account, outputs):
    """Runs an operator command against the deployed stack."""
    program, environment = Path(sys.executable).with_name("wicketgate"), os.environ | {"AWS_ENDPOINT_URL": account.url}
    return lambda *arguments, **options: run(program, *arguments, env=environment, **options)


def test_the_url_also_works_with_a_trailing_slash(url, token):
    with Agent(f"{url}/", token(["agents"])) as agent:
        assert agent.tools()


def test_a_request_without_a_token_is_led_to_the_metadata(account, outputs, url):
    refused = urllib3.request("POST", url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    metadata_url = refused.headers["WWW-Authenticate"].partition('resource_metadata="')[2].partition('"')[0]

    assert refused.status == 401
    metadata = urllib3.request("GET", account.reachable(metadata_url)).json()
    assert (metadata["resource"], metadata["authorization_servers"][0]) == (outputs["PublicUrl"], ISSUER)
    assert urllib3.request("GET", url.removesuffix("/mcp") + "/healthz").status == 200


def test_the_deployed_front_lists_every_tool(account, agent, config_text):
    catalogue = build_catalogue(parse_config(config_text, account.config_file).functions)
    assert [tool.name for tool in agent.tools()] == [entry["listing"]["name"] for entry in catalogue]


def test_a_caller_without_a_grant_gets_nothing(url, token):
    with Agent(url, token(["visitors"])) as stranger:
        assert stranger.tools() == []
        assert stranger.error("search_entra_applications", query="CLI").startswith("FORBIDDEN")


def test_entra_answers_before_any_schedule_has_run_and_uses_the_stored_token(agent, github, wicketgate):
    wicketgate("entra", "login", input="invented-token")
    github.requests.clear()

    found = agent.call("search_entra_applications", query="Example CLI")
    assert [application["appId"] for application in found["applications"]] == [invented_data.CLI]
    assert agent.call("get_entra_application", app_id=invented_data.CHAT)["name"] == "Example Chat"
    assert agent.call("compare_entrascopes_scope_history")["totalMatches"] > 0
    assert {seen.authorization for seen in github.requests if seen.kind == "commits"} == {"Bearer invented-token"}


def test_the_schedule_brings_new_entra_data_into_the_bucket(account, outputs, agent, github):
    def stored():
        listing = account.client("s3").list_objects_v2(Bucket=outputs["EntraData"])
        return {entry["ETag"] for entry in listing.get("Contents", ())}

    assert agent.call("search_entra_applications", query="Renamed")["totalMatches"] == 0
    document = invented_data.revisions()[-1][2]
    document["apps"][invented_data.CHAT]["name"] = "Renamed Chat"
    github.push(document, "2025-12-01T09:00:00Z")
    before = stored()

    account.fire_schedule(outputs["Entra"], "refresh")

    wait_for(lambda: stored() - before, "the scheduled refresh")
    # An environment other than the one that refreshed looks at the bucket once a minute.
    wait_for(lambda: agent.call("search_entra_applications", query="Renamed")["totalMatches"] == 1, "the new data", 90)


def test_the_operator_adds_a_user_to_the_deployed_pool(account, outputs, wicketgate):
    subject = wicketgate("user", "add", "ana@example.com", "--group", "agents").strip()

    cognito = account.client("cognito-idp")
    (member,) = cognito.list_users_in_group(UserPoolId=outputs["PoolId"], GroupName="agents")["Users"]
    assert {"Name": "sub", "Value": subject} in member["Attributes"]


def test_a_suspended_subject_is_refused_from_the_next_call_until_resumed(agent, wicketgate):
    assert agent.call("search_entra_applications", query="CLI")["applications"]

    wicketgate("suspend", "--subject", "ana")
    try:
        assert agent.error("search_entra_applications", query="CLI").startswith("SUSPENDED")
    finally:
        wicketgate("resume", "--subject", "ana")

    assert agent.call("search_entra_applications", query="CLI")["applications"]


def test_a_call_is_sealed_on_schedule_and_both_verifiers_agree(account, outputs, agent, wicketgate):
    def log():
        return agent.call("vault_admin_audit_logs", actionFilter="get_entra_application", limit=1)

    agent.call("get_entra_application", app_id=invented_data.CLI)
    account.fire_schedule(outputs["Sealer"], "seal")
    wait_for(lambda: log()["events"][0]["integrity"] == "sealed", "the scheduled seal")

    # The deployed schedule runs too, so ask the tool on both sides of the command.
    before, printed, after = log(), wicketgate("audit", "verify"), log()
    assert before["chainValid"] and after["chainValid"]
    assert (after["events"][0]["actorId"], after["events"][0]["outcome"]) == ("rehearsal:ana", "ok")
    assert printed.startswith("OK") and "(the whole log)" in printed
    assert any(page["verified"]["newestSeal"] in printed for page in (before, after)), printed


def test_disco_pushes_once_for_a_key_and_deletes(agent, wicketgate):
    wicketgate("disco", "login", "--user", LOGIN["client_id"], input=LOGIN["client_secret"])
    entities = [
        {"originId": f"wl-{number}", "providerId": "p", "providerType": "AWS", "name": "n"} for number in (1, 10)
    ]

    first, again = (agent.call("disco_add_replace_workloads", entities=entities, idempotencyKey="k") for _ in range(2))

    assert first == again
    assert agent.call("disco_delete_workloads", originIds=["wl-1"])["totalDeleted"] == 1
    assert [row["originId"] for row in agent.call("disco_query_workloads")["items"]] == ["wl-10"]


def test_the_vault_uses_a_stored_secret_in_a_request_and_in_the_runner(account, agent, wicketgate):
    def echo(environ, start_response):
        start_response("200 OK", [])
        return [environ["HTTP_AUTHORIZATION"].encode()]

    with serve_wsgi(echo) as echo_url:
        policy = ["--host", echo_url.removeprefix("http://"), "--command", "length"]
        handle = wicketgate("vault", "put", "rehearsed", *policy, input="a-rehearsed-value").split()[-1]
        echoed = agent.call("vault_http_proxy", url=echo_url, headers={"Authorization": handle})["body"]

    assert echoed == f"[REDACTED:{handle[8:-2]}]"
    assert agent.call("vault_run_command", command="length", env={"TOKEN": handle})["stdout"].split() == [echoed, "17"]
    link = agent.call("vault_delete_secret", secretId=handle[8:-2])["url"]
    host = {"Host": urllib3.util.parse_url(link).netloc}
    assert urllib3.request("GET", f"{account.url}/console/static/console.css", headers=host).status == 200


def test_the_calendar_expands_an_imported_series_and_creates_once(agent, wicketgate, tmp_path):
    series = "UID:s\nDTSTART;TZID=W. Europe Standard Time:20270322T090000\nDURATION:PT1H\nRRULE:FREQ=WEEKLY;COUNT=2"
    (tmp_path / "a.ics").write_text(f"BEGIN:VCALENDAR\nBEGIN:VEVENT\n{series}\nEND:VEVENT\nEND:VCALENDAR\n")
    wicketgate("calendar", "import", "team", tmp_path / "a.ics")
    march = {"calendarId": "team", "startUtc": "2027-03-01T00:00:00Z", "endUtc": "2027-03-31T00:00:00Z"}

    replays = [agent.call("calendar_create", **march, title="March", idempotencyKey="k")["replayed"] for _ in range(2)]

    starts = [event["startUtc"] for event in agent.call("calendar_read", **march)["events"]]
    assert (replays, starts) == (
        [False, True],
        ["2027-03-01T00:00:00Z", "2027-03-22T08:00:00Z", "2027-03-29T07:00:00Z"],
    )


def test_other_servers_answer_through_the_deployed_family(agent):
    slow = agent.result("everything_trigger-long-running-operation", {"duration": 1, "idempotencyKey": "k"})

    assert slow.content[0].text.startswith("Long running operation completed")
    assert "image" in {block.type for block in agent.result("everything_get-tiny-image", {}).content}
    assert "humidity" in agent.call("everything_get-structured-content", location="Chicago")
    assert "T03:00:00+00:00" in agent.result("time_convert_time", NOON_IN_TOKYO).content[0].text


def test_a_servers_login_is_missed_by_the_doctor_and_used_from_the_next_call(account, outputs, agent, wicketgate):
    def verdicts():
        # The doctor refuses MiniStack's URL as not public, and so goes on to the servers without asking any issuer.
        assert urllib3.util.parse_url(outputs["PublicUrl"]).scheme == "http"
        printed = wicketgate("doctor", cwd=account.config_file.parent, exit_code=1)
        return {name: verdict for verdict, name in re.findall(r"^(\w+) +Server (\w+):", printed, re.MULTILINE)}

    assert agent.error("docs_search").startswith("NOT_CONFIGURED")
    assert verdicts() == {"everything": "ok", "time": "ok", "docs": "FAIL"}

    assert "accepted the login" in wicketgate("servers", "login", "docs", input=KEY)

    assert agent.result("docs_search", {}).content[0].text == "done"
    assert verdicts() == {"everything": "ok", "time": "ok", "docs": "ok"}


def test_a_ci_agent_uses_the_vault_under_its_own_name_and_nothing_else(account, url, pool, agent, wicketgate):
    handle = wicketgate("vault", "put", "for-ci", "--command", "length", input="a-value-for-ci").split()[-1]
    given = json.loads(wicketgate("agent", "credentials", "ci"))
    login = urllib3.make_headers(basic_auth=f"{given['client_id']}:{given['client_secret']}")
    issued = urllib3.request(
        "POST",
        f"{account.url}/oauth2/token",
        body="grant_type=client_credentials",
        headers=login | {"Content-Type": "application/x-www-form-urlencoded"},
    )
    claims = jwt.decode(issued.json()["access_token"], options={"verify_signature": False})

    assert "aud" not in claims and set(claims["scope"].split()) == set(given["scopes"])
    with Agent(url, pool.sign(claims | {"iss": pool.url})) as job:
        assert length_of(job, handle) == len("a-value-for-ci")
        assert all(tool.name.startswith("vault_") for tool in job.tools())
    (newest,) = agent.call("vault_admin_audit_logs", actionFilter="vault_run_command", limit=1)["events"]
    assert (newest["actorId"], newest["outcome"]) == ("agent:ci", "ok")


def length_of(agent, handle):
    return int(agent.call("vault_run_command", command="length", env={"TOKEN": handle})["stdout"].split()[-1])


@pytest.fixture(scope="module")
def stored(account, outputs, agent, wicketgate):
    """Stores a secret and an event and seals the log. Returns a check that a deployment still has all three."""
    june = {"calendarId": "team", "startUtc": "2027-06-01T00:00:00Z", "endUtc": "2027-06-02T00:00:00Z"}
    handle = wicketgate("vault", "put", "lasting", "--command", "length", input="a-lasting-value").split()[-1]
    agent.call("calendar_create", **june, title="Lasting", idempotencyKey="lasting")

    def newest(caller, action):
        return caller.call("vault_admin_audit_logs", actionFilter=action, limit=1)["events"][0]

    account.fire_schedule(outputs["Sealer"], "seal")
    wait_for(lambda: newest(agent, "calendar_create")["integrity"] == "sealed", "a seal over the stored data")
    record, seal = newest(agent, "calendar_create"), wicketgate("audit", "seal").strip()

    def check(caller, deployed, *stack):
        assert length_of(caller, handle) == len("a-lasting-value")
        assert [event["title"] for event in caller.call("calendar_read", **june)["events"]] == ["Lasting"]
        assert newest(caller, "calendar_create") == record
        account.fire_schedule(deployed["Sealer"], "seal")
        wait_for(lambda: newest(caller, "calendar_read")["integrity"] == "sealed", "a seal that follows the old ones")
        assert wicketgate("audit", "verify", "--expect-seal", seal, *stack).startswith("OK")

    return check


def test_a_second_deploy_applies_a_changed_config_and_keeps_the_data(
    account, config_text, pool, outputs, token, stored
):
    changed = 'memory_mb.vault = 1536\nsnap_start = ["front", "vault", "sealer"]\n'
    changed += toml_table("[grants]", {"issuer": "rehearsal", "group": "newcomers", **EVERYTHING})

    after = account.deploy(config_text + changed, pool.url)

    assert {name for name in outputs if outputs[name] != after[name]} == {"Front", "Vault", "Sealer"}
    assert account.client("lambda").get_function_configuration(FunctionName=after["Vault"])["MemorySize"] == 1536
    with Agent(account.reachable(after["PublicUrl"]), token(["newcomers"])) as newcomer:
        stored(newcomer, after)


def test_another_stage_adopts_restored_tables_and_the_old_keys(account, config_text, pool, outputs, token, stored):
    adopt = {name: outputs[logical_name(name)] for name in ("vault_key", "audit_log", "audit_seals", "seal_key")}
    adopt |= {
        name: account.copy_table(outputs[logical_name(name)], f"{name}-restored") for name in ("secrets", "events")
    }
    changed = 'stage = "restored"\n' + toml_table("deployment.adopt", adopt)

    other = account.deploy(config_text + changed, pool.url, "Wicketgate-restored")

    shared = {name for name in outputs if outputs[name] == other[name]}
    assert shared == {"VaultKey", "AuditLog", "AuditSeals", "SealKey", "PoolIssuer"}
    with Agent(account.reachable(other["PublicUrl"]), token(["agents"], other["PublicUrl"])) as agent:
        stored(agent, other, "--stack", "Wicketgate-restored")


def test_a_family_added_to_an_installed_wheel_is_tested_served_and_deployed_with_its_own_pin(account, pool, tmp_path):
    shell, project = install_wheel(tmp_path), tmp_path / "gateway"
    here = {"cwd": project, "env": shell}
    run("wicketgate", "init", project, "--family", "tickets", cwd=tmp_path, env=shell)
    assert "2 passed" in run("pytest", **here)

    tools, requirements = project / "tickets" / "tools.py", project / "tickets" / "requirements.txt"
    requirements.write_text("inflection==0.5.1\n")
    using_it = tools.read_text().replace("text=arguments.text", "text=pluralize(arguments.text)")
    tools.write_text(using_it.replace("from pydantic", "from inflection import pluralize\nfrom pydantic"))
    run(UV, "pip", "install", "--python", tmp_path / "venv", "--requirements", requirements, cwd=project)

    def adds_a_note(url, token):
        with Agent(url, token) as agent:
            for _ in range(2):
                agent.call("tickets_add_note", board="team", text="mouse", idempotencyKey="k")
            assert [note["text"] for note in agent.call("tickets_list_notes", board="team")["notes"]] == ["mice"]
            assert agent.error("tickets_list_notes", board="private").startswith("FORBIDDEN")

    ready = project / ".wicketgate" / "mcp.json"
    with subprocess.Popen(["wicketgate", "dev", "--config", "wicketgate.toml", "--port", "0"], **here) as dev:
        try:
            wait_for(ready.exists, "the local stack")
            local = json.loads(ready.read_bytes())["mcpServers"]["wicketgate"]["url"]
            adds_a_note(local, run("wicketgate", "dev-token", **here).strip())
        finally:
            dev.terminate()

    with (project / "wicketgate.toml").open("a") as config:
        config.write(toml_table("server", {"allowed_hosts": [account.host]}))
        config.write(toml_table("network", {"allow_loopback_http": True}))
        config.write(toml_table("deployment", {"architecture": ARCHITECTURE, "stage": "added"}))
    deployed = account.deploy_project(pool.url, "Wicketgate-added", project=project, shell=shell)

    signer = Signer(pool.url, deployed["PublicUrl"], ["tickets:read", "tickets:write"], ["agents"], pool.private_key)
    adds_a_note(account.reachable(deployed["PublicUrl"]), signer.token(client_id=deployed["PoolClient"]))
    holders = (project / ".wicketgate" / "bundles").glob("**/inflection")
    assert {path.parent.name.partition("-")[0] for path in holders} == {"requirements", "tickets"}
    explain = ("wicketgate", "explain", "--stack", "Wicketgate-added", "--subject", "ana", "--group", "agents")
    operator = shell | {"AWS_ENDPOINT_URL": account.url}
    assert "tickets_add_note" in run(*explain, cwd=project, env=operator)
    assert "The tools of tickets are left out" in run(*explain, cwd=tmp_path, env=operator)
