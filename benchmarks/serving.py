"""Latency and throughput of each demo's model, through the CLI, Python and REST."""

import json
import os
import socket
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import requests

import aerotune as api
from benchmarks.common import aerotune, start, workspace
from benchmarks.tables import print_table


def _seconds(action, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def measure(folder, method):
    demo = aerotune(folder, "demo", method)
    uri, history = demo["promotion"]["uri"], folder / "home/demo" / method / "history"
    manifest = pd.read_csv(history / "manifest.csv")
    manifest[:1].to_csv(history / "one.csv", index=False)
    first = history / manifest.path[0]
    if method == "rdae":
        body = {"dataframe_split": pd.read_parquet(first).to_dict("split", index=False)}
    else:
        x = [np.load(first).tolist()]
        body = {"inputs": x if method == "bilstm" else {"x": x, "rpm": [float(manifest.rpm[0])]}}
    command = aerotune(folder, "predict", uri, history / "one.csv")["seconds"]
    (folder / "home/flights.db").unlink(missing_ok=True)
    one = _seconds(lambda: api.predict(uri, history / "one.csv"), 5)
    many = len(manifest) / _seconds(lambda: api.predict(uri, history / "manifest.csv"))

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server, text, ready = (
        start(folder, "serve", uri, "--port", port, stderr=subprocess.DEVNULL),
        json.dumps(body),
        False,
    )

    def post(_=None):
        requests.post(
            f"http://127.0.0.1:{port}/invocations", text, headers={"Content-Type": "application/json"}
        ).raise_for_status()

    try:
        while not ready and server.poll() is None:
            with suppress(requests.ConnectionError):
                ready = requests.get(f"http://127.0.0.1:{port}/ping").ok
            time.sleep(0.3)
        latency = _seconds(post, 21)
        with ThreadPoolExecutor(4) as clients:
            served = 80 / _seconds(lambda: list(clients.map(post, range(80))))
    finally:
        server.terminate()
        server.wait()
    return [
        method,
        f"{demo['seconds']:.0f}",
        f"{command:.1f}",
        f"{1000 * one:.0f}",
        f"{many:.0f}",
        f"{1000 * latency:.0f}",
        f"{served:.0f}",
    ]


if __name__ == "__main__":
    with workspace() as scratch:
        os.environ["AEROTUNE_HOME"] = str(scratch / "home")
        header = [
            "model",
            "demo, s",
            "CLI, one file, s",
            "Python, one file, ms",
            "Python, files a second",
            "REST, one file, ms",
            "REST, files a second",
        ]
        print_table(header, [measure(scratch, method) for method in ("rwi-lstm", "bilstm", "rdae")])
