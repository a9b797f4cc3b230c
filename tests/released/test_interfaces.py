"""Configs, templates and programs that were made for the release still fit."""

import pytest

from tests.released.restoring import FOLDER, saved, settings_in
from tests.support.templates import complete_template


def without_additions(today, released):
    if isinstance(today, dict) and isinstance(released, dict):
        return {name: without_additions(today[name], released[name]) for name in released if name in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(without_additions, today, released))
    return today


@pytest.mark.parametrize(("name", "programs"), [("pool", FOLDER / "configs" / "programs"), ("own-issuers", None)])
def test_a_released_config_means_what_it_meant(name, programs):
    released = saved(f"configs/{name}.json")
    today, folder = settings_in(FOLDER / "configs" / f"{name}.toml")
    assert without_additions(today, released) == released
    assert folder == (programs and programs.resolve())


def test_stateful_resources_keep_their_logical_ids():
    released = saved("resources.json")
    today = {name: resource["Type"] for name, resource in complete_template().template["Resources"].items()}
    assert without_additions(today, released) == released


def test_tools_keep_their_arguments_and_require_no_more(agent):
    today = {tool.name: tool.input_schema for tool in agent.tools()}
    for name, released in saved("tools.json").items():
        assert set(today[name].get("properties", ())) >= set(released["arguments"]), name
        assert set(today[name].get("required", ())) <= set(released["required"]), name
