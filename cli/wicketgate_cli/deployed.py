"""Finds a deployment in AWS from its CloudFormation stack."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import botocore.session
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError
from pydantic import ValidationError

from wicketgate.clients import BULK, Clients
from wicketgate.config.loading import project_families
from wicketgate.errors import OperatorError, aws_error_code
from wicketgate.manifest import Manifest
from wicketgate.settings import Settings
from wicketgate_infra.metadata import METADATA_KEY, VERSION, read_metadata


@contextmanager
def aws_failures(purpose: str) -> Iterator[None]:
    """Words a failed AWS call for the operator. `purpose` follows "Cannot"."""
    try:
        yield
    except NoCredentialsError:
        raise OperatorError(
            f"Cannot {purpose}: there are no AWS credentials. Sign in, give --profile, or give --dir for a local stack."
        ) from None
    except NoRegionError:
        raise OperatorError(f"Cannot {purpose}: no AWS region is set. Give --region.") from None
    except (BotoCoreError, ClientError) as error:
        raise OperatorError(f"Cannot {purpose}: {error}") from None


def read_deployment(stack: str, profile: str | None, region: str | None) -> tuple[Settings, Clients]:
    """The config is the one that was deployed, whatever the local wicketgate.toml says by now."""
    with aws_failures(f"read the stack {stack}"):
        session = botocore.session.Session(profile=profile)
        clients = Clients(aws_session=session, aws_options={"region_name": region} if region else {})
        cloudformation = clients.aws("cloudformation", BULK)
        description = _describe(cloudformation, stack)
        template = cloudformation.get_template(StackName=stack)["TemplateBody"]

    # botocore hands over a YAML template as text, and CDK writes only JSON.
    metadata = template.get("Metadata", {}).get(METADATA_KEY) if isinstance(template, dict) else None
    if metadata is None:
        raise OperatorError(f"The stack {stack} is not a Wicketgate deployment. Name the right one with --stack.")
    other_version = OperatorError(
        f"The stack {stack} was deployed by another version of Wicketgate. Use that version, or deploy this one."
    )
    if metadata.get("version") != VERSION:
        raise other_version
    outputs = {output["OutputKey"]: output["OutputValue"] for output in description.get("Outputs", ())}
    try:
        return Settings(*read_metadata(metadata, outputs, _also_in_this_project)), clients
    except ValidationError:
        raise other_version from None
    except KeyError:
        status = description["StackStatus"]
        raise OperatorError(f"The stack {stack} is {status} and lacks outputs. Let `cdk deploy` finish.") from None


def _also_in_this_project(packages: Sequence[str]) -> list[Manifest]:
    try:
        return project_families(among=packages)
    except OperatorError as error:
        # Half-written code must not keep an operator from suspending a caller.
        print(f"{error}\nGoing on without the added families.", file=sys.stderr)
        return []


def _describe(cloudformation: Any, stack: str) -> Any:
    try:
        return cloudformation.describe_stacks(StackName=stack)["Stacks"][0]
    except ClientError as error:
        if aws_error_code(error) != "ValidationError":
            raise
        raise OperatorError(
            f"There is no stack {stack} in {cloudformation.meta.region_name}. "
            "Run `cdk deploy`, or check --stack, --profile and --region."
        ) from None
