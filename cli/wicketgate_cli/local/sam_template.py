"""The real stack's template for the local stack's config, fitted to SAM. No AWS account can deploy it."""

import json
import platform
import shutil
from pathlib import Path
from typing import Any

from aws_cdk import App, Environment

from wicketgate.config import Config
from wicketgate.manifest import Function
from wicketgate_cli.local import relay
from wicketgate_cli.local.aws_clients import REGION
from wicketgate_cli.local.sam import NO_REAL_ACCOUNT
from wicketgate_infra.stack import EMULATOR_ACCOUNT, WicketgateStack

TEMPLATE_FILE = "template.json"
_RELAY_MODULE = "local_relay"


def write_template(folder: Path, config: Config) -> None:
    app = App(outdir=str(folder.absolute()), context={"aws:cdk:enable-asset-metadata": True})
    # On this machine's own processor, a container needs no emulation.
    architecture = "arm64" if platform.machine() in ("aarch64", "arm64") else "x86_64"
    deployment = config.deployment.model_copy(update={"architecture": architecture})
    config = config.model_copy(update={"deployment": deployment})
    stack = WicketgateStack(app, "Wicketgate", env=Environment(account=EMULATOR_ACCOUNT, region=REGION), config=config)
    app.synth()
    template = json.loads((folder / stack.template_file).read_bytes())
    by_handler = {function.handler: function for function in config.functions}
    for resource in template["Resources"].values():
        if function := by_handler.get(resource.get("Properties", {}).get("Handler")):
            _fit(resource, function, folder)
    (folder / TEMPLATE_FILE).write_text(json.dumps(template, indent=1), "utf-8")


def _fit(resource: dict[str, Any], function: Function, folder: Path) -> None:
    properties, metadata = resource["Properties"], resource["Metadata"]
    metadata["SamResourceId"] = function.name
    # SAM overrides only the variables that a template declares.
    variables = properties.setdefault("Environment", {}).setdefault("Variables", {})
    variables |= NO_REAL_ACCOUNT
    if function.sandbox:
        return
    variables |= dict.fromkeys(("AWS_ENDPOINT_URL", relay.PORTS_VARIABLE, relay.HOST_VARIABLE), "")
    variables[relay.HANDLER_VARIABLE] = function.handler
    properties["Handler"] = f"{_RELAY_MODULE}.handler"
    # CDK's copy of the bundle. The bundler's own, from which deployments are made, stays as it is.
    code = folder / metadata["aws:asset:path"]
    shutil.copyfile(relay.__file__, code / f"{_RELAY_MODULE}.py")
    (code / relay.SOCKETS).unlink(missing_ok=True)
    (code / relay.SOCKETS).symlink_to(folder.absolute() / relay.SOCKETS)
