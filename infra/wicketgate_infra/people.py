"""Managed policies for the people who run `wicketgate` commands. The stack attaches them to nobody."""

from collections.abc import Mapping

from aws_cdk import Aws, Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from wicketgate.config import Config
from wicketgate.door import READ_AUDIT, WRITE_AUDIT
from wicketgate.manifest import Access
from wicketgate_infra.storage import Reachable

_OPERATOR = (
    *READ_AUDIT,
    WRITE_AUDIT,
    Access("suspensions", ("dynamodb:BatchGetItem", "dynamodb:Scan", "dynamodb:UpdateItem")),
    # To list and cancel. Only the console's signature approves.
    Access("approvals", ("dynamodb:GetItem", "dynamodb:Scan", "dynamodb:UpdateItem"), every_key=True),
)
_PRUNER = (Access("audit_log", ("dynamodb:BatchWriteItem",)), Access("sealer", ("lambda:InvokeFunction",)))
_ADD_USERS = ("cognito-idp:AdminCreateUser", "cognito-idp:AdminGetUser", "cognito-idp:AdminAddUserToGroup")


class People(Construct):
    def __init__(
        self, scope: Construct, name: str, *, config: Config, deployed: Mapping[str, Reachable], pool_id: str | None
    ) -> None:
        super().__init__(scope, name)
        self._deployed = deployed
        self.auditor = self._policy("Auditor", "List, verify and export Wicketgate's audit log", READ_AUDIT)
        for_families = (access for family in config.families_on for access in family.operator_access)
        self.operator = self._policy("Operator", "Run Wicketgate's operator commands", (*_OPERATOR, *for_families))
        for access in _PRUNER if config.audit.pruners else ():
            for statement in deployed[access.resource].statements(access, self.operator):
                statement.add_condition("ArnEquals", {"aws:PrincipalArn": list(config.audit.pruners)})
                self.operator.add_statements(statement)
        if pool_id:
            pool = Stack.of(self).format_arn(service="cognito-idp", resource="userpool", resource_name=pool_id)
            actions = [*_ADD_USERS, *(["cognito-idp:DescribeUserPoolClient"] if config.agents else [])]
            self.operator.add_statements(iam.PolicyStatement(actions=actions, resources=[pool]))

    def _policy(self, name: str, description: str, accesses: tuple[Access, ...]) -> iam.ManagedPolicy:
        find_the_stack = iam.PolicyStatement(
            actions=["cloudformation:DescribeStacks", "cloudformation:GetTemplate"], resources=[Aws.STACK_ID]
        )
        policy = iam.ManagedPolicy(self, name, description=description, statements=[find_the_stack])
        for access in accesses:
            if target := self._deployed.get(access.resource):
                policy.add_statements(*target.statements(access, policy))
        return policy
