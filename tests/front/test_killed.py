import json
import multiprocessing

from harness.environments import mcp_event
from harness.operator import operator_of
from tests.support.ledger import LEDGER
from wicketgate.config import Config
from wicketgate.settings import Settings
from wicketgate_cli.local.stack import LocalStack


def serve_one_call(config, settings, aws_url, event):
    from mangum import Mangum

    from wicketgate_cli.local.aws_clients import local_clients
    from wicketgate_front.app import build

    settings = Settings(Config.model_validate(config), **settings)
    Mangum(build(settings, local_clients(aws_url, "front")), lifespan="off")(event, None)


def test_a_front_killed_between_intent_and_outcome_leaves_an_unfinished_intent(tmp_path):
    with LocalStack(extra_families=[LEDGER]) as stack:
        event = mcp_event(stack.url, stack.signer.token(), "tools/call", name="ledger_add", arguments={"text": "a"})
        front = multiprocessing.get_context("spawn").Process(
            target=serve_one_call,
            args=(
                stack.settings.config.document(),
                {name: value for name, value in vars(stack.settings).items() if name != "config"},
                stack.aws_url,
                event,
            ),
        )

        def kill_once_the_effect_has_happened(request, serve):
            response = serve()
            if request.operation == "Invoke":
                front.kill()
            return response

        stack.aws.interceptor = kill_once_the_effect_has_happened
        front.start()
        front.join(60)
        assert front.exitcode == -9 and len(stack.aws.functions["ledger"].service.entries) == 1
        listed = operator_of(stack, tmp_path)("audit", "list", "--outcome", "unfinished", "--format", "jsonl")
    (record,) = (json.loads(line) for line in listed.splitlines() if line.startswith("{"))
    assert (record["kind"], record["action"]) == ("intent", "ledger_add")
