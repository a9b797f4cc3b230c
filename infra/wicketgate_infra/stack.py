"""Wicketgate as one construct, and as a stack that holds nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aws_cdk import Annotations, CfnOutput, Environment, Stack
from constructs import Construct

from wicketgate.config import Config
from wicketgate.config.console import CALLBACK_PATH
from wicketgate.door import CONSOLE, CONSOLE_POOL, FRONT
from wicketgate.errors import OperatorError
from wicketgate.oidc.redirects import CLAUDE_CODE_PORT
from wicketgate.settings import AGENT_CLIENTS, CONSOLE_CLIENT, POOL_CLIENT, POOL_ISSUER, PUBLIC_URL
from wicketgate_infra.api import Api
from wicketgate_infra.bundling import DEFAULT_CACHE
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.functions import GatewayFunction, SharedCode
from wicketgate_infra.metadata import CONSOLE_CALLBACK, METADATA_KEY, POOL_ID, logical_name, write_metadata
from wicketgate_infra.monitoring import Monitoring
from wicketgate_infra.outside_secrets import allow_outside_secrets
from wicketgate_infra.people import People
from wicketgate_infra.pool import Pool
from wicketgate_infra.rule_checks import check_rules
from wicketgate_infra.schedules import Schedules
from wicketgate_infra.storage import Reachable, create_resource

# What emulators report as their account. AWS has no such account, so a template bound to it cannot be deployed there.
EMULATOR_ACCOUNT = "000000000000"
_MOST_SCOPES_OF_A_CLIENT = 50


class Wicketgate(Construct):
    """Everything that the manifests and the config call for. A stack can hold one, which operator commands find."""

    def __init__(
        self,
        scope: Construct,
        name: str,
        *,
        config: Config,
        bundle_cache: Path = DEFAULT_CACHE,
    ) -> None:
        super().__init__(scope, name)
        if config.network.allow_loopback_http and Stack.of(self).account != EMULATOR_ACCOUNT:
            raise OperatorError(
                "network.allow_loopback_http is for the local stack and emulators. In Lambda it would let requests "
                "reach the runtime's own API. Remove it to deploy to an AWS account."
            )
        _check_placement(self, config)
        for number, warning in enumerate(check_rules(config, build_catalogue(config.functions))):
            Annotations.of(self).add_warning_v2(f"wicketgate:grant-outside-rule-{number}", warning)
        self._config = config
        api = Api(self, "Api", server=config.server, domain=config.deployment.domain)
        self.mcp_url = api.mcp_url
        callback = api.origin + CALLBACK_PATH
        self.pool: Pool | None = None
        if config.cognito.enabled:
            self.pool = Pool(self, "Pool", config=config, mcp_url=self.mcp_url, console_callback=callback)

        shared = SharedCode(self, "Shared", config=config, cache=bundle_cache)
        self.functions = {
            entry.name: GatewayFunction(self, entry, config=config, shared=shared) for entry in config.functions
        }
        deployed = {resource.name: create_resource(self, resource, config) for resource in config.resources}
        for function_name, each in self.functions.items():
            deployed[function_name] = Reachable(each.target.function_arn, each.target.function_arn)
        for each in self.functions.values():
            self._connect(each, deployed)

        resources = {PUBLIC_URL: self.mcp_url} | {key: target.value for key, target in deployed.items()}
        front = self.functions[FRONT.name]
        api.route_to_front(front.target)
        if self.pool:
            front.tell(POOL_ISSUER, self.pool.issuer)
            front.tell(POOL_CLIENT, self.pool.client_id)
            if config.agents:
                front.tell(AGENT_CLIENTS, self.pool.agent_resources[AGENT_CLIENTS])
                resources |= self.pool.agent_resources
            resources |= {POOL_ISSUER: self.pool.issuer, POOL_CLIENT: self.pool.client_id, POOL_ID: self.pool.pool_id}
        if console := self.functions.get(CONSOLE.name):
            api.route_to_site(CONSOLE.name, console.target)
            resources[CONSOLE_CALLBACK] = callback
            if self.pool:
                self.pool.let_look_up_users(console.role)
                console.tell(CONSOLE_POOL, self.pool.pool_id)
            if self.pool and self.pool.console_client_id:
                console.tell(POOL_ISSUER, self.pool.issuer)
                console.tell(CONSOLE_CLIENT, self.pool.console_client_id)
                resources[CONSOLE_CLIENT] = self.pool.console_client_id
        self.people = People(self, "People", config=config, deployed=deployed, pool_id=resources.get(POOL_ID))
        self.monitoring = Monitoring(self, "Monitoring", config=config, api=api, functions=self.functions)
        notes = {
            "alarm_topic": self.monitoring.topic.topic_arn,
            "operator_policy": self.people.operator.managed_policy_arn,
            "auditor_policy": self.people.auditor.managed_policy_arn,
        }
        self._publish(resources, notes | ({"domain_target": api.domain.target} if api.domain else {}))

    def _connect(self, function: GatewayFunction, deployed: Mapping[str, Reachable]) -> None:
        function.tell(PUBLIC_URL, self.mcp_url)
        function.allow(deployed)
        allow_outside_secrets(function, self._config, deployed)
        invokers = [other.role.role_arn for other in self.functions.values() if other.entry.uses(function.entry.name)]
        if function.entry.schedules:
            invokers.append(Schedules(function, config=self._config).role.role_arn)
        if function.entry.also_invoked_by:
            invokers += self._config.setting(function.entry.also_invoked_by)
        if function.entry.kind in ("family", "worker"):
            function.refuse_all_but(invokers)

    def _publish(self, resources: Mapping[str, str], notes: Mapping[str, str]) -> None:
        """`notes` are outputs for people, which no command reads."""
        # In someone else's stack, names such as Events or Secrets may be taken.
        prefix = "" if isinstance(Stack.of(self), WicketgateStack) else METADATA_KEY
        Stack.of(self).add_metadata(METADATA_KEY, write_metadata(self._config, resources, prefix))
        outputs = Construct(self, "Outputs")
        for name, value in {**resources, **notes, "connect_claude_code": self._claude_code_command()}.items():
            CfnOutput(outputs, name, key=prefix + logical_name(name), value=value)

    def _claude_code_command(self) -> str:
        # A client signs in with the first issuer listed, and the operator's own come before the pool.
        client = f" --client-id {self.pool.client_id}" if self.pool and not self._config.issuers else ""
        name = "-".join(filter(None, ("wicketgate", self._config.deployment.stage)))
        return f"claude mcp add --transport http{client} --callback-port {CLAUDE_CODE_PORT} {name} {self.mcp_url}"


def _check_placement(gateway: Wicketgate, config: Config) -> None:
    """Refuses what would deploy and then not do what it says."""
    if METADATA_KEY in (Stack.of(gateway).template_options.metadata or {}):
        raise OperatorError("A stack can hold one Wicketgate, since operator commands find it by the stack's name.")
    # With `openid`, which the pool's client also has.
    if config.cognito.enabled and (scopes := len(config.scopes) + 1) > _MOST_SCOPES_OF_A_CLIENT:
        raise OperatorError(
            f"A Cognito client allows {_MOST_SCOPES_OF_A_CLIENT} scopes, and this config needs {scopes}. "
            "Turn off what you do not use, or use an issuer of your own with `[cognito] enabled = false`."
        )
    if config.network.private_networks and not config.deployment.vpc:
        raise OperatorError("network.private_networks needs [deployment.vpc]: outside a VPC, Lambda reaches none.")
    if config.audit.object_lock_days and "audit_seals" in config.deployment.adopt:
        raise OperatorError(
            "audit.object_lock_days cannot change an adopted bucket, which keeps the lock that it has. "
            "Remove the setting, and use `aws s3api put-object-lock-configuration` to change the lock."
        )


class WicketgateStack(Stack):
    def __init__(self, scope: Construct, name: str, *, env: Environment | None = None, **options: Any) -> None:
        """`options` are those of the construct."""
        super().__init__(scope, name, env=env, description="Wicketgate: least-privilege access for AI agents over MCP")
        # CDK leaves the ID `Default` out of logical IDs.
        self.wicketgate = Wicketgate(self, "Default", **options)
