"""A function's scheduled jobs."""

import json

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from aws_cdk import aws_scheduler as scheduler
from constructs import Construct

from wicketgate.config import Config
from wicketgate_infra.functions import GatewayFunction
from wicketgate_infra.metadata import logical_name

_LONGEST_EVENT_AGE_SECONDS = 86_400


class Schedules(Construct):
    def __init__(self, owner: GatewayFunction, *, config: Config) -> None:
        super().__init__(owner, "Schedules")
        function_arn = owner.target.function_arn
        # A schedule can send any event, so only schedules in this group may use the role.
        group = scheduler.CfnScheduleGroup(self, "Group")
        from_group = {"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID, "aws:SourceArn": group.attr_arn}}
        self.role = iam.Role(
            self, "Role", assumed_by=iam.ServicePrincipal("scheduler.amazonaws.com", conditions=from_group)
        )
        self.role.add_to_policy(iam.PolicyStatement(actions=["lambda:InvokeFunction"], resources=[function_arn]))

        for entry in owner.entry.schedules:
            minutes = config.setting(entry.minutes) if isinstance(entry.minutes, str) else entry.minutes
            schedule = scheduler.CfnSchedule(
                self,
                logical_name(entry.job),
                description=f"Runs the {entry.job} job of {owner.entry.name}",
                group_name=group.ref,
                schedule_expression=f"rate({minutes} minutes)",
                flexible_time_window=scheduler.CfnSchedule.FlexibleTimeWindowProperty(mode="OFF"),
                target=scheduler.CfnSchedule.TargetProperty(
                    arn=function_arn,
                    role_arn=self.role.role_arn,
                    input=json.dumps({"job": entry.job}),
                    # Once the next run is due, an undelivered one is of no use.
                    retry_policy=scheduler.CfnSchedule.RetryPolicyProperty(
                        maximum_event_age_in_seconds=min(minutes * 60, _LONGEST_EVENT_AGE_SECONDS),
                        maximum_retry_attempts=3,
                    ),
                ),
            )
            # A new schedule fires at once, and so must wait for the role's policy.
            schedule.node.add_dependency(self.role)
