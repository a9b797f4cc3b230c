import json

from tests.support.everything import default_config


def entity(origin, **fields):
    return {"originId": origin, "providerId": "p1", "providerType": "AWS", "name": f"name of {origin}"} | fields


def config_with(disco, server=""):
    """The local stack's config, with more lines in those two sections."""
    return default_config(f"[server]\n{server}\n[disco]\n{disco}")


def operations(idira, prefix=""):
    sent = (json.loads(seen.body) for seen in idira.requests if seen.path == "/api/graphql")
    return [body for body in sent if body["operationName"].startswith(prefix)]


def answer_with(idira, *replies, to=b"operationName"):
    """The next requests that hold `to` get these replies. A callable is called, and None lets the tenant answer."""
    queue = list(replies)

    def before(seen):
        reply = queue.pop(0) if queue and to in seen.body else None
        return reply() if callable(reply) else reply

    idira.before = before
