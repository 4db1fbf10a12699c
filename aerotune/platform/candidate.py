"""A finished sweep's trial, as a model that could be promoted."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aerotune.arrays import Floats, Ints, from_bytes
from aerotune.cluster.user_code import install
from aerotune.errors import InputError, listed
from aerotune.platform.lineage import Provenance, provenance_of
from aerotune.platform.progress import ignore
from aerotune.platform.record import Record, Trial, pareto_front, winner
from aerotune.platform.sweep import open_task
from aerotune.platform.sweep_file import SweepFile, read_sweep_file, schema_of
from aerotune.platform.tasks.base import Scored, Task
from aerotune.trainables.model import Model


def choose_trial(record: Record, number: int | None, max_cost: float | None) -> Trial:
    name, trials = record.fact("name"), record.trials()
    if record.fact("result") is None:
        raise InputError(
            f"The sweep '{name}' has not finished, so it has no winner. `aerotune run` its file to the end."
        )
    if max_cost is not None:
        front = pareto_front(trials)
        trials = [trial for trial in front if (trial.cost or 0) <= max_cost]
        if not trials:
            advice = (
                f"The cheapest costs {front[0].cost:g}." if front else "Set search.cost in its file, under a new name."
            )
            raise InputError(f"No trial of '{name}' is known to cost at most {max_cost:g}. {advice}")
    chosen = winner(trial for trial in trials if number in (None, trial.number))
    if chosen is None:
        raise InputError(
            f"The sweep '{name}' has no finished trial {number}. Choose from: "
            f"{listed(t.number for t in trials if winner([t]))}."
        )
    if record.state(chosen.number, chosen.best_step) is None:
        raise InputError(
            f"The weights of trial {chosen.number} were dropped to save disk. "
            "Put its settings under search.start in a new sweep."
        )
    return chosen


@dataclass(frozen=True)
class Candidate:
    """Its data is read again only if a contest needs it, or if it is not the sweep's winner."""

    record: Record
    trial: Trial
    data_path: Path | None = None  # where the data is now, if it has moved

    @property
    def origin(self) -> str:
        return f"{self.record.fact('id')}/{self.trial.number}/{self.trial.best_step}"

    @cached_property
    def result(self) -> dict[str, Any]:
        return dict(self.record.fact("result"))

    @cached_property
    def provenance(self) -> Provenance:
        return provenance_of(self.record)

    @cached_property
    def file(self) -> SweepFile:
        """As the sweep ran, but with the limits that its `gate` section has now."""
        stored, path = self.record.fact("file"), Path(self.record.fact("path"))
        file = schema_of(stored).model_validate(stored)
        if path.is_file() and (now := read_sweep_file(path)[0]).name in (file.name, self.record.fact("experiment")):
            file = file.model_copy(update={"gate": now.gate})
        if self.data_path:
            file = file.model_copy(update={"data": file.data.model_copy(update={"path": self.data_path})})
        return file

    @cached_property
    def model(self) -> Model:
        install(self.record.fact("code"))
        state = from_bytes(self.record.state(self.trial.number, self.trial.best_step) or b"")
        return Model.from_spec(self.record.fact("model") | {"params": self.trial.params}, state)

    @cached_property
    def task(self) -> Task:
        try:
            return open_task(self.file, ignore)
        except InputError as error:
            raise InputError(f"The gate needs the sweep's data. If it has moved, pass --data. {error}") from None

    @cached_property
    def test_rows(self) -> Ints:
        """Found by their content, since files may have been renamed or added after the sweep."""
        population, wanted = (
            self.task.population,
            {row["hash"] for row in self.provenance["recordings"] if row["split"] == "test"},
        )
        if missing := wanted - set(population.hashes):
            raise InputError(
                f"{len(missing)} of the sweep's test rows are no longer in {self.file.data.path}. "
                "Restore them, or sweep the new data with `aerotune refresh`."
            )
        return np.array([row for row, content in enumerate(population.hashes) if content in wanted])

    @cached_property
    def test_outputs(self) -> Floats:
        return self.task.outputs(self.model, self.test_rows)

    @cached_property
    def test_scores(self) -> dict[str, float]:
        method = self.result["method"]
        if (scores := self.record.test_scoring(method, self.trial)) is None:
            scores = self.task.scores(Scored(self.test_rows, self.test_outputs))
            self.record.save_test_scoring(method, self.trial, scores)
        return scores
