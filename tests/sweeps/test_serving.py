"""A registered model gives the same answers through every interface."""

import json
import os
import shutil
import subprocess
import sys
import venv

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests

import aerotune
from aerotune.data.bearing_simulator import FAULT_ORDERS
from aerotune.platform.loading import fetched
from tests.helpers import alive, cli, free_port, launch, listens, sweep_file, wait_for

HOSTILE = {"ball": "<script>alert(1)</script>", "inner": "=1+1", "outer": "$\\frac{$"}


@pytest.fixture(scope="module")
def models(tmp_path_factory, bearings, fleet):
    folder = tmp_path_factory.mktemp("models")
    manifest = pd.read_csv(bearings["path"]).replace({"label": HOSTILE})
    manifest.assign(path=[bearings["path"].parent / name for name in manifest.path]).to_csv(
        folder / "hostile.csv", index=False
    )
    rwi = {"features": "statistics+envelope", "window": 2048, "epochs": 10, "denoise": True}
    sections = {
        "rwi-lstm": {
            "data": bearings | {"path": folder / "hostile.csv", "fault_orders": list(FAULT_ORDERS.values())},
            "params": rwi,
            "search": {"trials": 10},
        },
        "bilstm": {"data": bearings},
        "rdae": {"data": fleet},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTUNE_HOME", str(folder / "home"))
        results = {name: aerotune.run(sweep_file(folder, name, name, **own)) for name, own in sections.items()}
        for name in results:
            aerotune.promote(name, force=True, reason="a tiny preset need not beat anything")
    return folder, results


@pytest.fixture
def folder(models, monkeypatch):
    monkeypatch.setenv("AEROTUNE_HOME", str(models[0] / "home"))
    return models[0]


def inputs(name, source, destination):
    """A manifest of a few files, the same as pyfunc's input, and the same as a request's body."""
    manifest = pd.read_csv(source)[:6]
    manifest["path"] = [source.parent / path for path in manifest.path]
    manifest.to_csv(destination, index=False)
    if name == "rdae":
        flights = [
            pd.read_parquet(row.path).assign(flight=row.Index, aircraft=row.aircraft, date=row.date)
            for row in manifest.itertuples()
        ]
        frame = pd.concat(flights, ignore_index=True)
        return frame, {"dataframe_split": frame.to_dict("split", index=False)}
    x = np.stack([np.load(path) for path in manifest.path])
    if name == "bilstm":
        return x, {"inputs": x.tolist()}
    return {"x": x, "rpm": manifest.rpm.to_numpy(float)}, {"inputs": {"x": x.tolist(), "rpm": manifest.rpm.tolist()}}


@pytest.mark.parametrize("name", ["rwi-lstm", "bilstm", "rdae"])
def test_every_interface_agrees_and_bad_requests_get_4xx(folder, tmp_path, bearings, fleet, name):
    uri, port = f"models:/{name}@champion", free_port()
    server = launch("serve", uri, "--port", port, stderr=subprocess.DEVNULL)
    try:
        given, body = inputs(
            name, type(tmp_path)(fleet["path"] if name == "rdae" else bearings["path"]), tmp_path / "new.csv"
        )
        expected = aerotune.predict(uri, tmp_path / "new.csv").select_dtypes(float)
        cli("predict", uri, tmp_path / "new.csv", "-o", tmp_path / "out.parquet")
        with fetched(uri) as saved:
            answers = [
                pd.read_parquet(tmp_path / "out.parquet"),
                mlflow.pyfunc.load_model(str(saved.folder)).predict(given),
            ]
            example = json.loads((saved.folder / "serving_input_example.json").read_text())

        def post(**request):
            return requests.post(
                f"http://127.0.0.1:{port}/invocations",
                headers={"Content-Type": "application/json"},
                timeout=120,
                **request,
            )

        wait_for(lambda: listens(port))
        short = {"inputs": {"x": [[0.0] * 5], "rpm": [1800]} if name == "rwi-lstm" else [[0.0] * 5]}
        for bad in (
            "{",
            "[]",
            '{"inputs": "text"}',
            '{"inputs": []}',
            '{"inputs": [[1], [1, 2]]}',
            '{"dataframe_records": [{"a": 1}]}',
            json.dumps(short),
        ):
            assert 400 <= post(data=bad).status_code < 500, bad
        assert None not in list(post(json=example).json()["predictions"][0].values())[:2]
        answers.append(pd.DataFrame(post(json=body).json()["predictions"]))
        for answer in answers:
            np.testing.assert_allclose(answer[expected.columns].astype(float), expected, atol=1e-6)
        if name == "rdae":
            unscored = post(json={"dataframe_split": given[:60].to_dict("split", index=False)})
            row = json.loads(unscored.text, parse_constant=pytest.fail)["predictions"][0]
            assert row["health_indicator"] is None and row["abnormal"] is None and "start_valve_1" in row["reason"]
        family = server.children(recursive=True)
    finally:
        server.terminate()
        server.wait(30)
    wait_for(lambda: not alive(family), 5)


def test_the_model_reproduces_its_score_in_a_clean_environment(models, folder, tmp_path):
    with fetched("rwi-lstm") as saved:
        model = shutil.copytree(saved.folder, tmp_path / "model")
    requirements = (model / "requirements.txt").read_text()
    assert "aerotune" not in requirements and not list(model.rglob("*.pkl"))
    venv.create(tmp_path / "clean")
    python = tmp_path / "clean/bin/python"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "-q",
            "--no-compile",
            "-r",
            model / "requirements.txt",
        ],
        check=True,
    )
    script = """
import importlib.util, json, mlflow, numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
assert not importlib.util.find_spec("aerotune") and not importlib.util.find_spec("torch")
known = json.load(open("model/artifacts/model/provenance.json"))["recordings"]
test = [row for row in known if row["split"] == "test"]
x = np.stack([np.load(row["id"]) for row in test])
rpm = np.array([json.load(open("rpm.json"))[row["id"]] for row in test], float)
found, labels = mlflow.pyfunc.load_model("model").predict({"x": x, "rpm": rpm}), [row["label"] for row in test]
auc = roc_auc_score(labels, found[[f"p_{name}" for name in sorted(set(labels))]], multi_class="ovr")
print(json.dumps([balanced_accuracy_score(labels, found.prediction), auc]))
"""
    (tmp_path / "rpm.json").write_text(pd.read_csv(folder / "hostile.csv").set_index("path").rpm.to_json())
    plain = {"PATH": os.defpath, "MLFLOW_DISABLE_TELEMETRY": "true", "HOME": str(tmp_path)}
    ran = subprocess.run([python, "-I", "-c", script], cwd=tmp_path, env=plain, capture_output=True, text=True)
    test = models[1]["rwi-lstm"]["best"]["test"]
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == pytest.approx([test["balanced_accuracy"], test["auc"]])


def test_unfit_input_is_refused_by_name_and_strange_input_warned_about(folder, tmp_path):
    x = np.random.default_rng(0).normal(size=6000)
    for name, values in {"two": np.stack([x, x]), "short": x[:10], "loud": 1e5 * x}.items():
        np.save(tmp_path / f"{name}.npy", values)
    for arguments, message in (
        (["bilstm", "two.npy"], "two.npy has 2 channels, but the model takes 1"),
        (["bilstm", "short.npy"], "10 samples"),
        (["bilstm", "loud.npy", "--sample-rate", 48000], "sample rate of 48000, but the model was trained on 12000"),
        (["rwi-lstm", "loud.npy"], "no shaft speed"),
        (["rdae", folder / "hostile.csv"], "not read as flights"),
        (["bilsm", "loud.npy"], "Did you mean 'bilstm'"),
        (["bilstm", folder / "hostile.csv", "-o", folder / "hostile.csv"], "also an input"),
    ):
        assert message in cli("predict", *arguments, code=2, cwd=tmp_path).stderr
    assert "Warning: 1 of 1 inputs lie far" in cli("predict", "bilstm", tmp_path / "loud.npy").stderr


def test_damaged_weights_are_noticed(folder, tmp_path, bearings):
    from aerotune.arrays import from_bytes, to_bytes

    with fetched("bilstm") as saved:
        weights = shutil.copytree(saved.folder, tmp_path / "model") / "artifacts/model/weights.safetensors"
    weights.write_bytes(
        to_bytes(
            {name: -values if "head" in name else values for name, values in from_bytes(weights.read_bytes()).items()}
        )
    )
    with pytest.raises(aerotune.AerotuneError, match="no longer gives the outputs"):
        aerotune.predict(str(tmp_path / "model"), bearings["path"])


def test_labels_stay_text_in_csv(folder, tmp_path):
    aerotune.predict("rwi-lstm", folder / "hostile.csv", tmp_path / "out.csv")
    assert {"'=1+1", HOSTILE["ball"]} <= set(pd.read_csv(tmp_path / "out.csv").prediction)


@pytest.mark.parametrize(
    ("name", "own_plot"), [("rwi-lstm", "RWI rounds"), ("bilstm", "Vote weights"), ("rdae", "Unit sim")]
)
def test_the_report_in_a_browser_with_no_network(folder, tmp_path, name, own_plot):
    from tests.helpers import mlflow_runs, namespace

    page = aerotune.report(name, tmp_path / "report.html")["output"]
    client, parent, _ = mlflow_runs(name)
    assert [file.path for file in client.list_artifacts(parent.info.run_id)] == ["report.html"]
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    # Inside the namespace it runs as root, which Chromium allows only without its sandbox.
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = subprocess.run(
        [*namespace("--net"), browser, *flags, "--dump-dom", page], capture_output=True, text=True, timeout=120
    ).stdout
    assert all(part in dom for part in ("won, of", "Leaderboard", "Settings and scores", "Scores by group", own_plot))
    assert "<script" not in dom.replace(f'alt="{HOSTILE["ball"]}', "") and 'src="http' not in dom
    assert name != "rwi-lstm" or ("<td>&lt;script&gt;alert(1)&lt;/script&gt;</td>" in dom and "Importance" in dom)


def test_the_ui_lists_the_sweeps(folder):
    port = free_port()
    server = launch("ui", "--port", port, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: listens(port))
        answer = requests.get(f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/search?max_results=9", timeout=60)
        assert "bilstm" in {experiment["name"] for experiment in answer.json()["experiments"]}
        assert "Cannot listen" in cli("ui", "--port", port, code=2).stderr
    finally:
        server.terminate()
        server.wait(30)
