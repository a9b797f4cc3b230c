"""The public HTTP API."""

import json

from aws_cdk import Stack
from aws_cdk import aws_apigatewayv2 as http
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from wicketgate.config.deployment import Domain
from wicketgate.config.network import Server
from wicketgate_infra.conventions import log_group, waive
from wicketgate_infra.domain import CustomDomain

_CHECKED_BY_THE_FRONT = "The front verifies each token. The gateway's authorizer cannot send the challenge MCP needs."
# Each path, and why it has no authorizer at the gateway.
_FRONT_ROUTES = {
    "/mcp": _CHECKED_BY_THE_FRONT,
    "/.well-known/{proxy+}": "Clients read this metadata to learn how to sign in.",
    "/healthz": "It tells only that the front has started.",
}

# No header and no query string, since either may hold a token.
_ACCESS_LOG = {
    "time": "$context.requestTime",
    "requestId": "$context.requestId",
    "sourceIp": "$context.identity.sourceIp",
    "method": "$context.httpMethod",
    "route": "$context.routeKey",
    "status": "$context.status",
    "bytes": "$context.responseLength",
    "milliseconds": "$context.responseLatency",
    "integrationError": "$context.integrationErrorMessage",
}


class Api(Construct):
    """Made before the functions and given its routes after them, since they need its URL."""

    def __init__(self, scope: Construct, name: str, *, server: Server, domain: Domain | None = None) -> None:
        super().__init__(scope, name)
        self.access_log = log_group(self, "AccessLogs")
        self.http = http.HttpApi(
            self,
            "Http",
            api_name=Stack.of(self).stack_name,
            create_default_stage=False,
            disable_execute_api_endpoint=True if domain else None,
        )
        # Only the default stage puts /.well-known at the root of the host.
        stage = http.CfnStage(
            self,
            "Stage",
            api_id=self.http.api_id,
            stage_name="$default",
            auto_deploy=True,
            default_route_settings=http.CfnStage.RouteSettingsProperty(
                throttling_rate_limit=server.requests_per_second, throttling_burst_limit=server.burst
            ),
            access_log_settings=http.CfnStage.AccessLogSettingsProperty(
                destination_arn=self.access_log.log_group_arn, format=json.dumps(_ACCESS_LOG)
            ),
        )
        self.domain = CustomDomain(self, "Domain", domain=domain, stage=stage) if domain else None
        self.origin = f"https://{domain.name}" if domain else self.http.api_endpoint
        self.mcp_url = f"{self.origin}/mcp"

    def route_to_site(self, name: str, site: lambda_.IFunction) -> None:
        integration = HttpLambdaIntegration(name, site, payload_format_version=http.PayloadFormatVersion.VERSION_2_0)
        for path in (f"/{name}/{{proxy+}}", f"/{name}"):
            for route in self.http.add_routes(path=path, methods=[http.HttpMethod.ANY], integration=integration):
                waive(route, "APIG4", "The site sends a browser to sign in, and verifies the ID token itself.")

    def route_to_front(self, front: lambda_.IFunction) -> None:
        integration = HttpLambdaIntegration(
            "Front", front, payload_format_version=http.PayloadFormatVersion.VERSION_2_0
        )
        for path, reason in _FRONT_ROUTES.items():
            for route in self.http.add_routes(path=path, methods=[http.HttpMethod.ANY], integration=integration):
                waive(route, "APIG4", reason)
        # A route cannot end in a slash, so only the default route is sure to bring `/mcp/` to the front.
        rest = http.HttpRoute(
            self, "OtherPaths", http_api=self.http, route_key=http.HttpRouteKey.DEFAULT, integration=integration
        )
        waive(rest, "APIG4", _CHECKED_BY_THE_FRONT)
