"""How a family that a config lists is found, confined and bundled."""

import json
import sys

import pytest
import typer.main

from wicketgate.config.confining import check_name
from wicketgate.config.loading import load_config, project_families
from wicketgate.errors import OperatorError
from wicketgate.families import own_manifests
from wicketgate_cli.commands.init import init
from wicketgate_cli.main import app
from wicketgate_infra.bundling import Bundler, Platform
from wicketgate_infra.metadata import read_metadata, write_metadata

PREAMBLE = """
from dataclasses import replace
from pydantic import create_model
from wicketgate.api import *
from wicketgate.door import *
from wicketgate.manifest import Sandbox
def settings(base, name): return create_model("Part", __base__=base, **{name: (int, 0)})
"""


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] == "tickets"]:
        del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    init(tmp_path, "tickets")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    forget()


def append(path, text):
    path.write_text(path.read_text() + text)


def load(project):
    return load_config(project / "wicketgate.toml")


def test_only_the_listed_package_becomes_importable(project):
    (project / "neighbour.py").touch()
    append(project / "tickets" / "tools.py", "import neighbour")

    with pytest.raises(OperatorError, match=r"No module named 'neighbour' \(.*tools.py, line \d+\).*requirements.txt"):
        load(project)


def test_a_manifest_of_a_subclass_is_refused(project):
    subclass = "class Wider(Manifest):\n    key_prefix = 'vault#'\nMANIFEST = Wider(**vars(MANIFEST))\n"
    append(project / "tickets" / "manifest.py", subclass)

    with pytest.raises(OperatorError, match="no subclass"):
        load(project)


def test_an_installed_package_is_found(project, monkeypatch):
    (project / "site").mkdir()
    (project / "tickets").rename(project / "site" / "tickets")
    monkeypatch.syspath_prepend(project / "site")

    assert "tickets:read" in load(project).scopes


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ('"tickets"', "must be a list"),
        ('["absent"]', "absent is not installed"),
        ('["../tickets"]', "not the name of a package"),
        ('["/tmp/tickets"]', "not the name of a package"),
        ('["email"]', "has no manifest.py"),
        ('["json"]', "json is both in"),
        ('["wicketgate_vault"]', "part of Wicketgate"),
    ],
)
def test_an_entry_that_is_no_family_is_refused(project, listed, message):
    (project / "tickets").rename(project / "json")
    (project / "wicketgate.toml").write_text(f"families = {listed}")

    with pytest.raises(OperatorError, match=message):
        load(project)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("package='wicketgate_vault'", 'whose package is "tickets"'),
        ("name='front'", "the name front is taken"),
        ("name='calls'", "another function's keys"),
        ("name='search'", "overlaps with the tools of entra"),
        ("name='disco_more'", "overlaps with the tools of disco"),
        ("name='secrets'", "belong to vault"),
        ("name='other'", "tickets_add_note must start with other_"),
        ("scopes=('secrets:read',)", "the scope secrets:read must look like"),
        ("scopes=('tickets:read',)", "tickets:write, which the manifest lacks"),
        ("sections=settings(Section, 'vaults')", "config section vaults is taken"),
        ("sections=settings(Section, 'grants')", "config section grants is taken"),
        ("grant=settings(GrantPart, 'vaults')", "grant setting vaults is taken"),
        ("grant=settings(GrantPart, 'everyone')", "grant setting everyone is taken"),
        ("enabled_by='vaults'", "not in a section of its own"),
        ("codes=(Code('FORBIDDEN', 'mistake', ''),)", "error code FORBIDDEN is taken"),
        ("codes=(Code('DELETE_LIMIT', 'mistake', ''),)", "error code DELETE_LIMIT is taken"),
        ("alarms=lambda _: [Alarm('Faults', 'Mine', '')]", "start with Tickets"),
        ("alarms=lambda _: [Alarm('TicketsErrors', 'Mine', '')]", "alarm TicketsErrors is taken"),
        ("alarms=lambda _: [Alarm('TicketsLate', 'Seals', '')]", "metric Seals is taken"),
        ("resources=(Table('secrets', ''),)", "resource secrets is taken"),
        ("resources=(Table('notes', ''),)", "must look like tickets_items"),
        ("access=(Access('secrets', ('dynamodb:Query',)),)", "access names secrets"),
        ("access=(Access('vault', ('lambda:InvokeFunction',)),)", "access names vault"),
        ("access=(WRITE_AUDIT,)", "access names audit_log"),
        ("access=ASK_PEOPLE", "access names approvals"),
        ("access=(COUNT_CALLS,)", "access names counters"),
        ("access=(READ_UNPREFIXED_KEYS,)", "access names idempotency"),
        ("access=(Access('tickets_notes', ('dynamodb:*',)),)", "single actions"),
        ("operator_access=(CLAIM_KEYS,)", "operator_access names idempotency"),
        ("outside_secrets=lambda _: ()", "may use outside_secrets"),
        ("also_invoked_by='audit.pruners'", "may use also_invoked_by"),
        ("sandbox=Sandbox('', '', '')", "may use sandbox"),
        ("workers=(SEALER,)", "may use workers"),
        ("kind='site'", "kind must be family"),
        ("probe=Probe('tickets_add_note')", "tools that only read"),
    ],
)
def test_a_manifest_that_reaches_beyond_its_family_is_refused(project, change, message):
    append(project / "tickets" / "manifest.py", f"{PREAMBLE}MANIFEST = replace(MANIFEST, {change})")

    with pytest.raises(OperatorError, match=message):
        load(project)


def test_no_family_can_take_the_name_of_a_command():
    assert [name for name in typer.main.get_group(app).commands if not any(check_name(name, own_manifests()))] == []


def test_a_stack_loads_a_family_only_if_the_operators_own_config_lists_it(project, monkeypatch):
    deployed = load(project)
    metadata = write_metadata(deployed, [])
    assert str(project) not in json.dumps(metadata)
    assert read_metadata(metadata, {}, project_families)[0].opaque_families == []
    forget()
    monkeypatch.syspath_prepend(project)
    (project / "wicketgate.toml").write_text("")

    config, _ = read_metadata(metadata, {}, project_families)

    assert "tickets" not in sys.modules and config.opaque_families == ["tickets"]
    assert (config.digest, config.scopes) == (deployed.digest, deployed.scopes)


def bundle(project, requirements):
    (project / "tickets" / "requirements.txt").write_text(requirements)
    config = load(project)
    return Bundler(Platform(), project / "cache").function(config.manifests[-1], config)


@pytest.mark.parametrize("line", ["six", "six>=1", "six==1.*", "-r other.txt", "six @ file:///six.whl", "six==1 --pre"])
def test_a_requirement_that_is_no_exact_pin_is_refused(project, line):
    with pytest.raises(OperatorError, match=r"tickets/requirements\.txt: .* is not an exact pin"):
        bundle(project, line)


def test_a_pin_that_clashes_with_the_layers_is_refused(project):
    with pytest.raises(OperatorError, match=r"pins pydantic-core 1\.0, but Wicketgate's layer holds"):
        bundle(project, "Pydantic_Core==1.0  # old")


@pytest.mark.outside
def test_a_bundle_holds_its_pins_and_none_of_the_layers_and_each_must_be_pinned(project):
    with pytest.raises(OperatorError, match="Add: markupsafe=="):
        bundle(project, "jinja2==3.1.6")
    with pytest.raises(OperatorError, match="could not find wheels"):
        bundle(project, "docopt==0.6.2")

    built = bundle(project, "rfc3986==2.0.0\noutcome==1.3.0.post0")

    assert {"rfc3986", "outcome"} <= (names := {path.name for path in built.iterdir()}) and "attrs" not in names
