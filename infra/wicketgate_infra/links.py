"""What the vault's role may read in Secrets Manager: the secrets that the config lists, and never the stack's own."""

from collections.abc import Mapping

from aws_cdk import Aws, Stack, Token
from aws_cdk import aws_iam as iam

from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.registry import OWN_SECRETS
from wicketgate_infra.functions import GatewayFunction
from wicketgate_infra.storage import Reachable

_READ = ["secretsmanager:GetSecretValue"]


def allow_links(function: GatewayFunction, config: Config, deployed: Mapping[str, Reachable]) -> None:
    arns = sorted({arn for vault in config.vaults.values() for arn in vault.links})
    if not arns:
        return
    region = Stack.of(function).region
    if not Token.is_unresolved(region) and (elsewhere := [arn for arn in arns if arn.split(":")[3] != region]):
        raise OperatorError(f"The link {elsewhere[0]} is not in {region}. Replicate it there, and list the replica.")
    function.role.add_to_policy(iam.PolicyStatement(actions=_READ, resources=arns))
    for vault in config.vaults.values():
        if vault.link_keys:
            only_for_links = {
                "kms:ViaService": f"secretsmanager.{Aws.REGION}.amazonaws.com",
                "kms:EncryptionContext:SecretARN": list(vault.links),
            }
            function.role.add_to_policy(
                iam.PolicyStatement(
                    actions=["kms:Decrypt"],
                    resources=list(vault.link_keys),
                    conditions={"StringEquals": only_for_links},
                )
            )
    # Their ARNs are not known at synth, so a config that lists one cannot be refused here.
    own = {name: deployed[name] for name in OWN_SECRETS if name in deployed}
    if own:
        denied = [secret.arn for secret in own.values()]
        function.role.add_to_policy(iam.PolicyStatement(effect=iam.Effect.DENY, actions=_READ, resources=denied))
    for name, secret in own.items():
        function.tell(name, secret.value)
