"""Wicketgate as people install it. Everything here is made from the last commit, not from the work tree."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from werkzeug import Response

from tests.outside.emulated_account import CDK_VERSION, ROOT, run
from tests.outside.installing import UV, shell_with
from tests.outside.npm import npm_install
from wicketgate_cli.local.serving import serve_wsgi

pytestmark = pytest.mark.outside

OLDEST_PYTHON = "3.11"


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def synthesize(project, environment):
    cdk = npm_install(f"aws-cdk@{CDK_VERSION}") / "node_modules" / ".bin" / "cdk"
    # Any finding of cdk-nag fails the synth. The CDK asks STS for the account, and does without an answer.
    with serve_wsgi(Response(status=403)) as url:
        run(cdk, "synth", "--quiet", "--no-notices", cwd=project, env=environment | {"AWS_ENDPOINT_URL": url})
    return project / "cdk.out" / "Wicketgate.template.json"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, clone)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, clone, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    if request.param == "wheel":
        run(UV, "venv", "--no-project", "--python", OLDEST_PYTHON, folder)
        run(UV, "pip", "install", "--python", folder, wheel, cwd=folder)
    else:
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
        run(UV, "tool", "install", "--python", sys.executable, f"git+{clone.as_uri()}", env=os.environ | places)
    return shell_with(folder)


def test_the_wheel_holds_every_file_of_every_package_and_what_they_link_to(clone, wheel):
    packed = contents(wheel)
    packages = [path.parent for path in clone.glob("*/wicketgate*/__init__.py")]
    expected = {
        Path(folder, name).relative_to(package.parent).as_posix(): Path(folder, name).read_bytes()
        for package in packages
        for folder, _, names in os.walk(package, followlinks=True)
        for name in names
    }

    assert {name: content for name, content in packed.items() if ".dist-info/" not in name} == expected
    assert packed.keys() >= {
        "wicketgate_cli/local/events/front/health.json",
        "wicketgate_cli/project/family/tools.py.in",
        "wicketgate_cli/project/wicketgate.toml",
        "wicketgate_console/static/console.js",
        "wicketgate_disco/operator/disco.graphql",
        "wicketgate_infra/requirements.txt",
    }


def test_the_sdist_builds_the_same_wheel(clone, wheel, tmp_path):
    # With neither --wheel nor --sdist, uv builds the sdist and then the wheel from it.
    run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path, clone)

    assert contents(tmp_path / wheel.name) == contents(wheel)


def test_the_demo_runs(environment, tmp_path):
    assert "Next:" in run("wicketgate", "demo", cwd=tmp_path, env=environment)


def test_a_new_project_gives_a_template_that_passes_cdk_nag_and_cfn_lint(environment, tmp_path):
    run("wicketgate", "init", "written", cwd=tmp_path, env=environment)
    project = (tmp_path / "written").rename(tmp_path / "moved elsewhere")

    template = synthesize(project, environment)
    resources = json.loads(template.read_bytes())["Resources"].values()
    assert "wicketgate_front.entry.handler" in {each.get("Properties", {}).get("Handler") for each in resources}
    # W3005: CDK repeats in DependsOn what a reference already implies.
    run(Path(sys.executable).with_name("cfn-lint"), "--ignore-checks", "W3005", "--template", template)
    run("git", "init", "--quiet", cwd=project)
    unignored = run("git", "ls-files", "--others", "--exclude-standard", cwd=project)
    assert unignored.split() == [".gitignore", "cdk.json", "wicketgate.toml"]


def test_without_the_calendars_folder_and_its_line_of_packaging_the_rest_works(clone, tmp_path):
    source, installed, project = tmp_path / "source", tmp_path / "installed", tmp_path / "project"
    run("git", "clone", "--quiet", clone, source)
    shutil.rmtree(source / "functions" / "wicketgate_calendar")
    packaging = source / "pyproject.toml"
    packaging.write_text(packaging.read_text().replace('calendar = "wicketgate_calendar"\n', ""))
    run(UV, "venv", "--no-project", "--python", sys.executable, installed)
    run(UV, "pip", "install", "--python", installed, source, cwd=tmp_path)
    environment = shell_with(installed)

    demo, usage = (run("wicketgate", word, cwd=tmp_path, env=environment) for word in ("demo", "--help"))
    run("wicketgate", "init", project, cwd=tmp_path, env=environment)
    template = synthesize(project, environment).read_text()

    assert "Next:" in demo and "vault_" in demo and "vault" in usage
    assert "wicketgate_front.entry.handler" in template and "wicketgate_entra.entry.handler" in template
    assert "calendar" not in (demo + usage + template).lower()
