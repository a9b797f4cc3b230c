"""The CDK app that cdk.json runs. `cdk -c NAME=VALUE` sets `config` and `stack`."""

import os
import sys
from pathlib import Path

from aws_cdk import App, Environment, Validations
from cdk_nag import AwsSolutionsChecks

from wicketgate.config.loading import load_config
from wicketgate.errors import OperatorError
from wicketgate_infra.stack import WicketgateStack


def add_stack(app: App, account: str | None = None, region: str | None = None) -> WicketgateStack:
    """Adds the stack that the app's context describes. Any finding of cdk-nag then fails the synth."""
    context = app.node.try_get_context
    config = load_config(Path(context("config") or "wicketgate.toml"))
    stage = config.deployment.stage
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    return WicketgateStack(
        app,
        context("stack") or (f"Wicketgate-{stage}" if stage else "Wicketgate"),
        env=Environment(account=account, region=region),
        config=config,
    )


def main() -> None:
    app = App()
    try:
        # The CDK command line sets these from the credentials that it will deploy with.
        add_stack(app, os.environ.get("CDK_DEFAULT_ACCOUNT"), os.environ.get("CDK_DEFAULT_REGION"))
    except OperatorError as error:
        sys.exit(str(error))
    app.synth()


if __name__ == "__main__":
    main()
