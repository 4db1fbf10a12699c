"""How soon `aerotune run` has the validation score that the tuned peer, with ASHA, has after ten minutes on CWRU.

Usage: python -m benchmarks.time_to_score [GROUP ...]. Both clocks start with the command, and no features are cached.
"""

import json
import subprocess
import sys
import time

import numpy as np

from aerotune.platform.record import Record
from benchmarks.common import real_data, sweep, sweep_file, workspace
from benchmarks.tables import print_table

PEER_SECONDS, OUR_SECONDS, SEEDS = 600, 120, range(5)
HELD_OUT = {"load": 3, "fault_size": 21}


def race(folder, cwru, group, seed):
    sections = {"method": "rwi-lstm", "data": {"path": cwru / "manifest.csv", "group": group}}
    sections |= {"split": {"test": [HELD_OUT[group]]}}
    search = {"seed": seed, "trials": 10_000, "minutes": OUR_SECONDS / 60}
    file = sweep_file(folder, "peer", **sections, search=search)
    command = [sys.executable, "-m", "benchmarks.asha_peer", file, str(PEER_SECONDS)]
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode:
        raise RuntimeError(ran.stderr)
    times, scores, trials = np.array(json.loads(ran.stdout.splitlines()[-1])).T
    goal, began = scores.max() - 1e-9, time.time()
    sweep(folder, "ours", **sections, search=search | {"target": goal})
    with Record(folder / "home/sweeps/ours/record.db") as record:
        ours = record.trials()
        steps = [step for trial in ours for step in record.steps(trial.number)]
    found = [(step.time - began, step.metrics["validation_balanced_accuracy"]) for step in steps]
    needed = min((at for at, score in found if score >= goal), default=np.inf)
    paces = len(times) / times.max(), len(found) / max(found)[0]
    return [
        f"seed {seed}",
        scores.max(),
        f"{times[scores >= goal].min():.0f}",
        int(trials.max()),
        max(score for _, score in found),
        f"{needed:.0f}" if needed < np.inf else f"over {OUR_SECONDS}",
        f"{PEER_SECONDS / needed:.1f}x" if needed < np.inf else "",
        "{:.0f}, {:.0f}".format(*paces),
    ]


if __name__ == "__main__" and (data := real_data("cwru")):
    for held_out in sys.argv[1:] or HELD_OUT:
        rows = []
        for number in SEEDS:
            with workspace() as scratch:
                rows.append(race(scratch, data, held_out, number))
            print(*rows[-1], sep=" | ", file=sys.stderr)
        header = ["the peer's score", "first had at, s", "its trials", "aerotune's score", "had the peer's at, s"]
        print_table([f"By {held_out}", *header, "600 s over that", "rounds a second: peer, aerotune"], rows)
