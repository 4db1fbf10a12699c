"""`aerotune compare`: a method against its baselines and its ablations, on one split and over several seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from aerotune.errors import AerotuneError, InputError
from aerotune.hashing import digest
from aerotune.platform.comparison_report import Rows, publish
from aerotune.platform.conclusion import trained_model
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.record import Record, Trial
from aerotune.platform.running import run_in
from aerotune.platform.session import Session
from aerotune.platform.sweep import Settings, Sweep, open_task, read_settings, settle, sweep_on
from aerotune.platform.sweep_file import ResourceSpec
from aerotune.search_spaces.ranges import Range, Space
from aerotune.trainables.catalogue import find_method, presets_of
from aerotune.trainables.contract import Ablation
from aerotune.trainables.exhibits import Exhibit, Series, from_plain
from aerotune.trainables.learners.settings import TrainingParams

MAX_SEEDS = 1000
# These mean something else to each method, so the file's values would hold a baseline back.
_OWN_TO_EACH_METHOD = {*TrainingParams.model_fields, "hidden", "pooling", "rounds"}


@dataclass
class _Study:
    session: Session
    watch: Watcher
    rows: Rows
    curves: dict[str, tuple[Series, Series]]  # training loss and validation score, of the first seed's winner
    exhibits: list[Exhibit]
    notes: list[str]


def compare(
    file: str | PathLike[str],
    seeds: int = 3,
    trials: int | None = None,
    *,
    baselines: Sequence[str] | None = None,
    ablations: bool = True,
    address: str | None = None,
    watch: Watcher = ignore,
) -> dict[str, Any]:
    """Sweep each method with the same budget, and report its winners' test scores as mean and deviation.

    Every sweep is recorded like any other, so an interrupted comparison goes on where it stopped.
    """
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"The number of seeds is {seeds}, but must be from 1 to {MAX_SEEDS}.")
    settings = read_settings(file, trials)
    main = sweep_on(settings, open_task(settings.file, watch))
    names = dict.fromkeys((main.file.method, *(main.method.baselines if baselines is None else baselines)))
    first = main.file.search.seed
    sweeps = [_contender(settings, main, name, seed) for seed in range(first, first + seeds) for name in names]
    with Session(main, address) as session:
        study = _Study(session, watch, defaultdict(list), {}, [], [])
        for sweep in sweeps:
            try:
                best = _run_contender(study, sweep, with_exhibits=sweep is sweeps[0])
            except AerotuneError as error:
                if sweep.file.method == main.file.method:
                    raise
                study.notes.append(f"{sweep.file.method}, seed {sweep.file.search.seed}: {error}")
            else:
                if ablations and sweep.file.method == main.file.method:
                    _run_ablations(study, sweep, best)
    watch(Progress(main.file.name, "drawing plots"))
    result = publish(main, seeds, study.rows, study.curves, study.exhibits)
    return result | {"notes": [*main.task.remarks(), *study.notes, *session.warnings, *result["notes"]]}


def _named(sweep: Sweep, name: str, role: str) -> Sweep:
    """A changed file or budget gives other names, so that an earlier comparison is never mixed in."""
    version = digest(sweep.identity(), sweep.trials, sweep.start)[:6]
    unique = f"{name}.{role.replace(':', '.')}.{sweep.file.search.seed}.{version}"
    return replace(sweep, file=sweep.file.model_copy(update={"name": unique}), experiment=f"{name}.compare")


def _contender(settings: Settings, main: Sweep, name: str, seed: int) -> Sweep:
    file, search = settings.file, {"seed": seed, "trials": main.trials}
    changes: dict[str, Any] = {}
    if name != file.method:
        method = find_method(name)
        shared = method.params_type.model_fields.keys() - _OWN_TO_EACH_METHOD - set(method.unused(main.task.problem))
        preset = file.preset if file.preset in presets_of(name, method) else "default"
        changes = {
            "method": name,
            "preset": preset,
            "resources": ResourceSpec(),
            "params": {k: v for k, v in file.params.items() if k in shared},
        }
        search |= {"start": [], "start_from": None, "sampler": None}  # type: ignore[dict-item]
    own = file.model_copy(update=changes | {"search": file.search.model_copy(update=search)})
    return _named(sweep_on(settle(own, settings.document), main.task), file.name, name)


def _run_contender(study: _Study, sweep: Sweep, with_exhibits: bool) -> Trial:
    result, method, metric = run_in(study.session, sweep, study.watch), sweep.file.method, sweep.metric
    with Record.of(sweep.file.name, study.session.home) as record:
        best: Trial = record.trials()[result["best"]["trial"]]
        steps = record.steps(best.number)
        if with_exhibits:
            study.exhibits += from_plain(record.fact("exhibits"))
    study.rows["methods", method].append(result["best"]["test"] | {"training_seconds": best.seconds})
    losses, values = (
        [loss for step in steps for loss in step.losses],
        [step.metrics[f"validation_{metric}"] for step in steps],
    )
    study.curves.setdefault(
        method, (Series(method, range(1, len(losses) + 1), losses), Series(method, range(1, len(values) + 1), values))
    )
    if with_exhibits:
        params = sweep.method.params_type(**best.params)
        study.exhibits += sweep.method.trial_exhibits([step.metrics for step in steps], metric)
        study.exhibits += sweep.method.data_exhibits(params, sweep.task.problem, sweep.task.sample)
    return best


def _run_ablations(study: _Study, sweep: Sweep, best: Trial) -> None:
    """One unpruned sweep, with a trial for each distinct change to the winner's settings."""
    changes = list(sweep.method.ablations(sweep.method.params_type(**best.params), sweep.task.problem))
    if not changes:
        return
    points = [best.params | dict(change.changes) for change in changes]
    distinct = [point for at, point in enumerate(points) if point not in points[:at]]
    options = {name: tuple(dict.fromkeys(point[name] for point in distinct)) for name in best.params}
    space: Space = {name: Range("choice", values) if len(values) > 1 else values[0] for name, values in options.items()}
    start = [{name: value for name, value in point.items() if len(options[name]) > 1} for point in distinct]
    search = type(sweep.file.search)(
        trials=len(distinct), prune=False, sampler="random", seed=sweep.file.search.seed, metric=sweep.metric
    )
    ablating = replace(sweep, space=space, start=start, file=sweep.file.model_copy(update={"search": search}))
    ablating = _named(ablating, sweep.experiment.removesuffix(".compare"), "ablations")
    run_in(study.session, ablating, study.watch)
    with Record.of(ablating.file.name, study.session.home) as record:
        scores = list(_test_scores(study, ablating, record))
    for change, point in zip(changes, points, strict=True):
        _add(study, change, scores[distinct.index(point)])


def _test_scores(study: _Study, sweep: Sweep, record: Record) -> Iterator[dict[str, float] | str]:
    for trial in record.trials():
        if not trial.values:
            yield trial.error
            continue
        scores = record.test_scoring(sweep.file.method, trial)
        if scores is None:
            model = trained_model(sweep, record, trial)
            scores = sweep.task.scores(sweep.task.predict(study.session.pool, model, "test"))
            record.save_test_scoring(sweep.file.method, trial, scores)
        yield scores | {"training_seconds": trial.seconds}


def _add(study: _Study, change: Ablation, scores: dict[str, float] | str) -> None:
    if isinstance(scores, str):
        study.notes.append(f"{change.study}, {change.label}: {scores}.")
    else:
        study.rows[change.study, change.label].append(scores)
