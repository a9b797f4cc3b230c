"""The alarms, the topic that they notify, and the dashboard."""

from collections.abc import Mapping

from aws_cdk import Aws, Duration, RemovalPolicy
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk.aws_cloudwatch_actions import SnsAction
from aws_cdk.aws_sns_subscriptions import EmailSubscription
from constructs import Construct

from wicketgate.config import Config
from wicketgate.door import FRONT
from wicketgate.telemetry import DIMENSION, NAMESPACE, Metric
from wicketgate_infra.api import Api
from wicketgate_infra.functions import GatewayFunction
from wicketgate_infra.metadata import logical_name


class Monitoring(Construct):
    def __init__(
        self, scope: Construct, name: str, *, config: Config, api: Api, functions: Mapping[str, GatewayFunction]
    ) -> None:
        super().__init__(scope, name)
        self._config = config
        self._declared = [alarm for family in config.families_on for alarm in family.alarms(config)]
        self._deployment = api.mcp_url
        self._functions = {key: each.function for key, each in functions.items()}
        self._http = api.http
        self._gateway_throttles = self._count_throttles(api.access_log)
        self.topic = self._topic()
        self.alarms: list[cloudwatch.Alarm] = []
        self._add_alarms()
        self._add_dashboard()

    def _topic(self) -> sns.Topic:
        alarms = iam.ServicePrincipal("cloudwatch.amazonaws.com")
        # CloudWatch cannot use the key that AWS manages for SNS. This one guards only messages on their way.
        key = kms.Key(
            self,
            "TopicKey",
            description="Encrypts Wicketgate's alarm notifications",
            enable_key_rotation=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        key.add_to_resource_policy(
            iam.PolicyStatement(principals=[alarms], actions=["kms:Decrypt", "kms:GenerateDataKey*"], resources=["*"])
        )
        topic = sns.Topic(self, "Topic", master_key=key, enforce_ssl=True)
        # Demanding TLS replaces the default policy, which is what would have let alarms publish.
        own_alarms = f"arn:{Aws.PARTITION}:cloudwatch:{Aws.REGION}:{Aws.ACCOUNT_ID}:alarm:*"
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[alarms],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"ArnLike": {"aws:SourceArn": own_alarms}},
            )
        )
        for address in dict.fromkeys(self._config.monitoring.emails):
            topic.add_subscription(EmailSubscription(address))
        return topic

    def _count_throttles(self, access_log: logs.LogGroup) -> cloudwatch.Metric:
        """An HTTP API has no metric of its own for these. A filter takes no fixed dimension, hence the name."""
        counted = logs.MetricFilter(
            self,
            "Throttled",
            log_group=access_log,
            filter_pattern=logs.FilterPattern.string_value("$.status", "=", "429"),
            metric_namespace=NAMESPACE,
            metric_name=f"GatewayThrottles-{self._http.api_id}",
        )
        return counted.metric(statistic="Sum")

    def _own(self, metric: str, statistic: str = "Sum") -> cloudwatch.Metric:
        return cloudwatch.Metric(
            namespace=NAMESPACE,
            metric_name=str(metric),
            dimensions_map={DIMENSION: self._deployment},
            statistic=statistic,
        )

    def _add_alarms(self) -> None:
        self._alarm_on(
            "Refusals",
            self._own(Metric.REFUSALS),
            "Many calls or tokens were refused.",
            self._config.monitoring.refusals_per_five_minutes,
        )
        self._alarm_on("Faults", self._own(Metric.FAULTS), "A call failed inside Wicketgate, or went unrecorded.")
        self._alarm_on("Gateway5xx", self._http.metric_server_error(), "The API answered with a 5xx status.")
        self._alarm_on("GatewayThrottles", self._gateway_throttles, "The API turned requests away at its rate limit.")
        for name, function in self._functions.items():
            prefix = logical_name(name)
            self._alarm_on(f"{prefix}Errors", function.metric_errors(), f"The {name} function raised or timed out.")
            self._alarm_on(f"{prefix}Throttles", function.metric_throttles(), f"Lambda throttled the {name} function.")
        self._alarm_without("MissedSeal", self._own(Metric.SEALS), 3, "The audit log has had no seal for 15 minutes.")
        for alarm in self._declared:
            if alarm.silent_hours:
                hourly = self._own(alarm.metric).with_(period=Duration.hours(1))
                self._alarm_without(alarm.name, hourly, alarm.silent_hours, alarm.meaning)
            else:
                self._alarm_on(alarm.name, self._own(alarm.metric), alarm.meaning)

    def _alarm_on(self, name: str, metric: cloudwatch.Metric, meaning: str, threshold: int = 1) -> None:
        alarm = metric.create_alarm(
            self,
            name,
            alarm_description=meaning,
            threshold=threshold,
            evaluation_periods=1,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )
        self._notify(alarm)

    def _alarm_without(self, name: str, heartbeat: cloudwatch.Metric, periods: int, meaning: str) -> None:
        """Silence breaches, since a job that never starts reports nothing."""
        alarm = heartbeat.create_alarm(
            self,
            name,
            alarm_description=meaning,
            threshold=1,
            comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
            evaluation_periods=periods,
            treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
        )
        self._notify(alarm)

    def _notify(self, alarm: cloudwatch.Alarm) -> None:
        alarm.add_alarm_action(SnsAction(self.topic))
        self.alarms.append(alarm)

    def _add_dashboard(self) -> None:
        def graph(title: str, metrics: Mapping[str, cloudwatch.Metric]) -> cloudwatch.GraphWidget:
            lines = [metric.with_(label=label) for label, metric in metrics.items()]
            return cloudwatch.GraphWidget(title=title, left=lines, width=8)

        def table(title: str, *query: str) -> cloudwatch.LogQueryWidget:
            front_log = self._functions[FRONT.name].log_group.log_group_name
            return cloudwatch.LogQueryWidget(title=title, log_group_names=[front_log], query_lines=[*query], width=12)

        own, functions = self._own, self._functions.items()
        calls = {"Tool calls": own(Metric.TOOL_DURATION, "SampleCount"), "Refusals": own(Metric.REFUSALS)}
        gateway = {"Requests": self._http.metric_count(), "5xx": self._http.metric_server_error()}
        events = {str(metric): own(metric) for metric in (Metric.SEALS, *(alarm.metric for alarm in self._declared))}
        dashboard = cloudwatch.Dashboard(self, "Dashboard")
        dashboard.add_widgets(cloudwatch.AlarmStatusWidget(title="Alarms", alarms=self.alarms, width=24, height=5))
        dashboard.add_widgets(
            graph("Calls", calls | {"Faults": own(Metric.FAULTS)}),
            graph("Duration of a call", {rank: own(Metric.TOOL_DURATION, rank) for rank in ("p50", "p99")}),
            graph("Gateway", gateway | {"Throttled": self._gateway_throttles}),
            graph("Function errors", {name: each.metric_errors() for name, each in functions}),
            graph("Function throttles", {name: each.metric_throttles() for name, each in functions}),
            graph("Jobs and events", events),
            table(
                "Calls by tool",
                "filter ispresent(tool)",
                "stats count(*) as calls, pct(duration_ms, 99) as p99_ms by tool",
                "sort calls desc",
            ),
            table(
                "Calls that did not succeed",
                'filter ispresent(outcome) and outcome != "ok"',
                "stats count(*) as calls by caller, tool, outcome",
                "sort calls desc",
            ),
        )
