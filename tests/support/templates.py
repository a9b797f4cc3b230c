"""Synthesized templates, and above all the one that has every family and option on."""

import hashlib
import importlib.metadata
import json
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from functools import cache, reduce
from pathlib import Path

from tests.support.everything import FUNCTIONS, RESOURCES, complete_document
from tests.support.programs import require_node
from wicketgate.config import Config
from wicketgate_infra.metadata import logical_name

ROOT = Path(__file__).parents[2]
LOCK_DAYS = 400
_CACHE = ROOT / ".wicketgate" / "templates"
_INPUTS = (
    "cdk.json",
    "infra/wicketgate_infra/**/*.py",
    "layers/wicketgate/config/**/*.py",
    "layers/wicketgate/door.py",
    "layers/wicketgate/manifest.py",
    "functions/*/manifest.py",
    "functions/*/config.py",
    "layers/wicketgate/settings.py",
    "tests/support/everything.py",
    "tests/support/templates.py",
    "tests/support/wicketgate.lock.json",
    "functions/*/operator/dev.toml",
)


class Synthesized:
    def __init__(self, path):
        self.path = path
        self.template = json.loads(path.read_bytes())
        self._allowed = cache(self._read_role)

    def all(self, kind, prefix=""):
        """Logical ID to properties."""
        return {
            name: resource.get("Properties", {})
            for name, resource in self.template["Resources"].items()
            if resource["Type"] == f"AWS::{kind}" and name.startswith(prefix)
        }

    def one(self, kind, prefix=""):
        (properties,) = self.all(kind, prefix).values()
        return properties

    def name(self, kind, prefix=""):
        (name,) = self.all(kind, prefix)
        return name

    def output(self, entry):
        return text(self.template["Outputs"][logical_name(entry)]["Value"])

    def resource(self, entry):
        """What was made for the manifest's entry of this name."""
        return self.template["Resources"][logical_id(self.output(entry))]

    def arn(self, entry):
        is_its_own_arn = self.resource(entry)["Type"] in ("AWS::SecretsManager::Secret", "AWS::SNS::Topic")
        return self.output(entry) if is_its_own_arn else f"<{logical_id(self.output(entry))}.Arn>"

    def role(self, function):
        return text(self.resource(function)["Properties"]["Role"])

    def permissions(self, function):
        """Each action that the function's role allows, and what it is allowed on, whatever the conditions."""
        return {(action, on) for action, on, _ in self._allowed(function)}

    def allows(self, function, action, arn, keys=()):
        """`keys` are the partition keys that a request to a table names."""
        return any(
            fnmatchcase(action, allowed) and fnmatchcase(arn, on) and _keys_meet(conditions, keys)
            for allowed, on, conditions in self._allowed(function)
        )

    def _read_role(self, function):
        role = logical_id(self.role(function))
        assert set(self.all("IAM::Role")[role]) == {"AssumeRolePolicyDocument"}, "Only attached policies are read"
        policies = (policy for policy in self.all("IAM::Policy").values() if {"Ref": role} in policy["Roles"])
        allowed = []
        for statement in (each for policy in policies for each in policy["PolicyDocument"]["Statement"]):
            plain = (
                set(statement) - {"Condition"} == {"Effect", "Action", "Resource"} and statement["Effect"] == "Allow"
            )
            assert plain, f"Only plain allows are understood: {statement}"
            allowed += [
                (action, text(on), statement.get("Condition", {}))
                for action in _listed(statement["Action"])
                for on in _listed(statement["Resource"])
            ]
        return allowed


def _keys_meet(conditions, keys):
    return all(_holds(operator, tested, keys) for operator, tested in conditions.items())


def _holds(operator, tested, keys):
    assert set(tested) == {"dynamodb:LeadingKeys"}, f"Only conditions on keys are understood: {tested}"
    values = _listed(tested["dynamodb:LeadingKeys"])
    matches = [any(fnmatchcase(key, pattern) for pattern in values) for key in keys]
    return {
        "ForAllValues:StringLike": all(matches),
        "ForAllValues:StringNotLike": not any(matches),
        "Null": values == ["false" if keys else "true"],
    }[operator]


def text(value):
    """A template's value, with references written as <Name> or <Name.Attribute>."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return separator.join(map(text, parts))
        case {"Fn::GetAtt": [name, attribute]}:
            return f"<{name}.{attribute}>"
        case {"Ref": name}:
            return f"<{name}>"
    return value


def logical_id(reference):
    return reference.strip("<>").partition(".")[0]


def _listed(value):
    return value if isinstance(value, list) else [value]


def new_app(folder, **context):
    require_node()
    from aws_cdk import App

    flags = json.loads((ROOT / "cdk.json").read_bytes())["context"]
    return App(outdir=str(folder), context=flags | {"aws:cdk:disable-asset-staging": True} | context)


def complete_config(settings=None):
    """Every family, with Object Lock, every switch that a manifest names, and `settings` by path."""
    document = complete_document()
    default = Config.parse(document)
    switches = {entry.enabled_by: True for entry in (*FUNCTIONS, *RESOURCES) if not default.enables(entry)}
    for path, value in (switches | {"audit.object_lock_days": LOCK_DAYS} | (settings or {})).items():
        assert value is not True or default.setting(path) is False, f"Give {path} a value in its family's dev.toml"
        *sections, setting = path.split(".")
        reduce(lambda table, section: table.setdefault(section, {}), sections, document)[setting] = value
    return Config.parse(document)


@cache
def complete_template():
    """Kept under a hash of its inputs. Skips the test if it has to be synthesized and there is no Node."""
    import fcntl

    sources = [path.read_bytes() for pattern in _INPUTS for path in sorted(ROOT.glob(pattern))]
    versions = [importlib.metadata.version(package).encode() for package in ("aws-cdk-lib", "cdk-nag")]
    path = _CACHE / f"{hashlib.sha256(b'|'.join([*sources, *versions])).hexdigest()[:32]}.json"
    if not path.exists():
        require_node()
        _CACHE.mkdir(parents=True, exist_ok=True)
        with (_CACHE / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                # In a process of its own, out of reach of whatever the running test has patched.
                command = [sys.executable, "-m", "tests.support.templates", path]
                done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
                assert done.returncode == 0, f"The stack does not synthesize:\n{done.stdout}{done.stderr}"
    return Synthesized(path)


def _synthesize_complete(path):
    from aws_cdk import Environment, Validations
    from cdk_nag import AwsSolutionsChecks

    from wicketgate_infra.stack import EMULATOR_ACCOUNT, WicketgateStack

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        app = new_app(folder)
        Validations.of(app).add_plugins(AwsSolutionsChecks(app))
        WicketgateStack(app, "Wicketgate", env=Environment(account=EMULATOR_ACCOUNT), config=complete_config())
        app.synth()
        Path(folder, "Wicketgate.template.json").rename(path)


if __name__ == "__main__":
    _synthesize_complete(Path(sys.argv[1]))
