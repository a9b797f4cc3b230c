"""The layer, and each function with its own role and log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from aws_cdk import Aws, Duration
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from wicketgate.config import Config
from wicketgate.config.deployment import Vpc
from wicketgate.manifest import Function
from wicketgate.settings import LAYER_VERSION, variable_name
from wicketgate_infra.bundling import LAMBDA_PYTHON, Bundler, Platform
from wicketgate_infra.conventions import log_group, waive
from wicketgate_infra.metadata import logical_name
from wicketgate_infra.storage import DividedTable, Reachable

_ALIAS = "live"
_NETWORK_INTERFACES = (
    *("ec2:CreateNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DeleteNetworkInterface"),
    *("ec2:DescribeSubnets", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses"),
)


class SharedCode(Construct):
    """The layer, and the means to build code that fits it."""

    def __init__(self, scope: Construct, name: str, *, config: Config, cache: Path) -> None:
        super().__init__(scope, name)
        architecture = config.deployment.architecture
        self.bundler = Bundler(Platform.of_lambda(architecture), cache)
        self.architecture = lambda_.Architecture.ARM_64 if architecture == "arm64" else lambda_.Architecture.X86_64
        self.runtime = lambda_.Runtime(f"python{LAMBDA_PYTHON}", lambda_.RuntimeFamily.PYTHON, supports_snap_start=True)
        self.bundle = self.bundler.layer(config)
        self.layer = lambda_.LayerVersion(
            self,
            "Layer",
            # Left unnamed, it would take its logical ID, and every stage would add versions to one layer.
            layer_version_name=Aws.STACK_NAME,
            code=_asset(self.bundle),
            description="Wicketgate's shared package and its dependencies",
            compatible_runtimes=[self.runtime],
            compatible_architectures=[self.architecture],
        )


class GatewayFunction(Construct):
    """One function of a manifest. Its role may write its own log, unless sandboxed, and do what `allow` adds."""

    def __init__(self, scope: Construct, entry: Function, *, config: Config, shared: SharedCode) -> None:
        super().__init__(scope, logical_name(entry.name))
        self.entry = entry
        self.role = iam.Role(self, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        logs = None if entry.sandbox else log_group(self, "Logs")
        if logs:
            logs.grant_write(self.role)
        operators_layers = [
            lambda_.LayerVersion.from_layer_version_attributes(self, f"Layer{index}", layer_version_arn=arn)
            for index, arn in enumerate(config.setting(entry.sandbox.layers_from) if entry.sandbox else ())
        ]
        deployment = config.deployment
        snap_start = entry.name in deployment.snap_start
        self.function = lambda_.Function(
            self,
            "Function",
            description=entry.purpose,
            code=_asset(shared.bundler.function(entry, config)),
            handler=entry.handler,
            runtime=shared.runtime,
            architecture=shared.architecture,
            # A later layer's files replace an earlier one's.
            layers=[*operators_layers, shared.layer],
            tenancy_config=lambda_.TenancyConfig.PER_TENANT if entry.sandbox else None,
            memory_size=deployment.memory_mb.get(entry.name, entry.memory_mb),
            snap_start=lambda_.SnapStartConf.ON_PUBLISHED_VERSIONS if snap_start else None,
            timeout=Duration.seconds(entry.timeout_seconds),
            role=self.role,
            log_group=logs,
        )
        waive(self.function, "L1", "The bundles' wheels and bytecode are built and tested for this Python version.")
        if deployment.vpc and deployment.vpc.is_joined_by(entry):
            self._join(deployment.vpc)
        if any(access.unprefixed_keys for access in entry.access):
            self.tell(LAYER_VERSION, shared.layer.layer_version_arn)
        self.target: lambda_.IFunction = self.function
        """What routes, schedules and other functions invoke."""
        self._published: dict[str, str] = {}
        if snap_start:
            # Without a feature flag CDK overlooks the layer, and the alias would stay on the old shared code.
            self.function.invalidate_version_based_on(shared.bundle.name)
            self.target = self.function.add_alias(_ALIAS)
            self._published = {"Alias": self.target.function_arn, "Version": self.function.current_version.function_arn}

    def _join(self, vpc: Vpc) -> None:
        # The higher-level option wants the VPC looked up, which needs credentials at synth.
        cast(lambda_.CfnFunction, self.function.node.default_child).vpc_config = lambda_.CfnFunction.VpcConfigProperty(
            subnet_ids=list(vpc.subnets), security_group_ids=list(vpc.security_groups)
        )
        actions = list(_NETWORK_INTERFACES)
        self.role.add_to_policy(iam.PolicyStatement(actions=actions, resources=["*"]))
        # Only requests from the function's own code carry this key.
        from_code = {"Null": {"lambda:SourceFunctionArn": "false"}}
        self.role.add_to_policy(
            iam.PolicyStatement(effect=iam.Effect.DENY, actions=actions, resources=["*"], conditions=from_code)
        )
        waive(self.role, "IAM5[Resource::*]", "Lambda needs it for network interfaces. The function's code is denied.")

    def tell(self, resource: str, value: str) -> None:
        """Puts an entry into the function's `Settings.resources`. A sandboxed function is told nothing."""
        if not self.entry.sandbox:
            self.function.add_environment(variable_name(resource), value)

    def allow(self, deployed: Mapping[str, Reachable]) -> None:
        """Gives the access that the manifest lists, less whatever the config has turned off."""
        for access in self.entry.access:
            if target := deployed.get(access.resource):
                if isinstance(target, DividedTable) and not access.prefix:
                    access = replace(access, prefix=self.entry.key_prefix)
                for statement in target.statements(access, self.role):
                    self.role.add_to_policy(statement)
                self.tell(access.resource, target.value)

    def refuse_all_but(self, invokers: Sequence[str]) -> None:
        """A family or a worker believes its event, so a broad Invoke right elsewhere must not reach it."""
        arn = self.function.function_arn
        self._refuse("Invokers", [arn, f"{arn}:*"], invokers)
        # An alias and a version each have a policy of their own.
        for kind, qualified in self._published.items():
            self._refuse(f"{kind}Invokers", [qualified], invokers)

    def _refuse(self, name: str, arns: Sequence[str], invokers: Sequence[str]) -> None:
        statement = {
            "Sid": "OnlyWicketgateInvokes",
            "Effect": "Deny",
            "Principal": "*",
            "Action": ["lambda:InvokeFunction", "lambda:InvokeAsync"],
            "Resource": list(arns),
            "Condition": {"ArnNotEquals": {"aws:PrincipalArn": list(invokers)}},
        }
        # This replaces the function's whole policy, so it must never also get an AWS::Lambda::Permission.
        lambda_.CfnResourcePolicy(
            self, name, resource_arn=arns[0], policy_document={"Version": "2012-10-17", "Statement": [statement]}
        )


def _asset(bundle: Path) -> lambda_.Code:
    # The folder's name is already a hash of its inputs, which saves CDK from reading every file.
    return lambda_.Code.from_asset(str(bundle), asset_hash=bundle.name)
