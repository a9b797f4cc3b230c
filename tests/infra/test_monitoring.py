"""The real entry points, as bundles in interpreters of their own, and the template that watches them."""

import json
import re
import subprocess
import sys
from urllib.parse import urlencode, urlsplit

import pytest

from harness.approver import Visit
from harness.environments import mcp_event, our_bundles, result_of
from harness.operator import audit_records, fail_table, operator_of
from tests.support.everything import FUNCTIONS
from tests.support.templates import ROOT, complete_template, text
from wicketgate.telemetry import Metric

METRICS = [*Metric, "BreakGlass", "EntraRefreshes"]
PLANTED = "planted-text-7f3a"
CLOUDWATCH = {"Service": "cloudwatch.amazonaws.com"}


class Deployed:
    """Keeps every line that its functions print. One that is not JSON fails the test."""

    def __init__(self, stack):
        self.stack, self.bundles, self.lines = stack, our_bundles(stack), []
        self.token = stack.signer.token()

    def run(self, name, *events):
        bundle = self.bundles[name]
        code, layer = bundle.path
        done = self._python(name, ROOT / "tests/infra/run_bundle.py", code, layer.parent, bundle.handler, events=events)
        self.lines += map(json.loads, done.stderr.splitlines())
        return json.loads(done.stdout)["replies"]

    def script(self, name, source, *events):
        bundle = self.bundles[name]
        start = f"import json, sys; sys.path[:0] = sys.argv[1:]; from {bundle.handler.rpartition('.')[0]} import *\n"
        done = self._python(name, "-c", start + source, *bundle.path, events=events)
        return done.stdout + done.stderr

    def _python(self, name, *arguments, events):
        command, variables = [sys.executable, "-I", "-S", "-B", *arguments], self.bundles[name].variables
        done = subprocess.run(command, input=json.dumps(events), env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def call(self, request_id, tool, token=None, **arguments):
        event = mcp_event(self.stack.url, token or self.token, "tools/call", name=tool, arguments=arguments)
        event["requestContext"]["requestId"] = request_id
        event["headers"] |= {"x-correlation-id": PLANTED, "x-amzn-requestid": PLANTED}
        return event

    def logged(self, request_id):
        return [line for line in self.lines if line["correlation_id"] == request_id and "_aws" not in line]

    def measured(self, request_id):
        lines = (line for line in self.lines if line["correlation_id"] == request_id)
        return sorted(name for line in lines for name in METRICS if name in line)


@pytest.fixture(scope="module")
def deployed(stack, agent, tmp_path_factory):
    """After a day's work: a push, refusals, a break-glass, an outage of the audit log, and both jobs."""
    deployed = Deployed(stack)
    put = operator_of(stack, tmp_path_factory.mktemp("stack"))
    handle = put("vault", "put", "key", "--host", "api.example.com", "--allow-reveal", input=PLANTED).split()[-1]
    reveal = {"secretId": handle[8:-2], "requestRawPlaintext": True}
    link = re.search(r"http\S+", agent.error("vault_get_secret", **reveal, breakGlassReason="an outage"))[0]
    deployed.run("console", *(decision(link, site) for site in ("cross-site", "same-origin")))

    for family in ("disco", "vault"):
        stack.aws.functions[family] = lambda event, context, family=family: deployed.run(family, event)[0]
    workload = {"originId": "wl-1", "providerId": "cluster-1", "providerType": "KUBERNETES", "name": PLANTED}
    pushed, revealed, *_ = deployed.run(
        "front",
        deployed.call("push", "disco_add_replace_workloads", entities=[workload]),
        deployed.call("reveal", "vault_get_secret", **reveal, confirmationToken=link.rpartition("/")[2]),
        deployed.call("unknown", PLANTED),
        deployed.call("bad-token", "vault_get_secret", token=PLANTED),
        deployed.call("no-scope", "vault_get_secret", token=stack.signer.token(scopes=["entra:read"])),
        deployed.call("mistake", "search_entra_applications", limit=PLANTED),
    )
    assert result_of(pushed) and result_of(revealed)["structuredContent"]["plaintextValue"] == PLANTED
    fail_table(stack, "audit_log")
    deployed.run("front", deployed.call("outage", "search_entra_applications", query=PLANTED))
    stack.aws.interceptor = None
    deployed.run("sealer", {"job": "seal"})
    deployed.run("entra", {"job": "refresh"})
    return deployed


def decision(link, site):
    visit, url = Visit(link), urlsplit(link)
    return {
        "version": "2.0",
        "rawPath": url.path,
        "rawQueryString": "",
        "headers": {"host": url.netloc, "sec-fetch-site": site},
        "cookies": [f"{name}={value}" for name, value in visit.http.cookies.items()],
        "requestContext": {"requestId": site, "http": {"method": "POST", "path": url.path, "sourceIp": "192.0.2.1"}},
        "body": urlencode(visit.form(), doseq=True),
    }


@pytest.fixture(scope="module")
def template():
    return complete_template()


def test_the_gateways_id_reaches_the_front_a_familys_worker_thread_and_the_audit_log(deployed, stack):
    family, front = deployed.logged("push")

    assert (family["service"], family["level"], family["logger"]) == ("disco", "INFO", "wicketgate_disco.pushing")
    assert (front["service"], front["tool"], front["outcome"]) == ("front", "disco_add_replace_workloads", "ok")
    assert front["caller"] == "cognito:dev" and front["duration_ms"] > 0
    assert [each["kind"] for each in audit_records(stack) if each.get("call") == "push"] == ["intent", "outcome"]


def test_a_decision_is_recorded_under_the_gateways_id(deployed, stack):
    assert {each["action"] for each in audit_records(stack) if each.get("call") == "same-origin"} == {"console:approve"}


def test_no_argument_token_result_or_invented_name_is_logged(deployed):
    everything = json.dumps(deployed.lines)

    assert PLANTED not in everything and deployed.token.rpartition(".")[2] not in everything
    assert [line["tool"] for line in deployed.logged("unknown")] == ["(unknown)"]


@pytest.mark.parametrize(
    ("request_id", "metrics"),
    [
        ("push", ["ToolDuration"]),
        ("mistake", ["ToolDuration"]),
        ("reveal", ["BreakGlass", "ToolDuration"]),
        ("unknown", ["Refusals", "ToolDuration"]),
        ("no-scope", ["Refusals", "ToolDuration"]),
        ("bad-token", ["Refusals"]),
        ("cross-site", ["Refusals"]),
        ("outage", ["Faults", "ToolDuration"]),
    ],
)
def test_a_request_counts_as_what_it_was(deployed, request_id, metrics):
    assert deployed.measured(request_id) == metrics


def test_a_library_cannot_log_what_it_was_given(deployed):
    source = f"""
import logging, os, warnings
from wicketgate.clients import Clients
logging.getLogger("botocore").setLevel(logging.DEBUG)
keys = [dict.fromkeys(["pk", "sk"], dict(S={PLANTED!r}))]
Clients().aws("dynamodb").batch_get_item(RequestItems={{os.environ["WICKETGATE_SUSPENSIONS"]: dict(Keys=keys)}})
warnings.warn({PLANTED!r})
try:
    int({PLANTED!r})
except ValueError:
    logging.getLogger("mcp.server").exception({PLANTED!r}, extra=dict(body={PLANTED!r}))
"""
    output = deployed.script("front", source)
    lines = list(map(json.loads, output.splitlines()))

    assert PLANTED not in output
    assert {"botocore.endpoint", "py.warnings", "mcp.server"} <= {line["logger"] for line in lines}
    assert lines[-1]["exception"].startswith("ValueError at ")


def test_a_listing_and_a_familys_quiet_answer_do_not_import_powertools(deployed):
    source = "print(json.dumps([handler(json.load(sys.stdin)[0], None), 'aws_lambda_powertools' in sys.modules]))"
    listing = mcp_event(deployed.stack.url, deployed.token, "tools/list")
    search = json.loads((ROOT / "events/entra/search.json").read_bytes())

    listed, in_front = json.loads(deployed.script("front", source, listing))
    found, in_family = json.loads(deployed.script("entra", source, search))

    assert result_of(listed)["tools"] and "result" in found
    assert not in_front and not in_family


def emitted(deployed):
    """Read as CloudWatch reads the embedded metric format."""
    for line in (line for line in deployed.lines if "_aws" in line):
        assert type(line["_aws"]["Timestamp"]) is int and line["_aws"]["Timestamp"] > 10**12
        (directive,) = line["_aws"]["CloudWatchMetrics"]
        (dimensions,), (metric,) = directive["Dimensions"], directive["Metrics"]
        (value,) = line[metric["Name"]]
        assert value > 0 and metric["Unit"] in ("Count", "Milliseconds")
        yield (directive["Namespace"], metric["Name"], *(part for name in dimensions for part in (name, line[name])))


def test_the_alarms_and_the_dashboard_name_exactly_the_metrics_that_are_emitted(deployed, template):
    def read(value):
        return text(value).replace(template.output("public_url"), deployed.stack.url)

    def metric_of(alarm):
        dimensions = (read(each[part]) for each in alarm.get("Dimensions", ()) for part in ("Name", "Value"))
        return (alarm["Namespace"], read(alarm["MetricName"]), *dimensions)

    alarmed = set(map(metric_of, template.all("CloudWatch::Alarm").values()))
    widgets = json.loads(read(template.one("CloudWatch::Dashboard")["DashboardBody"]))["widgets"]
    drawn = {tuple(metric[:-1]) for widget in widgets for metric in widget["properties"].get("metrics", ())}
    (filtered,) = template.one("Logs::MetricFilter")["MetricTransformations"]
    real = {*emitted(deployed), (filtered["MetricNamespace"], read(filtered["MetricName"]))}

    assert len(real) == len(METRICS) + 1
    assert {metric for metric in drawn if not metric[0].startswith("AWS/")} == real
    assert alarmed <= drawn


def test_throttles_are_counted_from_a_field_that_the_access_log_has(template):
    access_log, counted = template.one("ApiGatewayV2::Stage")["AccessLogSettings"], template.one("Logs::MetricFilter")

    assert text(access_log["DestinationArn"]) == f"<{counted['LogGroupName']['Ref']}.Arn>"
    assert counted["FilterPattern"] == '{ $.status = "429" }'
    assert json.loads(access_log["Format"])["status"] == "$context.status"


def test_every_alarm_notifies_the_topic_and_only_the_heartbeats_breach_on_silence(template):
    alarms = template.all("CloudWatch::Alarm").values()
    silent = {each["MetricName"]: each for each in alarms if each["TreatMissingData"] == "breaching"}
    watched = [text(each["Dimensions"][0]["Value"]) for each in alarms if each["Namespace"] == "AWS/Lambda"]

    assert {text(action) for each in alarms for action in each["AlarmActions"]} == {template.output("alarm_topic")}
    assert all(each["AlarmActions"] and each["Statistic"] == "Sum" for each in alarms)
    assert {name: each["Period"] * each["EvaluationPeriods"] for name, each in silent.items()} == {
        "Seals": 15 * 60,
        "EntraRefreshes": 3 * 3600,
    }
    assert {each["ComparisonOperator"] for each in silent.values()} == {"LessThanThreshold"}
    assert sorted(watched) == sorted(2 * [f"<{name}>" for name in template.all("Lambda::Function")])
    assert len(watched) == 2 * len(FUNCTIONS)


def test_cloudwatch_may_publish_to_the_topic_and_use_its_key(template):
    key_name = template.name("KMS::Key", "Monitoring")
    on_key = template.one("KMS::Key", "Monitoring")["KeyPolicy"]["Statement"]
    on_topic = template.one("SNS::TopicPolicy", "Monitoring")["PolicyDocument"]["Statement"]
    (use,), (publish,) = ([each for each in policy if each["Principal"] == CLOUDWATCH] for policy in (on_key, on_topic))

    assert text(template.one("SNS::Topic", "Monitoring")["KmsMasterKeyId"]) == f"<{key_name}.Arn>"
    assert (use["Effect"], set(use["Action"])) == ("Allow", {"kms:Decrypt", "kms:GenerateDataKey*"})
    assert (publish["Effect"], publish["Action"]) == ("Allow", "sns:Publish")
    assert text(publish["Condition"]["ArnLike"]["aws:SourceArn"]).endswith(":<AWS::AccountId>:alarm:*")


def test_outside_lambda_nothing_is_printed(stack, agent, capfd):
    assert agent.error("search_entra_applications", limit=PLANTED).startswith("INVALID_ARGUMENT")
    stack.run_job("sealer", "seal")

    assert capfd.readouterr() == ("", "")
