import re
import shlex
import tomllib

import pytest
import typer.main

from scripts.generate_reference import ROOT, generated
from wicketgate.config import Config
from wicketgate.config.loading import parse_config
from wicketgate_cli.main import app

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_generated_reference_is_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert stale == [], "Run: uv run python -m scripts.generate_reference"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each_page
def test_commands_and_their_options_exist(page):
    text = page.read_text("utf-8")
    for line in re.findall(r"(?:^ *|`|\| |uv run )wicketgate ([a-z][^`\n#]*)", text, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line.replace("\\", " "))
        while words and hasattr(command, "commands") and re.fullmatch("[a-z-]+", words[0]):
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if re.fullmatch("--[a-z-]+", word)} <= options | {"--help"}, line


@each_page
def test_config_examples_use_only_settings_that_exist(page):
    for block in re.findall(r"```toml\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        try:
            Config.model_validate(tomllib.loads(block))
        except ValueError as error:
            # An excerpt may be incomplete, or hold placeholders.
            assert "extra_forbidden" not in {problem["type"] for problem in error.errors()}, block


def test_the_starter_config_is_valid_with_its_family_examples_turned_on():
    text = (ROOT / "wicketgate.toml").read_text("utf-8")
    examples = text[text.index("# The Idira inventory") :]
    config = parse_config(re.sub(r"^# (?=\[|\w+ = )", "", examples, flags=re.MULTILINE))
    assert config.disco and config.vaults and config.calendars


def test_each_test_that_guards_a_library_internal_exists():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("## Library internals")[2]
    named = re.findall(r"`([\w/]+\.py)(?:::(\w+))?` \|$", table, re.MULTILINE)

    assert named
    for file, test in named:
        assert f"def {test}" in (ROOT / "tests" / file).read_text("utf-8"), test
