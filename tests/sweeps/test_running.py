"""`run`, `status`, `stop` and `clean`, as a user meets them."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import aerotune
from tests.helpers import (
    AEROTUNE,
    alive,
    assert_mirrored,
    cli,
    cli_json,
    launch,
    mlflow_runs,
    namespace,
    outcome,
    own_method,
    record,
    sequences,
    steps_done,
    sweep_file,
    trials_of,
    wait_for,
)


@pytest.fixture
def data(tmp_path):
    return sequences(tmp_path / "data.npz", rows=600, signal=0.4)


def test_a_sweep_from_start_to_prediction(tmp_path, bearings, monkeypatch):
    """In a folder with spaces and accents, inside a Slurm job's environment."""
    folder = tmp_path / "essais d'été 100%"
    file = sweep_file(folder, "paliers é", data=bearings, params={"features": "envelope", "window": 2048, "epochs": 10})
    monkeypatch.delenv("AEROTUNE_HOME")
    slurm = {
        "SLURM_NTASKS": "4",
        "SLURM_JOB_ID": "7",
        "SLURM_JOB_NAME": "job",
        "SLURM_PROCID": "2",
        "SLURM_NODELIST": "n[1-2]",
    }
    assert "validation 3" in cli("check", file, cwd=folder).stdout
    file.write_text(file.read_text() + "  engine: {choice: [fused, lightning]}\n")
    ran = cli("run", file, cwd=folder, env=os.environ | slurm)
    assert all(
        part in ran.stdout
        for part in ("Winner: trial", "95% intervals", "logistic baseline", "Next: aerotune promote 'paliers é'")
    )
    assert all(line.startswith("paliers é: ") for line in ran.stderr.splitlines())
    result = cli_json("run", file, cwd=folder)
    assert result["trials"]["failed"] == 0 and result["optimizer_steps"] > 0
    cli("promote", "paliers é", cwd=folder)
    lines = cli("predict", "models:/paliers é@champion", bearings["path"], cwd=folder).stdout.splitlines()
    assert lines[0] == "id,prediction,p_ball,p_healthy,p_inner,p_outer,model_version" and len(lines) == 65
    assert sorted(path.name for path in folder.iterdir()) == [".aerotune", file.name]
    monkeypatch.setenv("AEROTUNE_HOME", str(folder / ".aerotune"))
    from aerotune.platform.home import Home
    from aerotune.platform.tracking import own_uri

    assert_mirrored("paliers é", own_uri(Home.current()))
    _, parent, [child, *_] = mlflow_runs("paliers é", own_uri(Home.current()))
    assert parent.data.metrics["test_auc"] == result["best"]["test"]["auc"]
    assert "fold_2_leaky_accuracy" in child.data.metrics and child.data.params["window"] == "2048"
    assert {"aerotune.data_fingerprint", "aerotune.seed", "aerotune.versions"} <= set(child.data.tags)


def test_a_diverging_trial_fails_and_the_sweep_goes_on(tmp_path, data):
    params, search = {"learning_rate": {"choice": [0.01, 1e9]}}, {"sampler": "grid"}
    result = aerotune.run(sweep_file(tmp_path, data=data, params=params, search=search))
    assert result["trials"] == {"complete": 1, "pruned": 0, "failed": 1} and "diverged" in result["notes"][-1]
    assert_mirrored("sweep")


def test_a_hopeless_sweep_stops_early_and_starts_afresh_once_mended(tmp_path, data):
    file = sweep_file(tmp_path, method=own_method(tmp_path, "SlowRwi"), data=data, params={"trouble": "always"})
    errors = cli("run", file, "--trials", 500, code=1).stderr
    assert "a bug in the user's code" in errors and "See own_methods.py, line" in errors
    # The 32 that were in flight, and those opened before the eighth failure.
    assert len(trials_of("sweep")) <= 40
    (tmp_path / "log").mkdir()
    params = {"trouble": "memory", "log": tmp_path / "log", "rounds": 1}
    file = sweep_file(tmp_path, method=own_method(tmp_path, "SlowRwi"), data=data, params=params)
    # Now every fit runs out of memory once, and is tried again.
    assert cli_json("run", file, "--trials", 2)["trials"] == {"complete": 2, "pruned": 0, "failed": 0}


def test_bad_input_exits_2_before_ray_is_even_imported(tmp_path):
    file = sweep_file(tmp_path, data=sequences(tmp_path / "d.npz", x=np.full((300, 4, 5), np.nan)))
    ran = cli("run", file, "--json", code=2, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "NaN" in json.loads(ran.stdout)["error"]
    assert not {line.split("|")[-1].strip() for line in ran.stderr.splitlines()} & {"ray", "torch", "mlflow", "optuna"}


def test_extending_changing_and_cleaning(tmp_path, data):
    def file(rounds, name="sweep", **search):
        return sweep_file(
            tmp_path,
            name,
            "plain-lstm",
            data=data,
            params={"rounds": rounds},
            search={"trials": 4, "prune": False, "sampler": "random"} | search,
        )

    aerotune.run(file(2))
    aerotune.run(file(4, trials=6))
    aerotune.run(file(4, "at-once", trials=6))
    assert outcome("sweep") == outcome("at-once")
    assert_mirrored("sweep")
    with pytest.raises(aerotune.InputError, match=r"search.seed was 0 and is now 1.*rounds was 4.*start_from: sweep"):
        aerotune.run(file(3, seed=1))
    best = aerotune.status("sweep")["best"]
    aerotune.run(file(4, "next", seed=1, trials=1, start_from="sweep"))
    assert trials_of("next")[0].params == best["params"]
    assert aerotune.trials("sweep").score.max() == aerotune.study("sweep").best_value == best["validation"]

    assert cli_json("clean", "--dry-run")["bytes"] == cli_json("clean")["bytes"] > 0 == cli_json("clean")["bytes"]
    with pytest.raises(aerotune.InputError, match="dropped"):
        aerotune.promote("sweep", trial=(best["trial"] + 1) % 6)
    assert aerotune.promote("sweep")["promoted"]
    sequences(data["path"], rows=603, signal=0.4)
    with pytest.raises(aerotune.InputError, match=r"the data differs \(3 rows are new and 0 are gone\)"):
        aerotune.run(file(4))


def test_a_time_budget_ends_the_run_with_a_winner(tmp_path, data):
    file = sweep_file(
        tmp_path, method=own_method(tmp_path, "SlowRwi"), data=data, search={"trials": 10_000, "minutes": 0.1}
    )
    result = cli_json("run", file)
    assert result["ended_by"] == "minutes" and sum(result["trials"].values()) == len(trials_of("sweep")) < 200


def test_every_way_of_stopping_is_prompt_resumable_and_leaves_nothing(tmp_path, data):
    sections = {"method": own_method(tmp_path, "SlowRwi"), "data": data, "search": {"trials": 36, "prune": False}}
    file = sweep_file(tmp_path, **sections)
    ways = [
        lambda run: os.killpg(run.pid, signal.SIGINT),
        lambda run: run.terminate(),
        lambda run: cli("stop", "sweep"),
    ]
    for stop in ways:
        before, run = steps_done("sweep"), launch("run", file, start_new_session=True)
        wait_for(lambda before=before: steps_done("sweep") > before)
        family = run.children(recursive=True)
        if stop is ways[0]:
            assert aerotune.status("sweep")["state"] == "running"
            assert "already running" in cli("run", file, code=2).stderr
        began = time.monotonic()
        stop(run)
        errors = run.communicate(timeout=60)[1]
        assert run.returncode == 130 and "Traceback" not in errors and time.monotonic() - began < 15
        assert len(family) > 5 and not alive(family)
        assert aerotune.status("sweep")["state"] == "stopped" and aerotune.clean()["bytes"] == 0
        assert "RUNNING" not in {each.info.status for each in (mlflow_runs("sweep")[1], *mlflow_runs("sweep")[2])}
    cli("run", file)
    cli("run", sweep_file(tmp_path, "undisturbed", **sections))
    assert outcome("sweep") == outcome("undisturbed")
    assert_mirrored("sweep")


WATCHER = """
import json, signal, subprocess, sys, time, psutil
from contextlib import suppress
# A network card and a default route that lead nowhere. Any packet bound for outside is counted on it.
open("/proc/sys/net/ipv6/conf/default/disable_ipv6", "w").write("1")
for step in ("link set lo up", "link add out type veth peer name end", "link set end up",
             "addr add 198.51.100.2/24 dev out", "link set out up", "route add default via 198.51.100.1"):
    subprocess.run(["ip", *step.split()], check=True)
interrupt_after, command = float(sys.argv[1]), sys.argv[2:]
run, began, listeners, family = psutil.Popen(command, stdout=subprocess.DEVNULL), time.monotonic(), set(), set()
while run.poll() is None:
    listeners |= {each.laddr.ip for each in psutil.net_connections("tcp") if each.status == "LISTEN"}
    with suppress(psutil.Error):
        family |= set(run.children(recursive=True))
    if time.monotonic() - began > interrupt_after:
        run.send_signal(signal.SIGINT)
        interrupt_after = float("inf")
    time.sleep(0.1)
left = [each.cmdline() for each in family if each.is_running() and each.status() != "zombie"]
sent = psutil.net_io_counters(pernic=True)["out"].packets_sent
print(json.dumps({"code": run.returncode, "listeners": sorted(listeners), "left": left, "sent": sent}))
"""


@pytest.mark.parametrize("interrupt_after", ["inf", "2", "4"])
def test_a_local_run_stays_on_loopback_and_leaves_no_process(tmp_path, interrupt_after):
    # None of the settings that keep these tests quiet may help the product here.
    plain = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAY_", "MLFLOW_", "DO_NOT_TRACK", "PYTEST", "CI"))
    }
    command = [*namespace("--net"), sys.executable, "-c", WATCHER, interrupt_after, *AEROTUNE, "demo", "--trials", "4"]
    ran = subprocess.run(command, capture_output=True, text=True, env=plain | {"HOME": str(tmp_path)}, timeout=300)
    found = json.loads(ran.stdout)
    assert "Traceback" not in ran.stderr
    assert (found["code"], found["left"], found["sent"]) == (0 if interrupt_after == "inf" else 130, [], 0)
    assert set(found["listeners"]) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert found["listeners"] or interrupt_after != "inf"


def test_two_workers_train_one_model_as_one_does(tmp_path):
    data = sequences(
        tmp_path / "data.npz", rows=960, signal=0.4, split=np.repeat(["train", "validation", "test"], [640, 160, 160])
    )
    sections = {
        "method": own_method(tmp_path, "Dropout"),
        "data": data,
        "params": {"dropout": 0, "learning_rate": 0.01},
    }
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    results = [
        cli_json("run", sweep_file(tmp_path, f"on{count}", resources={"workers_per_fit": count}, **sections))
        for count in (1, 2)
    ]
    from aerotune.arrays import from_bytes

    with record("on1") as one, record("on2") as two:
        np.testing.assert_allclose(
            *(from_bytes(each.state(0, 2))["0/0/layer.weight"] for each in (one, two)), atol=1e-5
        )
        np.testing.assert_allclose(one.steps(0)[1].losses, two.steps(0)[1].losses, rtol=1e-4)
    assert results[0]["optimizer_steps"] == results[1]["optimizer_steps"] == 40
