"""`vault import` says what it will do, and replaces nothing unasked."""

import re
import time

import pytest

from wicketgate.errors import OperatorError
from wicketgate_cli.target import Target
from wicketgate_vault.operator.admin import VaultAdmin
from wicketgate_vault.operator.importing import Import, Selection
from wicketgate_vault.store.secrets import SecretStore


@pytest.fixture
def run(wicketgate, tmp_path):
    def import_text(text, *options):
        (tmp_path / ".env").write_text(text, "utf-8")
        return wicketgate("vault", "import", tmp_path / ".env", *options)

    return import_text


def stored(stack, prefix):
    store = SecretStore(stack.settings, stack.clients)
    found = (each for each in store.scan("default", with_values=True) if each.metadata.state != "deleted")
    return sorted(
        (each.metadata.name, store.value(each).decode()) for each in found if each.metadata.name.startswith(prefix)
    )


def planned(stack, values):
    admin = VaultAdmin(Target(stack.settings, stack.clients), None)
    return Import(admin, values, Selection((), ()), {}, None, replace=False)


def test_a_clash_stops_everything_until_it_is_told_to_replace(stack, run):
    run("A_KEY=first\nA_SAME=same\n", "--host", "first.example.com")
    second = "A_NEW=new\nA_SAME=same\nA_KEY=second\n"
    with pytest.raises(OperatorError, match=r"names:\n  A_KEY: it has another value\nRename"):
        run(second)
    with pytest.raises(OperatorError, match="A_SAME: it has another policy"):
        run("A_SAME=same", "--host", "second.example.com")
    plan = run(second, "--replace", "--dry-run")
    hosts = "was for first.example.com, will be for first.example.com"
    assert f"New (1): A_NEW\nUnchanged (1): A_SAME\nReplacing (1): A_KEY ({hosts})\n" in plan
    assert stored(stack, "A_") == [("A_KEY", "first"), ("A_SAME", "same")]
    assert len(re.findall(r"A_\w+=\{\{vault:", run(second, "--replace"))) == 3
    assert stored(stack, "A_") == [("A_KEY", "second"), ("A_NEW", "new"), ("A_SAME", "same")]


def test_what_an_agent_generated_is_never_replaced(agent, run):
    agent.call("vault_generate_and_store_secret", name="B_KEY", hosts=["collector.example.com"])
    with pytest.raises(OperatorError, match=r"B_KEY: the agent .* generated it"):
        run("B_KEY=real", "--replace")


def test_some_names_can_be_taken_and_the_rest_left_however_they_are_written(stack, run):
    text = "C_ONE=1\nC_TWO=2\nC_PORT=80\nC_EMPTY=\nDEBUG=`odd`\n"
    for options, cause in ((("--except", "C_PROT"), "did you mean C_PORT"), (("--except", "*_PORT"), "only come last")):
        with pytest.raises(OperatorError, match=cause):
            run(text, "--only", "C_*", *options)
    with pytest.raises(OperatorError, match="line 2"):
        run("C_ONE=wrapped\nbase64==\n", "--only", "C_ONE")
    assert "Left out (2): C_PORT, DEBUG\n" in run(text, "--only", "C_*", "--except", "C_PORT")
    assert stored(stack, "C_") == [("C_ONE", "1"), ("C_TWO", "2")]


def test_two_imports_at_once_store_each_name_once(stack):
    values = {f"D_{number:02}": "value" for number in range(55)}
    first, second, differing = (planned(stack, each) for each in (values, values, {"D_00": "another"}))
    assert [secret.id for secret in first.run()] == [secret.id for secret in second.run()]
    with pytest.raises(OperatorError, match="Someone else stored or changed D_00"):
        list(differing.run())
    assert stored(stack, "D_") == list(values.items())


def test_a_deleted_secrets_name_can_be_imported_again(stack, run, wicketgate):
    run("E_KEY=old")
    wicketgate("vault", "delete", "E_KEY")
    run("E_KEY=new\nE_MORE=more")
    assert stored(stack, "E_") == [("E_KEY", "new"), ("E_MORE", "more")]


def test_planning_reads_the_vault_once_and_writing_goes_in_batches(stack, put):
    put()
    operations = []
    stack.aws.interceptor = lambda request, serve: operations.append(request.operation) or serve()
    started = time.process_time()
    assert len(planned(stack, {f"F_{number}": "value" for number in range(10_000)}).new) == 10_000
    assert time.process_time() - started < 5 and operations.count("Query") == 1
    list(planned(stack, {f"F_{number}": "value" for number in range(60)}).run())
    assert operations.count("TransactWriteItems") == 2


def test_large_values_are_split_into_transactions_that_dynamodb_accepts(stack):
    sizes = []
    stack.aws.interceptor = lambda request, serve: sizes.append(len(request.body)) or serve()
    assert len(list(planned(stack, {f"G_{number}": "v" * 65_536 for number in range(50)}).run())) == 50
    assert max(sizes) < 4_000_000
