"""Scores a search's winner and the baselines on test, and keeps what the report needs."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from aerotune.arrays import from_bytes, to_bytes
from aerotune.errors import AerotuneError
from aerotune.platform.evaluation import assess, fixed_baseline, group_scores, trivial_baseline
from aerotune.platform.record import Record, Trial, pareto_front
from aerotune.platform.sweep import Sweep
from aerotune.platform.tasks.base import PARTS, Part, Scored, Task
from aerotune.search_spaces.ranges import searched
from aerotune.trainables.exhibits import Bars
from aerotune.trainables.model import Model

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient

_GROUPS_SHOWN = 20


def trained_model(sweep: Sweep, record: Record, trial: Trial) -> Model:
    return sweep.model(trial.params, from_bytes(record.state(trial.number, trial.best_step) or b""))


def record_predictions(record: Record, part: Part) -> Scored:
    """The winner's outputs, as they were scored."""
    stored = from_bytes(record.attachment(part) or b"")
    return Scored(stored["rows"], stored["outputs"])


def _by_group(task: Task, scored: Scored, metric: str) -> Bars:
    scores = sorted(group_scores(task, scored, metric).items(), key=lambda entry: entry[1])
    title = "Scores by group" + (
        f": the worst {_GROUPS_SHOWN} of {len(scores):,}" if len(scores) > _GROUPS_SHOWN else ""
    )
    names, values = zip(*scores[:_GROUPS_SHOWN], strict=True)
    return Bars(title, task.group_metric(metric), names, values)


def conclude(pool: "PoolClient", sweep: Sweep, record: Record, data: Any, best: Trial) -> dict[str, Any]:
    task, metric, cheap, trials = sweep.task, sweep.metric, sweep.method.cheap_baseline, record.trials()
    model = trained_model(sweep, record, best)
    predictions = {part: task.predict(pool, model, part) for part in PARTS}
    for part, scored in predictions.items():
        record.attach(part, to_bytes({"rows": scored.rows, "outputs": scored.outputs}))
    by_group = [_by_group(task, predictions["test"], metric)] if task.population.group_columns else []
    record.note(exhibits=[asdict(exhibit) for exhibit in (*task.exhibits(predictions["test"]), *by_group)])
    assessment = assess(task, predictions, metric)
    record.save_test_scoring(sweep.file.method, best, assessment["test"])
    baselines, notes = {"trivial": trivial_baseline(task)}, list(task.remarks())
    try:
        baselines[cheap] = fixed_baseline(pool, task, data, cheap)
    except AerotuneError as error:
        notes.append(str(error))
    for name, scores in baselines.items():
        record.save_test_scoring(name, None, scores["test"])
        if scores["test"][metric] > assessment["test"][metric]:
            notes.append(f"The {name} baseline beats the winner on test.")
    if failed := [trial for trial in trials if trial.status == "failed"]:
        notes.append(f"{len(failed)} of {len(trials)} trials failed. Trial {failed[0].number}: {failed[0].error}.")
    counts = Counter(trial.status for trial in trials)
    chosen = {"trial": best.number, "step": best.best_step, "params": best.params, "training_seconds": best.seconds}
    return {
        "name": sweep.file.name,
        "method": sweep.file.method,
        "metric": metric,
        "held_out": task.held_out,
        "trials": {status: counts[status] for status in ("complete", "pruned", "failed")},
        "optimizer_steps": sum(trial.optimizer_steps for trial in trials),
        "searched": list(searched(sweep.space)),
        "best": chosen | assessment,
        "baselines": baselines,
        "front": [
            {"trial": trial.number, metric: trial.score, sweep.file.search.cost: trial.cost}
            for trial in pareto_front(trials)
        ],
        "notes": notes,
    }
