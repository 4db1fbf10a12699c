"""A sweep's trials as a DataFrame and as an Optuna study, for users' own analysis."""

from typing import TYPE_CHECKING

from aerotune.platform.home import Home
from aerotune.platform.record import Record
from aerotune.search_spaces.ranges import Range, Space

if TYPE_CHECKING:
    import optuna
    import pandas as pd


def trials(name: str) -> "pd.DataFrame":
    """A row for each trial: its status, its best validation score, and its settings."""
    import pandas as pd

    facts = ("number", "status", "score", "cost", "best_step", "optimizer_steps", "seconds", "error")
    with Record.of(name, Home.current()) as record:
        return pd.DataFrame(
            {fact: getattr(trial, fact) for fact in facts}
            | {f"params_{key}": value for key, value in trial.params.items()}
            for trial in record.trials()
        )


def searched_in(record: Record) -> Space:
    written = {
        key.removeprefix("params."): entry
        for key, entry in record.fact("identity").items()
        if key.startswith("params.")
    }
    return {
        name: Range(kind, tuple(values))
        for name, entry in written.items()
        if isinstance(entry, dict)
        for kind, values in entry.items()
    }


def study(name: str) -> "optuna.Study":
    """The finished trials in a study in memory. A pruned trial has its best validation score as its value."""
    import optuna
    from optuna.trial import TrialState, create_trial

    from aerotune.platform.sampler import DIRECTIONS, distributions

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with Record.of(name, Home.current()) as record:
        ranges, with_cost = distributions(searched_in(record)), bool(record.fact("identity")["search.cost"])
        found = optuna.create_study(study_name=name, directions=DIRECTIONS[: 1 + with_cost])
        for trial in record.trials():
            state = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(trial.status, TrialState.FAIL)
            values = (
                None
                if state == TrialState.FAIL or trial.score is None
                else [trial.score, trial.cost or 0][: 1 + with_cost]
            )
            found.add_trial(
                create_trial(
                    state=state, values=values, params={key: trial.params[key] for key in ranges}, distributions=ranges
                )
            )
    return found
