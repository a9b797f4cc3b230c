"""The manifests' resources, and the IAM statements that give access to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from aws_cdk import Aws, Duration, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secretsmanager
from aws_cdk import aws_sns as sns
from aws_cdk.aws_sns_subscriptions import EmailSubscription
from constructs import Construct

from wicketgate.config import Config
from wicketgate.manifest import Access, Bucket, Key, Resource, Secret, Table, Topic
from wicketgate_infra.conventions import KEEP, waive
from wicketgate_infra.metadata import logical_name

_PARTITION_KEYS = "dynamodb:LeadingKeys"


@dataclass(frozen=True)
class Reachable:
    """Something that an `Access` can name."""

    value: str
    """What `Settings.resources` holds for it."""
    arn: str

    def statements(self, access: Access, holder: Construct) -> list[iam.PolicyStatement]:
        """`holder` is the role or policy that will get them."""
        return [iam.PolicyStatement(actions=list(access.actions), resources=[self.arn])]


@dataclass(frozen=True)
class _ReachableBucket(Reachable):
    arn_in_findings: str
    """As cdk-nag spells it."""
    put_conditions: dict[str, Any] | None = None

    def statements(self, access: Access, holder: Construct) -> list[iam.PolicyStatement]:
        objects = f"/{access.prefix}*"
        waive(holder, f"IAM5[Resource::{self.arn_in_findings}{objects}]", "Object keys are made at run time.")
        return [
            iam.PolicyStatement(
                actions=[action],
                resources=[self.arn + objects if "Object" in action else self.arn],
                conditions=self.put_conditions if action == "s3:PutObject" else None,
            )
            for action in access.actions
        ]


@dataclass(frozen=True)
class DividedTable(Reachable):
    def statements(self, access: Access, holder: Construct) -> list[iam.PolicyStatement]:
        """IAM holds the `pk` of every item in a request against these, in a transaction or a batch too."""
        if access.every_key:
            return super().statements(access, holder)
        if access.unprefixed_keys:
            keys = {"ForAllValues:StringNotLike": {_PARTITION_KEYS: ["*#*"]}}
        else:
            keys = {"ForAllValues:StringLike": {_PARTITION_KEYS: [f"{access.prefix}*"]}}
        # ForAllValues passes a request that names no key, such as a scan.
        names_a_key = {"Null": {_PARTITION_KEYS: "false"}}
        return [iam.PolicyStatement(actions=list(access.actions), resources=[self.arn], conditions=keys | names_a_key)]


def create_resource(scope: Construct, resource: Resource, config: Config) -> Reachable:
    """Nothing gets a fixed name, since a retained or deleted resource keeps its name from the next deploy."""
    if existing := config.deployment.adopt.get(resource.name):
        return _adopted(scope, resource, existing)
    match resource:
        case Bucket():
            return _bucket(
                scope, resource, config.setting(resource.lock_days_from) if resource.lock_days_from else None
            )
        case Table():
            return _table(scope, resource)
        case Key():
            return _key(scope, resource)
        case Secret():
            return _secret(scope, resource)
        case Topic():
            return _topic(scope, resource, config.setting(resource.emails_from) if resource.emails_from else ())
    raise TypeError(f"The stack cannot make a {type(resource).__name__}")


def _adopted(scope: Construct, resource: Resource, value: str) -> Reachable:
    """Only referred to, so no deploy or rollback can change or delete it."""
    match resource:
        case Bucket():
            # Its own policy is not ours, and a restored bucket has none.
            only_new = {"Null": {"s3:if-none-match": "false"}} if resource.write_once else None
            arn = f"arn:{Aws.PARTITION}:s3:::{value}"
            return _ReachableBucket(value, arn, f"arn:<AWS::Partition>:s3:::{value}", only_new)
        case Table():
            arn = Stack.of(scope).format_arn(service="dynamodb", resource="table", resource_name=value)
            return DividedTable(value, arn) if resource.divided else Reachable(value, arn)
    return Reachable(value, value)


def _bucket(scope: Construct, resource: Bucket, lock_days: int | None) -> Reachable:
    retention = s3.ObjectLockRetention.compliance(Duration.days(lock_days)) if lock_days else None
    bucket = s3.Bucket(
        scope,
        logical_name(resource.name),
        block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
        encryption=s3.BucketEncryption.S3_MANAGED,
        enforce_ssl=True,
        versioned=resource.write_once or None,
        object_lock_default_retention=retention,
        removal_policy=KEEP,
    )
    if resource.write_once:
        _refuse_overwrites(bucket)
    # The bucket outlives the stack, and should not lose its guards then.
    if bucket.policy:
        bucket.policy.apply_removal_policy(KEEP)
    waive(bucket, "S1", "Only the stack's functions use it. CloudTrail data events can record anyone else who does.")
    logical_id = Stack.of(bucket).resolve(bucket.bucket_arn)["Fn::GetAtt"][0]
    return _ReachableBucket(bucket.bucket_name, bucket.bucket_arn, f"<{logical_id}.Arn>")


def _refuse_overwrites(bucket: s3.Bucket) -> None:
    """This also refuses copies and multipart uploads, which cannot send the header at every step."""
    bucket.add_to_resource_policy(
        iam.PolicyStatement(
            sid="WriteOnce",
            effect=iam.Effect.DENY,
            principals=[iam.AnyPrincipal()],
            actions=["s3:PutObject"],
            resources=[bucket.arn_for_objects("*")],
            conditions={"Null": {"s3:if-none-match": "true"}},
        )
    )


def _table(scope: Construct, resource: Table) -> Reachable:
    table = dynamodb.Table(
        scope,
        logical_name(resource.name),
        partition_key=dynamodb.Attribute(name="pk", type=dynamodb.AttributeType.STRING),
        sort_key=dynamodb.Attribute(name="sk", type=dynamodb.AttributeType.STRING),
        billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
        point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
            point_in_time_recovery_enabled=True
        ),
        time_to_live_attribute=resource.expiry_attribute,
        removal_policy=KEEP,
    )
    kind = DividedTable if resource.divided else Reachable
    return kind(table.table_name, table.table_arn)


def _key(scope: Construct, resource: Key) -> Reachable:
    key = kms.Key(
        scope,
        logical_name(resource.name),
        description=resource.purpose,
        key_spec=kms.KeySpec[resource.spec],
        key_usage=kms.KeyUsage[resource.usage],
        # KMS rotates no other kind.
        enable_key_rotation=resource.spec == "SYMMETRIC_DEFAULT" or None,
        removal_policy=KEEP,
    )
    return Reachable(key.key_arn, key.key_arn)


def _secret(scope: Construct, resource: Secret) -> Reachable:
    # The higher-level construct would fill it with a random password, which a function would take for a credential.
    secret = secretsmanager.CfnSecret(scope, logical_name(resource.name), description=resource.purpose)
    waive(secret, "SMG4", "Another party issues this credential, so the operator rotates it by storing a new one.")
    return Reachable(secret.ref, secret.ref)


def _topic(scope: Construct, resource: Topic, emails: Iterable[str]) -> Reachable:
    name = logical_name(resource.name)
    # The policy of the key that AWS manages lets whoever may publish use it, through SNS alone.
    key = kms.Alias.from_alias_name(scope, f"{name}Key", "alias/aws/sns")
    topic = sns.Topic(scope, name, display_name="Wicketgate", master_key=key, enforce_ssl=True)
    for address in dict.fromkeys(emails):
        topic.add_subscription(EmailSubscription(address))
    return Reachable(topic.topic_arn, topic.topic_arn)
