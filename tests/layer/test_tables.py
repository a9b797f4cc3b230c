"""What `Table` does that no store's own tests show."""

import pytest

from wicketgate.tables import ConditionFailed, Table
from wicketgate_cli.local.stack import LocalStack


@pytest.fixture(scope="module")
def table():
    with LocalStack() as stack:
        yield Table(stack.clients, stack.settings.resources["events"])


@pytest.mark.parametrize(
    ("bounds", "found"),
    [({}, " abé"), ({"first": "b"}, "bé"), ({"last": "a"}, " a"), ({"first": "a", "last": "b"}, "ab")],
)
def test_a_query_has_only_the_bounds_that_it_is_given_in_either_direction(table, bounds, found):
    for sk in "béa ":
        table.put({"pk": "letters", "sk": sk})
    assert "".join(item["sk"] for item in table.query("letters", **bounds)) == found
    assert "".join(item["sk"] for item in table.query("letters", **bounds, descending=True)) == found[::-1]


def test_a_query_and_a_scan_go_on_past_a_full_page(table):
    for number in range(5):
        table.put({"pk": "large", "sk": str(number), "text": "a" * 300_000})
    assert [item["sk"] for item in table.query("large", descending=True)] == list("43210")
    assert sum(item["pk"] == "large" for item in table.scan()) == 5


def test_a_refused_write_changes_nothing_and_a_put_can_tell_what_was_in_its_way(table):
    first = {"pk": "taken", "sk": "a", "status": "open", "weight": -1.5}
    table.put(first)
    with pytest.raises(ConditionFailed) as refusal:
        table.put(first | {"weight": 2}, "attribute_not_exists(pk)", return_old=True)
    with pytest.raises(ConditionFailed):
        table.delete("taken", "a", "#status = :closed", closed="closed")
    assert refusal.value.item == table.get("taken", "a") == first
