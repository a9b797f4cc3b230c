import json
import time

import pytest

from tests.support.agent import Agent
from tests.support.everything import default_config
from wicketgate_cli.local.stack import LocalStack


class World:
    """A stack with a clock that tests move, which can be put back to just after a deploy."""

    def __init__(self):
        self.now = time.time()
        config = default_config("entra.github_token = true")
        self.stack = LocalStack(config, adjust_clients=self._hand_in_clock)

    def _hand_in_clock(self, function, clients):
        if function == "entra":
            clients.clock = lambda: self.now

    @property
    def github(self):
        return self.stack.stand_ins["entra"]

    def reset(self):
        self.stack.aws.interceptor = None
        self.github.reset()
        for key in self.objects():
            self.stack.clients.aws("s3").delete_object(Bucket=self.bucket, Key=key)
        self.cold_start()

    def cold_start(self):
        self.stack.restart("entra")

    @property
    def bucket(self):
        return self.stack.settings.resources["entra_data"]

    def objects(self):
        listing = self.stack.clients.aws("s3").list_objects_v2(Bucket=self.bucket)
        return [entry["Key"] for entry in listing.get("Contents", ())]

    def statuses(self, kind):
        return [request.status for request in self.github.requests if request.kind == kind]

    def newest(self):
        return json.loads(self.github.commits[0].content)

    def push(self, document):
        return self.github.push(document, f"2026-01-{len(self.github.commits):02}T00:00:00Z")

    def search(self, **arguments):
        return self.agent.call("search_entra_applications", **arguments)

    def found(self, **arguments):
        return [application["name"] for application in self.search(**arguments)["applications"]]

    def get(self, **arguments):
        return self.agent.call("get_entra_application", **arguments)

    def history(self, **arguments):
        return self.agent.call("compare_entrascopes_scope_history", **arguments)

    def status(self, **arguments):
        return self.agent.call("get_entrascopes_data_status", **arguments)


@pytest.fixture(scope="module")
def loaded():
    """For tests that only read the invented data."""
    world = World()
    with world.stack, Agent(world.stack.url, world.stack.signer.token()) as world.agent:
        yield world


@pytest.fixture
def world(loaded):
    """For tests that change upstream, the bucket or the time."""
    loaded.reset()
    yield loaded
    loaded.reset()
