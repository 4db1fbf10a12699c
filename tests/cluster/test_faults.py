"""Sweeps that lose nothing when processes, MLflow or the disk fail."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import suppress

import psutil

import aerotune
from tests.cluster.lab import BIN
from tests.helpers import (
    AEROTUNE,
    ROOT,
    alive,
    assert_mirrored,
    cli,
    cli_json,
    end_tree,
    free_port,
    launch,
    listens,
    namespace,
    outcome,
    steps_done,
    sweep_file,
    titled,
    trials_of,
    wait_for,
)


def test_twenty_kills_of_the_driver_and_twenty_of_workers(tmp_path, slow):
    sections = slow | {"params": {"rounds": 9}, "search": {"trials": 90, "in_flight": 4}}
    file, chance, seen = sweep_file(tmp_path / "work", **sections), random.Random(0), []
    for kill in range(20):
        run, before = launch("run", file), steps_done("sweep")
        if kill % 4:
            wait_for(lambda before=before: steps_done("sweep") > before)
        time.sleep(chance.uniform(0, 0.5 if kill % 4 else 5))
        family, seen = run.children(recursive=True), [trial.values for trial in trials_of("sweep")]
        assert run.poll() is None
        # Now and then the whole machine goes, and with it the process that writes to MLflow.
        end_tree(run) if kill % 3 == 0 else run.kill()
        run.wait()
        wait_for(lambda family=family: not alive(family), 30)
        assert all(now.values[: len(then)] == then for now, then in zip(trials_of("sweep"), seen, strict=False))

    run = launch("run", file, "--json")
    for kill in range(20):
        before = steps_done("sweep")
        wait_for(lambda before=before: steps_done("sweep") > before or run.poll() is not None)
        assert run.poll() is None, run.communicate()
        time.sleep(chance.uniform(0, 0.2))
        title = ("ray::CohortTrainable", "ray::_Inner") if kill % 5 == 4 else "ray::Worker"
        with suppress(psutil.NoSuchProcess):
            chance.choice(wait_for(lambda title=title: titled(run.children(recursive=True), title))).kill()
    output, errors = run.communicate(timeout=300)
    assert run.returncode == 0, errors
    assert json.loads(output)["trials"]["failed"] == 0

    cli("run", sweep_file(tmp_path / "work", "undisturbed", **sections))
    assert len(trials_of("sweep")) == 90 and outcome("sweep") == outcome("undisturbed")
    assert_mirrored("sweep")


def test_mlflow_catches_up_after_a_minute_down_and_after_staying_down(tmp_path, slow, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:s3cret@127.0.0.1:{port}")

    def start_server():
        command = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--port",
            str(port),
            "--workers",
            "1",
            "--backend-store-uri",
            f"sqlite:///{tmp_path}/team.db",
        ]
        variables = {"PATH": f"{BIN}:{os.environ['PATH']}", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = psutil.Popen(
            command, cwd=tmp_path, env=os.environ | variables, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        wait_for(lambda: listens(port))
        return server

    file = sweep_file(
        tmp_path / "work",
        **slow,
        params={"pause": 0.8},
        resources={"workers": 2},
        search={"trials": 20, "prune": False},
    )
    server = start_server()
    try:
        run = launch("run", file, "--json")
        wait_for(lambda: steps_done("sweep") > 8)
        end_tree(server)
        before = steps_done("sweep")
        time.sleep(60)
        assert steps_done("sweep") > before + 20 and run.poll() is None
        server = start_server()
        assert not any("behind" in note for note in json.loads(run.communicate()[0])["notes"])
        assert_mirrored("sweep", f"http://127.0.0.1:{port}")

        end_tree(server)
        ran = cli("run", file, "--trials", 21)
        assert (
            "is behind" in ran.stdout
            and "s3cret" not in ran.stdout + ran.stderr + cli("promote", "sweep", code=1).stderr
        )
        server = start_server()
        cli("promote", "sweep")
        assert_mirrored("sweep", f"http://127.0.0.1:{port}")
    finally:
        end_tree(server)


def test_a_full_disk_is_a_clear_error_and_the_sweep_resumes(tmp_path, slow, home):
    sections = slow | {"params": {"hidden": 64}, "search": {"trials": 24, "prune": False}}
    file, script = (
        sweep_file(tmp_path / "work", **sections),
        'mount -t tmpfs -o size=64m none "$0" && echo && exec sleep infinity',
    )
    home.mkdir()
    keeper = psutil.Popen([*namespace("--mount"), "sh", "-c", script, home], stdout=subprocess.PIPE)
    keeper.stdout.readline()
    # The small disk, as the commands see it, from outside their namespace.
    inside = ["nsenter", "-t", str(keeper.pid), "-m", *(["-U", "--preserve-credentials"] if os.geteuid() else [])]
    try:
        run = launch("run", file, prefix=inside)
        wait_for(lambda: any(sweep["best"] for sweep in cli_json("status", prefix=inside)["sweeps"]))
        subprocess.run([*inside, "sh", "-c", 'cat /dev/zero > "$0/filler"', home], capture_output=True)
        errors = run.communicate(timeout=120)[1]
        assert run.returncode == 1 and "disk is full" in errors and "Traceback" not in errors
        subprocess.run([*inside, "rm", home / "filler"], check=True)
        cli("run", file, prefix=inside)
        subprocess.run([*inside, "cp", "-r", home, tmp_path / "copy"], check=True)
    finally:
        end_tree(keeper)
    home.rmdir()
    (tmp_path / "copy").rename(home)
    cli("run", sweep_file(tmp_path / "work", "undisturbed", **sections))
    assert outcome("sweep") == outcome("undisturbed")
    assert_mirrored("sweep")


def test_under_uv_run(tmp_path, slow):
    file = sweep_file(tmp_path / "work", **slow)
    (tmp_path / "work/pyproject.toml").write_text('[project]\nname = "study"\nversion = "1"\n')
    command = [
        sys.executable,
        "-m",
        "uv",
        "run",
        "--active",
        "--no-sync",
        "--offline",
        "python",
        *AEROTUNE[1:],
        "run",
        file.name,
    ]
    ran = subprocess.run(
        command, cwd=file.parent, env=os.environ | {"VIRTUAL_ENV": sys.prefix}, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert aerotune.status("sweep")["state"] == "finished"


def test_the_example_notebook_sweeps_twice_in_one_kernel(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert (
        aerotune.status("tour")["trials"] != {"complete": 0, "pruned": 0, "failed": 0} and len(trials_of("tour")) == 12
    )
    assert not [
        output for cell in notebook.cells for output in cell.get("outputs", ()) if output.get("name") == "stderr"
    ]
