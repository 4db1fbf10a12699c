"""Two writers on one real MLflow store, with the second cutting in at the worst moment."""

from contextlib import contextmanager

import pytest
from mlflow import MlflowClient
from sqlalchemy import event
from sqlalchemy.orm import Session

from aerotune.platform import ledger as ledgers
from aerotune.platform.home import Home
from aerotune.platform.ledger import Ledger
from aerotune.platform.tracking import experiment_id, open_client


@pytest.fixture
def client(home):
    return open_client(Home(home))


@pytest.fixture
def open_ledger(client, home):
    def opened():
        return Ledger(client, "m", Home(home), create=True)

    opened()
    for _ in range(3):
        client.create_model_version("m", str(home))
    return opened


@contextmanager
def rival_before_insert(table, rival):
    """Run `rival` once, after MLflow has found no such row and before it inserts its own."""
    waiting = [rival]

    def cut_in(session, *_):
        if waiting and any(row.__tablename__ == table and wanted(row) for row in session.new):
            waiting.pop()()

    def wanted(row):
        return table != "tags" or row.key == "aerotune.applied"

    event.listen(Session, "before_flush", cut_in)
    try:
        yield
    finally:
        event.remove(Session, "before_flush", cut_in)
    assert not waiting


def around_next_call(monkeypatch, method, before, after=lambda: None):
    real = getattr(MlflowClient, method)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(MlflowClient, method, real)
        before()
        real(*arguments, **options)
        after()

    monkeypatch.setattr(MlflowClient, method, interrupted)


def story(ledger):
    return [(entry["event"], entry["version"]) for entry in ledger.entries]


def champion(client):
    return int(client.get_registered_model("m").aliases["champion"])


@pytest.mark.parametrize("table", ["registered_model_aliases", "tags"])
def test_two_who_complete_the_first_move_both_succeed(client, open_ledger, table):
    with rival_before_insert(table, open_ledger):
        assert open_ledger().append("promoted", 1, "first")
    assert story(open_ledger()) == [("promoted", 1)] and champion(client) == 1


def test_two_who_create_an_experiment_share_it(client, home):
    found = []

    def create():
        found.append(experiment_id(client, "new", Home(home)))

    with rival_before_insert("experiments", create):
        create()
    assert found == [client.get_experiment_by_name("new").experiment_id] * 2


def test_a_move_that_lands_late_does_not_undo_a_newer_promotion(client, open_ledger, monkeypatch):
    def overtake():
        assert open_ledger().append("promoted", 2, "quick")

    around_next_call(monkeypatch, "set_registered_model_alias", overtake, open_ledger)
    assert open_ledger().append("promoted", 1, "slow")
    assert story(open_ledger()) == [("promoted", 1), ("promoted", 2)] and champion(client) == 2

    client.set_registered_model_alias("m", "champion", "1")
    assert story(open_ledger())[-1] == ("moved by hand", 1)


def test_a_killed_move_does_not_hide_later_moves_by_hand(client, open_ledger, monkeypatch):
    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(MlflowClient, "delete_tag", die)
        open_ledger().append("promoted", 1, "killed before it could tidy up")
    client.set_registered_model_alias("m", "champion", "2")
    assert story(open_ledger())[-1] == ("moved by hand", 2)

    monkeypatch.setattr(ledgers, "_MOVE_SECONDS", 0)
    client.set_registered_model_alias("m", "champion", "1")
    assert story(open_ledger())[-1] == ("moved by hand", 1)


def test_two_who_adopt_a_model_end_with_one_history(client, home, monkeypatch):
    client.create_registered_model("m")
    client.create_model_version("m", str(home))
    rivals = []
    around_next_call(monkeypatch, "set_registered_model_tag", lambda: rivals.append(Ledger(client, "m", Home(home))))
    Ledger(client, "m", Home(home))
    while not rivals[0].append("promoted", 1, "by the one whose ledger was replaced"):
        pass
    assert story(Ledger(client, "m", Home(home))) == [("promoted", 1)]
