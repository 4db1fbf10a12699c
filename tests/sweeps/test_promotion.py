"""The gate, the history, rollbacks and scheduled refreshes."""

import json
import shutil

import numpy as np
import pytest
from mlflow import MlflowClient

import aerotune
from aerotune.platform.ledger import Ledger
from aerotune.platform.loading import fetched
from tests.helpers import cli, cli_json, launch, record, sequences, sweep_file


def registry(home):
    return MlflowClient(f"sqlite:///{home}/mlflow.db")


def aliases(home, model="m"):
    return {alias: int(version) for alias, version in registry(home).get_registered_model(model).aliases.items()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A sweep whose trial 0 is weak, 1 fair and 2 good."""
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTUNE_HOME", str(folder / "home"))
        data = sequences(folder / "data.npz", rows=3000, signal=0.45, unit=np.arange(3000) // 30) | {"group": "unit"}
        search = {
            "trials": 3,
            "prune": False,
            "cost": "size",
            "start": [{"hidden": 1, "epochs": 1}, {"hidden": 2, "epochs": 3}, {"hidden": 12, "epochs": 9}],
        }
        params = {"learning_rate": 2e-3, "hidden": {"int": [1, 12]}, "epochs": {"int": [1, 9]}, "pooling": "mean"}
        aerotune.run(sweep_file(folder, "m", data=data, params=params, search=search))
    return folder


@pytest.fixture
def sweep(finished, home):
    shutil.copytree(finished / "home/sweeps", home / "sweeps")
    return finished


def test_only_a_better_model_replaces_the_champion_and_a_rollback_undoes_it(sweep, home):
    assert "would become" in cli("promote", "m", "--trial", 1, "--dry-run").stdout
    assert not registry(home).search_registered_models()
    assert aerotune.promote("m", trial=1)["version"] == 1
    refusal = cli_json("promote", "m", "--trial", 0, code=3)
    assert refusal["verdict"]["challenger"] < refusal["verdict"]["champion"] and refusal["verdict"]["groups"] == 20
    assert aliases(home) == {"champion": 1, "challenger": 2}
    verdict = aerotune.promote("m")["verdict"]
    assert verdict["p_value"] <= verdict["alpha"] < refusal["verdict"]["alpha"]
    assert aerotune.promote("m")["version"] == aliases(home)["champion"] == 3
    cli("rollback", "m", "--reason", "false alarms in the field")
    assert aliases(home)["champion"] == 1
    with pytest.raises(aerotune.InputError, match="no earlier champion"):
        aerotune.rollback("m")
    cli("promote", "m", "--trial", 0, "--force", code=2)
    aerotune.promote("m", trial=0, force=True, reason="the smallest")
    registry(home).set_registered_model_alias("m", "champion", "3")

    shutil.rmtree(home / "sweeps")
    entries = cli_json("history", "m", "--verify")["entries"]
    expected = [
        ("promoted", 1, None),
        ("refused", 2, 1),
        ("promoted", 3, 1),
        ("rolled back", 1, 3),
        ("promoted", 2, 1),
        ("moved by hand", 3, 2),
    ]
    assert [(entry["event"], entry["version"], entry["previous"]) for entry in entries] == expected
    assert entries[1]["verified"] and entries[2]["verified"] and "@" in entries[0]["who"]
    assert "false alarms in the field" in cli("history", "m").stdout
    with fetched("models:/m/3") as saved:
        provenance = json.loads((saved.files / "provenance.json").read_text())
    assert provenance["file"]["data"]["group"] == ["unit"] and len(provenance["recordings"]) == 3000


def test_floors_and_the_pareto_front(sweep, home, tmp_path):
    with record("m") as opened:
        front = opened.fact("result")["front"]
        opened.note(path=str(tmp_path / "m.yaml"))
    assert [point["trial"] for point in front] == [0, 1, 2]
    (tmp_path / "m.yaml").write_text((sweep / "m.yaml").read_text() + "gate: {at_least: {recall: 0.99}}\n")
    with pytest.raises(aerotune.PromotionRefusedError, match=r"recall_0 is .* at least 0.99"):
        aerotune.promote("m")
    (tmp_path / "m.yaml").unlink()
    assert aerotune.promote("m", max_cost=front[1]["size"], model="small")["trial"] == 1


def test_rows_that_the_champion_trained_on_never_judge_a_challenger(sweep, tmp_path):
    aerotune.promote("m", trial=1)
    with np.load(sweep / "data.npz") as old:
        order = np.random.default_rng(0).permutation(3000)
        data = sequences(
            tmp_path / "renamed.npz", x=old["x"][order], label=old["label"][order], engine=1000 + old["unit"][order]
        )
    aerotune.run(
        sweep_file(tmp_path, "renamed", "logistic", "paper", data=data | {"group": "engine"}, split={"test": 0.5})
    )
    verdict = aerotune.promote("renamed", model="m")["verdict"]
    with record("m") as first, record("renamed") as second:
        tests = [{row[1] for row in each.recordings() if row[4] == "test"} for each in (first, second)]
    assert verdict["rows"] == len(tests[0] & tests[1]) < 600 and verdict["rows_left_out"] == len(tests[1] - tests[0])


def test_too_few_groups_cannot_decide(tmp_path):
    data = sequences(tmp_path / "data.npz", rows=600, unit=np.arange(600) // 60) | {"group": "unit"}
    aerotune.run(sweep_file(tmp_path, "m", "logistic", data=data))
    assert "weak evidence" in aerotune.promote("m", trial=0)["reason"]
    with pytest.raises(aerotune.PromotionRefusedError, match=r"Too few groups to decide: 2, where 5 are needed. Add"):
        aerotune.promote("m", trial=1)


def test_promotions_at_once_from_different_homes_agree(sweep, home, tmp_path, monkeypatch):
    from aerotune.platform.home import Home
    from aerotune.platform.tracking import open_client

    open_client(Home(home))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    aerotune.promote("m", model="warm-up")
    runs = []
    for trial in range(3):
        shutil.copytree(home / "sweeps", tmp_path / f"home{trial}/sweeps")
        monkeypatch.setenv("AEROTUNE_HOME", str(tmp_path / f"home{trial}"))
        runs.append(launch("promote", "m", "--trial", trial, "--json"))
    results = [json.loads(run.communicate()[0]) for run in runs]
    assert {run.returncode for run in runs} <= {0, 3}, results
    champion, entries = aliases(home)["champion"], aerotune.history("m")["entries"]
    moves = [entry for entry in entries if entry["event"] == "promoted"]
    assert len(entries) == 3 and moves[-1]["version"] == champion == results[2]["version"]
    assert [move["previous"] for move in moves] == [None, *(move["version"] for move in moves[:-1])]


def test_of_two_writers_one_must_look_again(sweep, home):
    from aerotune.platform.home import Home

    aerotune.promote("m")
    first, second = (Ledger(registry(home), "m", Home(home)) for _ in range(2))
    assert first.append("refused", 1, "first") and not second.append("refused", 1, "second")
    assert [entry["reason"] for entry in second.entries[1:]] == ["first"]


@pytest.mark.parametrize("call", ["create_model_version", "log_param", "set_registered_model_alias", "set_tag"])
def test_a_promotion_cut_off_half_way_is_completed_or_never_was(sweep, home, monkeypatch, call):
    aerotune.promote("m", trial=1)

    def die(*_, **__):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(MlflowClient, call, die)
        aerotune.promote("m")
    assert aerotune.history("m")["champion"] == aliases(home)["champion"] == (2 if call.startswith("set") else 1)
    assert aerotune.promote("m")["version"] == 2
    assert [entry["version"] for entry in aerotune.history("m")["entries"]] == [1, 2]


def test_nights_of_refresh(tmp_path, home):
    def collect(units, shifted_from=999):
        """Units from `shifted_from` on have their classes in other places."""
        unit, label = np.repeat(np.arange(units), 12), np.arange(12 * units) % 3
        places = np.random.default_rng(1).normal(size=(4, 3, 4, 5))[
            np.searchsorted(np.atleast_1d(shifted_from), unit, "right"), label
        ]
        x = np.random.default_rng(0).normal(size=(len(unit), 4, 5)) + 1.5 * places
        return sequences(tmp_path / "data.npz", x=x, label=label, unit=unit) | {"group": "unit"}

    def parts(result):
        with record(result["sweep"]["name"]) as opened:
            return {row[3]: row[4] for row in opened.recordings()}

    file = sweep_file(tmp_path, "m", data=collect(60), params={"epochs": 8, "hidden": 16}, search={"trials": 3})
    runs = [launch("refresh", file, "--json") for _ in range(2)]
    busy, first = sorted((json.loads(run.communicate()[0]) for run in runs), key=lambda result: result["outcome"])
    assert (busy["outcome"], first["outcome"]) == ("busy", "promoted")
    assert cli_json("refresh", file)["outcome"] == "unchanged"

    collect(66)
    harmless = aerotune.refresh(file)
    assert harmless["outcome"] == "challenger" and aliases(home) == {"champion": 1, "challenger": 2}
    assert parts(first).items() <= parts(harmless).items()
    with record(harmless["sweep"]["name"]) as opened:
        warm, fresh = (opened.steps(trial)[0].losses[0] for trial in (0, 1))
        assert opened.trials()[0].params == first["sweep"]["best"]["params"] and warm < fresh / 5

    collect(200, 66)
    shifted = aerotune.refresh(file)
    assert shifted["outcome"] == "promoted" and aliases(home)["champion"] == 3
    assert parts(harmless).items() <= parts(shifted).items()

    aerotune.rollback("m")
    collect(210, 66)
    held = aerotune.refresh(file)
    assert "rolled back" in held["reason"] and aliases(home) == {"champion": 1, "challenger": 4}
    assert aerotune.promote(held["sweep"]["name"])["version"] == aliases(home)["champion"] == 4
    collect(400, [66, 210])
    assert aerotune.refresh(file, promote=False)["outcome"] == "challenger" and aliases(home)["champion"] == 4
