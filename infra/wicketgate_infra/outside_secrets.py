"""What a role may read in Secrets Manager besides its resources: what the config lists, and never the stack's own."""

from collections.abc import Mapping

from aws_cdk import Aws, Stack, Token
from aws_cdk import aws_iam as iam

from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.manifest import Secret
from wicketgate_infra.functions import GatewayFunction
from wicketgate_infra.storage import Reachable

_READ = ["secretsmanager:GetSecretValue"]


def allow_outside_secrets(function: GatewayFunction, config: Config, deployed: Mapping[str, Reachable]) -> None:
    groups = list(function.entry.outside_secrets(config)) if function.entry.outside_secrets else []
    arns = sorted({arn for group in groups for arn in group.arns})
    if not arns:
        return
    region = Stack.of(function).region
    if not Token.is_unresolved(region) and (elsewhere := [arn for arn in arns if arn.split(":")[3] != region]):
        raise OperatorError(f"The secret {elsewhere[0]} is not in {region}. Replicate it there, and list the replica.")
    function.role.add_to_policy(iam.PolicyStatement(actions=_READ, resources=arns))
    for group in groups:
        if group.keys:
            only_for_them = {
                "kms:ViaService": f"secretsmanager.{Aws.REGION}.amazonaws.com",
                "kms:EncryptionContext:SecretARN": list(group.arns),
            }
            function.role.add_to_policy(
                iam.PolicyStatement(
                    actions=["kms:Decrypt"],
                    resources=list(group.keys),
                    conditions={"StringEquals": only_for_them},
                )
            )
    # Their ARNs are not known at synth, so a config that lists one cannot be refused here.
    own = {each.name: deployed[each.name] for each in config.resources if isinstance(each, Secret)}
    if own:
        denied = [secret.arn for secret in own.values()]
        function.role.add_to_policy(iam.PolicyStatement(effect=iam.Effect.DENY, actions=_READ, resources=denied))
    for name, secret in own.items():
        function.tell(name, secret.value)
