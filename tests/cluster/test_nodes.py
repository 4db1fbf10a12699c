"""Ray clusters of several hosts that share no data folder."""

import json
import time
from itertools import combinations
from pathlib import Path

import pytest

from aerotune.data.bearing_simulator import simulate_bearings
from aerotune.data.fleet_simulator import data_section, simulate_fleet
from tests.helpers import (
    assert_mirrored,
    cli,
    cli_json,
    end_tree,
    launch,
    outcome,
    own_method,
    steps_done,
    sweep_file,
    wait_for,
)


def fits(log):
    lines = (log / "fits.jsonl").read_text().splitlines() if (log / "fits.jsonl").exists() else []
    return [json.loads(line) for line in lines]


def overlap(log):
    pairs = combinations(fits(log), 2)
    return any(a["pid"] != b["pid"] and a["began"] < b["ended"] and b["began"] < a["ended"] for a, b in pairs)


@pytest.fixture
def team_server(lab):
    """MLflow on PostgreSQL, on a host of its own, which alone can see the artifacts."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or pytest.skip("needs PostgreSQL")
    store, as_nobody = lab.host("store"), ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    store.run(*as_nobody, programs / "initdb", "-D", "/mnt/db", "-U", "mlflow", "--auth=trust")
    store.start(*as_nobody, programs / "postgres", "-D", "/mnt/db", "-k", "/mnt")
    wait_for(lambda: store.run(programs / "pg_isready", "-h", "127.0.0.1", check=False).returncode == 0)
    places = [
        "--backend-store-uri",
        "postgresql+psycopg2://mlflow@127.0.0.1/postgres",
        "--artifacts-destination",
        "/mnt/artifacts",
    ]
    store.start(
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false", "mlflow", "server", "--host", store.address, "--workers", 1, *places
    )
    wait_for(lambda: store.listens(5000))
    return f"http://{store.address}:5000"


def test_three_nodes_and_a_team_server_run_every_method(lab, team_server, tmp_path, slow, home, monkeypatch):
    work = tmp_path / "work"
    home.mkdir()
    head = lab.ray_node("head")
    workers = [lab.ray_node(name, head, hidden=(work, home)) for name in ("first", "second")]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team_server)
    monkeypatch.setenv("RAY_ADDRESS", f"{head.address}:6379")
    assert workers[0].run("ls", work).stdout == ""
    checked = cli_json("cluster", "check", prefix=head.prefix)
    assert [node["ok"] for node in checked["nodes"]] == [True] * 3

    bearings = {
        "path": simulate_bearings(work / "bearings", bearings=200, recordings=1, seconds=0.25),
        "group": "bearing",
    }
    sweeps = {
        "rwi": {"method": slow["method"], "data": bearings, "params": {"window": 512, "pause": 0.5, "rounds": 10}},
        "ensemble": {
            "method": own_method(work, "SlowEnsemble"),
            "data": bearings,
            "params": {"representation": "spectra", "steps": 4, "pause": 2},
        },
        "indicator": {"method": "rdae", "data": data_section(simulate_fleet(work / "fleet", 8, 20, 600), "dp")},
    }
    for name, sections in sweeps.items():
        (tmp_path / name).mkdir()
        if "params" in sections:
            sections["params"]["log"] = tmp_path / name
        # With one trial, fits that overlap can only be folds of a round, or members of an ensemble.
        result = cli_json("run", sweep_file(work, name, **sections), "--trials", 1, prefix=head.prefix)
        assert result["trials"]["complete"] == 1 and not any("behind" in note for note in result["notes"])
        cli("promote", name, "--force", "--reason", "a tiny preset", prefix=head.prefix)
        assert cli_json("predict", name, sections["data"]["path"], prefix=head.prefix)["rows"] >= 200
    assert overlap(tmp_path / "rwi") and overlap(tmp_path / "ensemble")
    assert {fit["host"] for fit in fits(tmp_path / "rwi")} == {"head", "first", "second"}
    # A teammate, with nothing but the server.
    assert cli_json("history", "rwi", prefix=workers[0].prefix)["champion"] == 1
    assert not (home / "mlflow.db").exists() and not (home / "artifacts").exists()


def test_the_pool_follows_nodes_that_join_and_die(lab, tmp_path, slow):
    sections = slow | {"params": {"pause": 0.15, "log": tmp_path}, "search": {"trials": 20, "prune": False}}
    head = lab.ray_node("head", cpus=0)
    first = lab.ray_node("first", head, hidden=[tmp_path / "work"])
    run = launch(
        "run", sweep_file(tmp_path / "work", **sections), "--address", f"{head.address}:6379", prefix=head.prefix
    )
    wait_for(lambda: steps_done("sweep"))
    asked = "import ray; ray.init('auto'); print([a['State'] for a in ray._private.state.actors().values()])"
    # A worker that waits for a place is what the autoscaler sees as demand.
    wait_for(lambda: "PENDING_CREATION" in head.run("python", "-c", asked).stdout)
    lab.ray_node("second", head, hidden=[tmp_path / "work"])
    wait_for(lambda: "second" in {fit["host"] for fit in fits(tmp_path)})
    # It holds the prepared data, which must be made again.
    first.power_off()
    assert run.poll() is None
    errors = run.communicate(timeout=300)[1]
    assert run.returncode == 0, errors
    cli("run", sweep_file(tmp_path / "work", "undisturbed", **sections))
    assert outcome("sweep") == outcome("undisturbed")
    assert_mirrored("sweep")


def test_sweeps_share_logical_gpus_and_idle_workers_let_go(lab, tmp_path, slow):
    head = lab.ray_node("head", cpus=4, gpus=2)
    free = "import ray; ray.init('auto'); print(ray.available_resources().get('GPU', 0))"

    def start(name, **params):
        (tmp_path / name).mkdir()
        file = sweep_file(
            tmp_path / "work", name, **slow, params=params | {"log": tmp_path / name}, search={"trials": 9999}
        )
        return launch("run", file, "--address", f"{head.address}:6379", prefix=head.prefix)

    first = start("first", pause=0.3)
    wait_for(lambda: len({(fit["pid"], fit["gpus"]) for fit in fits(tmp_path / "first")}) == 2)
    assert {(fit["device"], fit["gpus"]) for fit in fits(tmp_path / "first")} == {("cuda", "0"), ("cuda", "1")}
    second = start("second", pause=0.3)
    wait_for(lambda: fits(tmp_path / "second"), 60)
    done = len(fits(tmp_path / "first"))
    wait_for(lambda: len(fits(tmp_path / "first")) > done)
    end_tree(first)
    wait_for(lambda: len({fit["gpus"] for fit in fits(tmp_path / "second")}) == 2, 60)
    # A driver that hands out no work leaves its workers idle.
    second.suspend()
    time.sleep(25)
    wait_for(lambda: float(head.run("python", "-c", free).stdout.split()[-1]) == 2, 35)
    second.resume()
    done = steps_done("second")
    wait_for(lambda: steps_done("second") > done + 8)
    end_tree(second)


def test_a_detached_job_is_followed_and_promoted_from_another_host(lab, tmp_path, slow):
    file = sweep_file(tmp_path / "work", **slow | {"data": slow["data"] | {"path": "data.npz"}})
    head, laptop = lab.ray_node("head", cpus=2, hidden=[tmp_path / "work"], dashboard=True), lab.host("laptop")
    address = ["--address", f"http://{head.address}:8265"]
    assert cli_json("run", file, *address, "--detach", prefix=laptop.prefix)["job"]

    def remotely(*command):
        return json.loads(
            cli("cluster", "submit", *address, "--folder", file.parent, "--", *command, prefix=laptop.prefix).stdout
        )

    wait_for(lambda: [sweep["state"] for sweep in remotely("status")["sweeps"]] == ["finished"])
    assert sum(cli_json("run", file, *address, "--trials", 5, prefix=laptop.prefix)["trials"].values()) == 5
    assert remotely("promote", "sweep")["promoted"]
