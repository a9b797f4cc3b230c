"""Every error code that the source can raise is declared once, and every declared one can be raised."""

import ast
import re
from collections import Counter
from pathlib import Path

from tests.support.everything import FAMILIES
from wicketgate.codes import COMMON_CODES

ROOT = Path(__file__).parents[2]
RAISING = re.compile(r"ToolError|UpstreamError|ExchangeFailed|__init__")


def codes_in(folder):
    """The first argument of an error, the `code` of a failure, and the constants that are used as either."""
    trees = [ast.parse(file.read_bytes()) for file in folder.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    constants = {
        node.targets[0].id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    places = [
        node.args[0]
        for node in nodes
        if isinstance(node, ast.Call) and node.args and RAISING.search(ast.unparse(node.func))
    ]
    places += [
        value
        for node in nodes
        if isinstance(node, ast.Dict)
        for key, value in zip(node.keys, node.values, strict=True)
        if getattr(key, "value", None) == "code"
    ]
    leaves = (constants.get(getattr(leaf, "id", None), leaf) for place in places for leaf in ast.walk(place))
    return {
        leaf.value for leaf in leaves if isinstance(leaf, ast.Constant) and re.fullmatch("[A-Z_]{5,}", str(leaf.value))
    }


def test_the_declared_codes_are_exactly_those_that_are_raised():
    common = {code.name for code in COMMON_CODES}
    raised_anywhere = codes_in(ROOT / "layers") | codes_in(ROOT / "functions" / "wicketgate_front")
    assert raised_anywhere <= common
    for family in FAMILIES:
        raised = codes_in(ROOT / "functions" / family.package)
        assert raised - common == {code.name for code in family.codes}, family.name
        raised_anywhere |= raised
    assert common <= raised_anywhere


def test_no_code_is_declared_twice():
    declared = Counter(code.name for code in (*COMMON_CODES, *(code for family in FAMILIES for code in family.codes)))
    assert set(declared.values()) == {1}


def test_refusals_of_a_request_a_redirect_a_lease_or_a_quota_count_as_refusals(stack):
    for code in ("REQUEST_REFUSED", "REDIRECT_REFUSED", "LEASE_REQUIRED", "QUOTA_EXCEEDED"):
        assert stack.settings.error_kinds[code] == "refusal"
