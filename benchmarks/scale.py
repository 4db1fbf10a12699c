"""The platform's own limits, and the papers' full sizes. Usage: python -m benchmarks.scale [STUDY ...]"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import h5py
import numpy as np
import pandas as pd
import psutil

from aerotune.platform.record import Record, Trial
from benchmarks.common import aerotune, peak_memory, start, sweep_file, workspace
from benchmarks.idle_method import SETTINGS, quality
from benchmarks.tables import print_table

SPACE = {name: {"uniform": [0, 1]} for name in SETTINGS}


def _idle(folder, name, params, search):
    shutil.copy(Path(__file__).with_name("idle_method.py"), folder)
    np.savez(folder / "data.npz", x=np.random.default_rng(0).normal(size=(400, 2, 2)), label=np.arange(400) % 2)
    data = {"path": "data.npz", "kind": "sequences"}
    return sweep_file(
        folder, name, method="idle_method:Idle", data=data, params=params, search=search | {"prune": False}
    )


def _trials(folder, name):
    with Record(folder / "home/sweeps" / name / "record.db") as record:
        return record.trials()


def _timed(folder, *arguments):
    began = time.perf_counter()
    peak = peak_memory(start(folder, *arguments, stderr=subprocess.DEVNULL))
    return time.perf_counter() - began, peak / 2**30


def in_flight(folder):
    """171 trials of 3 folds keep 513 fits in flight. The pace is the extra time of a longer command."""
    rows = []
    for rounds, counts in ((4, (342, 1368)), (40, (171, 513))):
        params = {"fits": 3, "rounds": rounds, "sleep": 0.0001, "x0": SPACE["x0"]}
        runs = [
            _timed(folder, "run", _idle(folder, f"{rounds}-{count}", params, {"trials": count, "in_flight": 171}))
            for count in counts
        ]
        rows.append(
            [
                f"{rounds} rounds x 3 folds",
                round(3 * rounds * (counts[1] - counts[0]) / (runs[1][0] - runs[0][0])),
                runs[1][1],
            ]
        )
    print_table(["513 sleeping fits in flight", "fits a second", "peak GB, all processes"], rows)


def _seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def long_sweep(folder):
    run = start(folder, "run", _idle(folder, "long", SPACE, {"trials": 5000}), stderr=subprocess.DEVNULL)
    driver, peak = psutil.Process(run.pid), 0
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, driver.memory_info().rss)
        time.sleep(0.5)
    ends = sorted(trial.ended for trial in _trials(folder, "long"))
    early, late = ends[999] - ends[499], ends[4999] - ends[4499]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server, answer = start(folder, "ui", "--port", port, stderr=subprocess.DEVNULL), None
    while answer is None:
        with suppress(OSError):
            answer = urlopen(f"http://127.0.0.1:{port}/health")
        time.sleep(0.5)
    query = json.dumps({"experiment_ids": ["1"], "max_results": 100}).encode()
    request = Request(
        f"http://127.0.0.1:{port}/ajax-api/2.0/mlflow/runs/search", query, {"Content-Type": "application/json"}
    )
    urlopen(request).read()
    listing = _seconds(lambda: urlopen(request).read())
    server.terminate()
    server.wait()
    report = aerotune(folder, "report", "long", "-o", os.environ.get("REPORT", folder / "report.html"))["seconds"]
    rows = [
        ["trials 500 to 1,000, seconds", early],
        ["the last 500, seconds", late],
        ["ratio", late / early],
        ["the driver's peak, GB", peak / 2**30],
    ]
    rows += [
        ["`status`, seconds", aerotune(folder, "status")["seconds"]],
        ["the MLflow UI's list of runs, seconds", listing],
        ["`report`, seconds", report],
    ]
    print_table(["5,000 trials, TPE, 12 settings", ""], rows)


def bounded_history(folder):
    from aerotune.platform.sampler import HISTORY, Sampler
    from aerotune.platform.sweep import open_sweep

    rows = []
    for title, kind, history in (
        (f"TPE, bounded at {HISTORY}", "tpe", HISTORY),
        ("TPE, whole history", "tpe", 10**9),
        ("random", "random", HISTORY),
    ):
        best, began = [], time.perf_counter()
        for seed in range(3):
            sampler, values = (
                Sampler(open_sweep(_idle(folder, "any", SPACE, {"seed": seed, "sampler": kind})), [], history),
                [],
            )
            for number in range(1000):
                params = sampler.suggest(number)
                values.append(quality(params))
                sampler.tell(Trial(number, params, 1, "complete", number, values[-1:], ended=1))
            best.append(max(values))
        rows.append([title, f"{np.mean(best):.3f} ± {np.std(best, ddof=1):.3f}", time.perf_counter() - began])
    print_table(["1,000 trials, 3 seeds", "best value", "seconds"], rows)


def paper_sizes(folder):
    """Generated noise with a tone for each class, in the layouts and at the sizes of the papers' own data."""
    random, rows = np.random.default_rng(0), []
    (hit := folder / "hit").mkdir()
    for number, (count, label) in enumerate(((504, 0), (504, 0), (504, 1), (450, 1), (450, 2)), 1):
        segments = np.lib.format.open_memmap(
            hit / f"data{number}.npy", "w+", float if number < 5 else np.float32, (count, 8, 20480)
        )
        for row, segment in enumerate(segments):
            segment[:6] = random.standard_normal((6, 20480), np.float32) + label * np.sin(0.3 * np.arange(20480))
            segment[6, :2], segment[7, 0] = 1000 + 100 * (row // 18), label
    del segments, segment
    (airbus := folder / "airbus").mkdir()
    anomalies = np.arange(594) % 2
    for name, labels in (("dftrain", np.zeros(1677)), ("dfvalid", anomalies)):
        with h5py.File(airbus / f"{name}.h5", "w") as file:
            noise = random.standard_normal((len(labels), 61440), np.float32)
            file[f"{name}/axis1"], file[f"{name}/block0_values"] = (
                np.arange(len(labels)),
                noise + labels[:, None] * np.sin(0.3 * np.arange(61440)),
            )
    del noise
    pd.DataFrame({"seqID": range(594), "anomaly": anomalies}).to_csv(airbus / "dfvalid_groundtruth.csv", index=False)
    for method, data in (("rwi-lstm", hit), ("bilstm", airbus)):
        file = sweep_file(folder, data.name, method=method, preset="paper", data={"path": data, "layout": data.name})
        rows.append(
            [
                f"{method} on {data.name}",
                sum(path.stat().st_size for path in data.iterdir()) / 2**30,
                *_timed(folder, "run", file),
            ]
        )
    print_table(["the `paper` preset", "GB of files", "seconds", "peak GB, all processes"], rows)


def commands(folder):
    (folder / "bad.yaml").write_text("method: rwi-lstm\ndata: {path: x}\nparams: {hiden: 3}\n")
    calls = {"`--help`": ["--help"], "`status`": ["status"], "a misspelt sweep file": ["run", folder / "bad.yaml"]}
    rows = [
        [
            name,
            min(
                _seconds(lambda own=own: start(folder, *own, stderr=subprocess.DEVNULL).communicate()) for _ in range(3)
            ),
        ]
        for name, own in calls.items()
    ]
    print_table(["command", "seconds"], rows)


STUDIES = {study.__name__: study for study in (commands, in_flight, long_sweep, bounded_history, paper_sizes)}

if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        with workspace() as scratch:
            STUDIES[study](scratch)
