"""Mirrors a sweep's record to MLflow: a parent run, and a child run for each trial.

It keeps nothing of its own. It finds its runs again by their tags, and MLflow ignores a metric that it
already has with the same time and step, so catching up after an outage or a kill is safe.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aerotune.platform.home import Home
from aerotune.platform.record import Record, Trial
from aerotune.platform.tracking import experiment_id, metric_name

if TYPE_CHECKING:
    from mlflow import MlflowClient

# A running trial's new steps wait this long, so that a quick trial costs MLflow one batch.
_BATCH_SECONDS = 5
_SWEEP_TAG, _TRIAL_TAG, _STATUS_TAG, _STEPS_TAG = (
    f"aerotune.{name}" for name in ("sweep_id", "trial", "status", "steps")
)
_RUN_STATUS = {"running": "RUNNING", "stopped": "KILLED", "failed": "FAILED"}


@dataclass
class _Child:
    run_id: str
    status: str = "RUNNING"
    steps: int = 0
    described: bool = False


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


class Mirror:
    def __init__(self, client: "MlflowClient", record: Record, home: Home) -> None:
        self._client, self._record = client, record
        self._sweep_id = record.fact("id")
        self.experiment = experiment_id(client, record.fact("experiment"), home)
        self._provenance = {f"aerotune.{name}": str(value) for name, value in record.fact("provenance").items()}
        self._revision, self._parent_state = 0, None
        self._waiting: dict[int, tuple[float, Trial]] = {}
        self._children: dict[int, _Child] = {}
        self._deleted: set[str] = set()
        parent, found = None, set()
        for run in sorted(self._find_runs(), key=lambda run: (not run.data.params, run.info.run_id)):
            tags = run.data.tags
            if run.info.lifecycle_stage == "deleted":
                self._deleted.add(run.info.run_id)
            if tags.get(_TRIAL_TAG, "parent") in found:
                # A request that was retried after its answer was lost made the same run twice.
                if run.info.run_id not in self._deleted:
                    client.delete_run(run.info.run_id)
                continue
            found.add(tags.get(_TRIAL_TAG, "parent"))
            if _TRIAL_TAG in tags:
                steps = int(tags.get(_STEPS_TAG, 0))
                self._children[int(tags[_TRIAL_TAG])] = _Child(
                    run.info.run_id, run.info.status, steps, _STEPS_TAG in tags
                )
            else:
                parent = run.info.run_id
        self.parent = parent or self._create_run(record.fact("name"), record.fact("created"), {})

    def sync(self, final: bool) -> None:
        """Log what is new. A `final` call leaves no run open: the driver has ended, or has died."""
        status, result = self._record.fact("status"), self._record.fact("result")
        self._revision, changed = self._record.changes(self._revision)
        now = time.monotonic()
        for trial in changed:
            self._waiting[trial.number] = self._waiting.get(trial.number, (now,))[0], trial
        for number, (since, trial) in list(self._waiting.items()):
            if final or trial.status != "running" or now - since > _BATCH_SECONDS:
                self._log_trial(trial)
                del self._waiting[number]
        if final:
            for child in self._children.values():
                if child.status == "RUNNING":
                    self._set_status(child, "KILLED", None)
        state: Any = ("stopped" if final and status == "running" else status, result)
        if state != self._parent_state and self.parent not in self._deleted:
            self._log_parent(*state)
            self._parent_state = state

    def run_of(self, trial: int) -> str:
        return self._children[trial].run_id

    def _find_runs(self) -> Iterator[Any]:
        from mlflow.entities import ViewType

        token = None
        while True:
            wanted = f"tags.`{_SWEEP_TAG}` = '{self._sweep_id}'"
            page = self._client.search_runs([self.experiment], wanted, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _create_run(self, name: str, started: float, tags: dict[str, str]) -> str:
        tags = {_SWEEP_TAG: self._sweep_id} | self._provenance | tags
        return str(self._client.create_run(self.experiment, _milliseconds(started), tags, name).info.run_id)

    def _set_status(self, child: _Child, status: str, ended: float | None) -> None:
        if child.status != status and child.run_id not in self._deleted:
            if status == "RUNNING":
                self._client.update_run(child.run_id, status)
            else:
                self._client.set_terminated(child.run_id, status, _milliseconds(ended or time.time()))
        child.status = status

    def _log_trial(self, trial: Trial) -> None:
        from mlflow.entities import Metric, Param, RunTag

        if trial.number not in self._children:
            tags = {"mlflow.parentRunId": self.parent, _TRIAL_TAG: str(trial.number)}
            self._children[trial.number] = _Child(self._create_run(f"trial-{trial.number}", trial.started, tags))
        child, status = self._children[trial.number], _RUN_STATUS.get(trial.status, "FINISHED")
        if child.run_id in self._deleted or (
            child.described and (child.status, child.steps) == (status, len(trial.values))
        ):
            return
        metrics = [
            Metric(metric_name(name), value, _milliseconds(step.time), step.number)
            for step in self._record.steps(trial.number, after=child.steps)
            if step.number <= len(trial.values)
            for name, value in step.metrics.items()
        ]
        if trial.ended and trial.score is not None:
            totals = {"best_score": trial.score, "best_step": trial.best_step, "optimizer_steps": trial.optimizer_steps}
            metrics += [
                Metric(name, value, _milliseconds(trial.ended), len(trial.values)) for name, value in totals.items()
            ]
        params = [] if child.described else [Param(name, str(value)) for name, value in trial.params.items()]
        tags = {_STATUS_TAG: trial.status, _STEPS_TAG: str(len(trial.values))}
        if trial.error:
            tags["aerotune.error"] = (trial.details or trial.error)[-5000:]
        # A long batch is sent in parts. The tags say that all has arrived, so they go with the last.
        if len(metrics) > 800:
            self._client.log_batch(child.run_id, metrics, synchronous=True)
            metrics = []
        self._client.log_batch(child.run_id, metrics, params, [RunTag(*tag) for tag in tags.items()], synchronous=True)
        child.steps, child.described = len(trial.values), True
        self._set_status(child, status, trial.ended)

    def _log_parent(self, status: str, result: dict[str, Any] | None) -> None:
        from mlflow.entities import Metric, Param, RunTag

        identity = self._record.fact("identity").items()
        params = [Param(name, value if isinstance(value, str) else json.dumps(value)) for name, value in identity]
        metrics, tags = [], {_STATUS_TAG: status}
        if result:
            scores = {
                f"{part}_{name}": value
                for part in ("validation", "test")
                for name, value in result["best"][part].items()
            }
            scores |= {
                f"baseline_{name}_test_{result['metric']}": each["test"][result["metric"]]
                for name, each in result["baselines"].items()
            }
            scores |= {f"trials_{name}": count for name, count in result["trials"].items()}
            stamp = _milliseconds(self._record.fact("finished")), sum(result["trials"].values())
            metrics = [Metric(metric_name(name), value, *stamp) for name, value in scores.items()]
            tags["aerotune.best_trial"] = str(result["best"]["trial"])
        self._client.log_batch(self.parent, metrics, params, [RunTag(*tag) for tag in tags.items()], synchronous=True)
        self._set_status(_Child(self.parent, status=""), _RUN_STATUS.get(status, "FINISHED"), None)
