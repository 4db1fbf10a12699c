"""A comparison's tables and plots, written to a folder and logged to MLflow."""

import shutil
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from aerotune.errors import AerotuneError
from aerotune.platform.home import Home
from aerotune.platform.sweep import Sweep
from aerotune.platform.tracking import experiment_id, metric_name, mlflow_errors, open_client
from aerotune.trainables.exhibits import Bars, Exhibit, Plot, Series, Table

# For each study and label, the test scores of each seed.
Rows = dict[tuple[str, str], list[dict[str, float]]]


def _summarise(rows: Rows) -> Iterator[dict[str, Any]]:
    studies = list(dict.fromkeys(study for study, _ in rows))
    for (study, label), seeds in sorted(rows.items(), key=lambda entry: studies.index(entry[0][0])):
        values = {name: [scores[name] for scores in seeds] for name in seeds[0]}
        mean = {name: float(np.mean(each)) for name, each in values.items()}
        deviation = {name: float(np.std(each, ddof=1)) if len(each) > 1 else 0.0 for name, each in values.items()}
        yield {"study": study, "label": label, "seeds": len(seeds), "mean": mean, "deviation": deviation}


def _exhibits(metric: str, rows: list[dict[str, Any]], curves: dict[str, tuple[Series, Series]]) -> Iterator[Exhibit]:
    names = list(rows[0]["mean"])
    header = ["study", "label", "seeds", *(f"{name}_{kind}" for name in names for kind in ("mean", "deviation"))]
    body = [
        [
            row["study"],
            row["label"],
            row["seeds"],
            *(row[kind].get(name) for name in names for kind in ("mean", "deviation")),
        ]
        for row in rows
    ]
    yield Table("Comparison", [header, *body])
    for study in dict.fromkeys(row["study"] for row in rows):
        own = [row for row in rows if row["study"] == study]
        means, deviations = ([row[kind][metric] for row in own] for kind in ("mean", "deviation"))
        yield Bars(
            study.capitalize(), f"test {metric}, mean and deviation", [row["label"] for row in own], means, deviations
        )
    yield Plot("Training loss of each winner", "epoch", "loss", [loss for loss, _ in curves.values() if len(loss.x)])
    yield Plot("Validation score of each winner", "step", metric, [score for _, score in curves.values()])


def publish(
    sweep: Sweep, seeds: int, rows: Rows, curves: dict[str, tuple[Series, Series]], more: list[Exhibit]
) -> dict[str, Any]:
    from aerotune.platform.plots import save

    home, name, summary, notes = Home.current(), sweep.file.name, list(_summarise(rows)), []
    folder = home.folder / "comparisons" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for exhibit in (*_exhibits(sweep.metric, summary, curves), *more):
        save(exhibit, folder)
    facts = {
        "name": name,
        "method": sweep.file.method,
        "metric": sweep.metric,
        "held_out": sweep.task.held_out,
        "seeds": seeds,
        "trials": sweep.trials,
    }
    try:
        with mlflow_errors(home):
            from mlflow.entities import Metric, Param

            client, now = open_client(home), int(1000 * time.time())
            run = client.create_run(experiment_id(client, f"{name}.compare", home), run_name="comparison").info.run_id
            metrics = [
                Metric(
                    "/".join(metric_name(part)[:60] for part in (row["study"], row["label"], score, kind)),
                    value,
                    now,
                    0,
                )
                for row in summary
                for kind in ("mean", "deviation")
                for score, value in row[kind].items()
            ]
            client.log_batch(run, metrics, [Param(key, str(value)) for key, value in facts.items()], synchronous=True)
            client.log_artifacts(run, str(folder))
            client.set_terminated(run)
    except AerotuneError as error:
        notes.append(str(error))
    tables = {exhibit.title: exhibit.rows for exhibit in more if isinstance(exhibit, Table)}
    return facts | {"rows": summary, "tables": tables, "folder": str(folder), "notes": notes}
