"""The Cognito user pool that signs people in unless the operator turns it off."""

from aws_cdk import Aws, Duration, Fn
from aws_cdk import aws_cognito as cognito
from aws_cdk import aws_iam as iam
from constructs import Construct

from wicketgate.approvals.requests import ENTRY_SECONDS
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.oidc.redirects import pool_redirects
from wicketgate.settings import AGENT_CLIENTS, AGENT_POOL, AGENT_TOKEN_URL, join_agent_clients
from wicketgate_infra.conventions import KEEP, waive
from wicketgate_infra.metadata import console_uses_pool, pool_groups

_GROUP_NAME_LIMIT = 128


class Pool(Construct):
    def __init__(self, scope: Construct, name: str, *, config: Config, mcp_url: str, console_callback: str) -> None:
        super().__init__(scope, name)
        self._pool = self._user_pool()
        for group in pool_groups(config):
            if len(group) > _GROUP_NAME_LIMIT or any(character.isspace() for character in group):
                raise OperatorError(
                    f"The config names the group {group!r}, but the name of a Cognito group has no spaces "
                    f"and at most {_GROUP_NAME_LIMIT} characters."
                )
            self._pool.add_group(f"Group-{group}", group_name=group)
        scopes = self._scopes(config, mcp_url)
        client = self._client(list(scopes.values()), config.cognito.callback_urls)
        domain = self._managed_login()
        self._style("LoginStyle", client)
        self.console_client_id: str | None = None
        if console_uses_pool(config):
            console = self._console_client(console_callback)
            self._style("ConsoleLoginStyle", console)
            self.console_client_id = console.user_pool_client_id

        self.pool_id = self._pool.user_pool_id
        self.issuer = self._pool.user_pool_provider_url
        self.client_id = client.user_pool_client_id
        agents = {
            name: self._agent_client(name, agent.generation, [scopes[each] for each in config.agent_scopes(name)])
            for name, agent in config.agents.items()
        }
        self.agent_resources: dict[str, str] = {}
        if agents:
            self.agent_resources = {
                AGENT_CLIENTS: join_agent_clients(agents),
                AGENT_POOL: self.pool_id,
                AGENT_TOKEN_URL: f"{domain.base_url()}/oauth2/token",
            }

    def let_look_up_users(self, role: iam.IRole) -> None:
        """One at a time and by name. It cannot list them."""
        self._pool.grant(role, "cognito-idp:AdminGetUser")

    def _user_pool(self) -> cognito.UserPool:
        pool = cognito.UserPool(
            self,
            "Users",
            self_sign_up_enabled=False,
            sign_in_aliases=cognito.SignInAliases(email=True),
            sign_in_case_sensitive=False,
            keep_original=cognito.KeepOriginalAttrs(email=True),
            account_recovery=cognito.AccountRecovery.EMAIL_ONLY,
            user_invitation=cognito.UserInvitationConfig(
                email_subject="Your Wicketgate sign-in",
                email_body="When your MCP client opens the sign-in page, enter {username} and this temporary "
                "password: {####}",
            ),
            password_policy=cognito.PasswordPolicy(
                min_length=12, require_lowercase=True, require_uppercase=True, require_digits=True, require_symbols=True
            ),
            # Managed login offers to enrol an authenticator only when one is required.
            mfa=cognito.Mfa.REQUIRED,
            mfa_second_factor=cognito.MfaSecondFactor(otp=True, sms=False),
            # The lowest plan that binds a token to the `resource` that the client asked for.
            feature_plan=cognito.FeaturePlan.ESSENTIALS,
            removal_policy=KEEP,
        )
        waive(pool, "COG8", "The Plus plan has no free tier. Only an operator adds users, and each must use TOTP.")
        return pool

    def _scopes(self, config: Config, mcp_url: str) -> dict[str, cognito.OAuthScope]:
        scopes = [
            cognito.ResourceServerScope(scope_name=scope, scope_description=f"Wicketgate {scope}")
            for scope in config.scopes
        ]
        server = self._pool.add_resource_server(
            "Mcp",
            # Cognito grants custom scopes beside `resource` only if this is that very URL.
            identifier=mcp_url,
            # CDK would repeat the URL here, where Cognito allows no colon or slash.
            user_pool_resource_server_name="Wicketgate",
            scopes=scopes,
        )
        return {scope.scope_name: cognito.OAuthScope.resource_server(server, scope) for scope in scopes}

    def _client(self, scopes: list[cognito.OAuthScope], callback_urls: tuple[str, ...]) -> cognito.UserPoolClient:
        return self._pool.add_client(
            "Agents",
            generate_secret=False,
            auth_flows=cognito.AuthFlow(user_srp=True),
            o_auth=cognito.OAuthSettings(
                flows=cognito.OAuthFlows(authorization_code_grant=True),
                # Some clients add `openid` unasked, and one scope that is not allowed fails the sign-in.
                scopes=[cognito.OAuthScope.OPENID, *scopes],
                callback_urls=pool_redirects(callback_urls),
            ),
            prevent_user_existence_errors=True,
            access_token_validity=Duration.hours(1),
            refresh_token_validity=Duration.days(30),
            # OAuth 2.1 asks for rotation where the client has no secret.
            refresh_token_rotation_grace_period=Duration.seconds(30),
        )

    def _agent_client(self, name: str, generation: int, scopes: list[cognito.OAuthScope]) -> str:
        """The secret stays in Cognito. Reading it here would put it into a custom resource's reply."""
        client = self._pool.add_client(
            f"Agent-{name}.{generation}",
            generate_secret=True,
            # Naming no flow at all would let people sign in through this client.
            auth_flows=cognito.AuthFlow(user_srp=False),
            o_auth=cognito.OAuthSettings(flows=cognito.OAuthFlows(client_credentials=True), scopes=scopes),
            access_token_validity=Duration.hours(1),
        )
        return client.user_pool_client_id

    def _console_client(self, callback_url: str) -> cognito.UserPoolClient:
        return self._pool.add_client(
            "Console",
            generate_secret=False,
            # Signing in through Cognito's API yields the scope with which users change their own password and MFA.
            # Naming no flow at all would turn the default ones on.
            auth_flows=cognito.AuthFlow(user_srp=False),
            o_auth=cognito.OAuthSettings(
                flows=cognito.OAuthFlows(authorization_code_grant=True),
                scopes=[cognito.OAuthScope.OPENID],
                callback_urls=[callback_url],
                logout_urls=[callback_url],
            ),
            prevent_user_existence_errors=True,
            id_token_validity=Duration.seconds(ENTRY_SECONDS),
            # The console drops these two, so they get the shortest lives that Cognito allows.
            access_token_validity=Duration.minutes(5),
            refresh_token_validity=Duration.hours(1),
        )

    def _managed_login(self) -> cognito.UserPoolDomain:
        # The stack's UUID is unique, never changes, and cannot spell a word that Cognito reserves.
        stack_uuid = Fn.select(2, Fn.split("/", Aws.STACK_ID))
        return self._pool.add_domain(
            "Login",
            cognito_domain=cognito.CognitoDomainOptions(domain_prefix=f"wicketgate-{stack_uuid}"),
            managed_login_version=cognito.ManagedLoginVersion.NEWER_MANAGED_LOGIN,
        )

    def _style(self, name: str, client: cognito.UserPoolClient) -> None:
        # A client without a style has no login page.
        cognito.CfnManagedLoginBranding(
            self,
            name,
            user_pool_id=self._pool.user_pool_id,
            client_id=client.user_pool_client_id,
            use_cognito_provided_values=True,
        )
