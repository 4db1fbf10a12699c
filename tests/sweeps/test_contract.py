"""Every registered method, and each kind of user's method, is swept, registered, reloaded and asked to predict."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import aerotune
from aerotune.platform.conclusion import record_predictions
from aerotune.platform.progress import ignore
from aerotune.platform.running import run_in
from aerotune.platform.session import Session
from aerotune.platform.sweep import open_sweep
from aerotune.trainables.catalogue import BUILT_IN, find_method
from tests.helpers import ROOT, assert_mirrored, cli, cli_json, own_method, record, sequences, sweep_file


@pytest.fixture(scope="module")
def results(tmp_path_factory, bearings, fleet):
    """One Ray serves all the sweeps."""
    folder = tmp_path_factory.mktemp("contract")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTUNE_HOME", str(folder / "home"))
        data = {name: fleet if "flights" in find_method(name).kinds else bearings for name in BUILT_IN}
        sweeps = {name: open_sweep(sweep_file(folder, name, name, data=data[name]), 2) for name in BUILT_IN}
        with Session(sweeps["rwi-lstm"], None) as session:
            return folder / "home", {name: (sweep, run_in(session, sweep, ignore)) for name, sweep in sweeps.items()}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_method(results, monkeypatch, name):
    monkeypatch.setenv("AEROTUNE_HOME", str(results[0]))
    sweep, result = results[1][name]
    assert result["trials"]["failed"] == 0 and sum(result["trials"].values()) == 2
    assert_mirrored(name, metric=f"validation_{sweep.metric}")
    promotion = aerotune.promote(name, force=True, reason="a tiny preset need not beat anything")
    table = aerotune.predict(promotion["uri"], sweep.file.data.path)
    with record(name) as opened:
        scored = record_predictions(opened, "test")
    own = table.set_index("id").loc[[sweep.task.population.rows.ids[row] for row in scored.rows]]
    columns = (
        ["health_indicator", "trend"] if "latent" in own else [f"p_{label}" for label in sweep.task.population.classes]
    )
    np.testing.assert_allclose(own[columns], scored.outputs, atol=1e-5)
    assert (table.model_version == "1").all()


@pytest.mark.parametrize("kind", ["Dropout", "DropoutRwi", "DropoutEnsemble"])
def test_a_users_module_with_dropout(tmp_path, kind):
    data = sequences(tmp_path / "data.npz", rows=600, signal=0.4)
    result = aerotune.run(sweep_file(tmp_path, method=own_method(tmp_path, kind), data=data, search={"trials": 2}))
    assert result["trials"]["failed"] == 0 and result["best"]["test"]["balanced_accuracy"] > 0.6
    table = aerotune.predict(aerotune.promote("sweep")["uri"], data["path"])
    with record("sweep") as opened:
        scored = record_predictions(opened, "test")
    np.testing.assert_allclose(table.filter(like="p_").to_numpy()[scored.rows], scored.outputs, atol=1e-6)
    assert balanced_accuracy_score(scored.rows % 3, table.prediction[scored.rows].astype(int)) == pytest.approx(
        result["best"]["test"]["balanced_accuracy"]
    )


def test_the_cnn_example_outlives_its_folder(tmp_path):
    folder = shutil.copytree(ROOT / "examples/cnn", tmp_path / "my work")
    assert sum(bool(line.strip()) for line in (folder / "cnn.py").read_text().splitlines()) < 30
    # A module beside the method's own must travel too.
    (folder / "helper.py").write_text("WIDTH = 16\n")
    (folder / "cnn.py").write_text(
        "import helper\n" + (folder / "cnn.py").read_text().replace("int = 16", "int = helper.WIDTH")
    )
    (tmp_path / "data").mkdir()
    for number in range(24):
        tone = np.sin(np.arange(4096) * (0.2 + number % 2))
        np.save(tmp_path / f"data/{number}.npy", tone + np.random.default_rng(number).normal(size=4096))
    manifest = pd.DataFrame({"path": [f"{number}.npy" for number in range(24)], "label": ["low", "high"] * 12})
    manifest.to_csv(tmp_path / "data/manifest.csv", index=False)
    shutil.copytree(tmp_path / "data", folder / "data")
    assert cli_json("run", folder / "sweep.yaml", "--trials", 3, cwd=tmp_path)["best"]["test"]["accuracy"] == 1
    cli("promote", "cnn", cwd=tmp_path)
    shutil.rmtree(folder)
    cli("predict", "models:/cnn@champion", "data/manifest.csv", "-o", "out.csv", cwd=tmp_path)
    assert pd.read_csv(tmp_path / "out.csv").prediction.tolist() == manifest.label.tolist()


def test_compare_gives_tables_and_plots(tmp_path, bearings):
    from mlflow import MlflowClient

    file = sweep_file(tmp_path, data=bearings)
    result = cli_json("compare", file, "--seeds", 2, "--trials", 2, "--baseline", "forest")
    rows = {(row["study"], row["label"]): row for row in result["rows"]}
    assert {
        ("methods", "rwi-lstm"),
        ("methods", "forest"),
        ("layers", "denoising on"),
        ("rounds", "1 (a plain LSTM)"),
    } <= set(rows)
    assert all(
        row["seeds"] == 2 and {"auc", "f1", "recall_ball", "training_seconds"} <= set(row["deviation"])
        for row in rows.values()
    )
    client = MlflowClient(f"sqlite:///{tmp_path}/home/mlflow.db")
    [run] = client.search_runs(
        [client.get_experiment_by_name("sweep.compare").experiment_id], "run_name = 'comparison'"
    )
    assert run.data.metrics["methods/forest/auc/mean"] == rows["methods", "forest"]["mean"]["auc"]
    assert {"comparison.csv", "t-sne-of-prepared-features.png", "rwi-rounds.png"} <= {
        file.path for file in client.list_artifacts(run.info.run_id)
    }
    assert "denoising on" in cli("compare", file, "--seeds", 2, "--trials", 2, "--baseline", "forest").stdout
