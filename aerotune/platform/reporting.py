"""`aerotune report`: one HTML page that needs no network, from the sweep's record alone."""

import base64
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from aerotune.errors import AerotuneError, InputError
from aerotune.platform.candidate import Candidate, choose_trial
from aerotune.platform.home import Home
from aerotune.platform.mirror import Mirror
from aerotune.platform.mirror_process import mirror_lock
from aerotune.platform.plots import png
from aerotune.platform.record import Record, Trial, winner
from aerotune.platform.results import searched_in
from aerotune.platform.search_plots import search_exhibits
from aerotune.platform.tracking import mlflow_errors, open_client
from aerotune.search_spaces.ranges import searched
from aerotune.trainables.exhibits import Exhibit, Parallel, Table, from_plain

_LEADERS = 15


def report(name: str, output: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Write the page, by default beside the sweep's record, and log it to the sweep's MLflow run."""
    home, notes = Home.current(), []
    with Record.of(name, home) as record:
        path = record.path.with_name("report.html") if output is None else Path(output)
        if path.suffix.casefold() not in (".html", ".htm"):
            raise InputError(f"{path}: the report is a web page. End its name with .html.")
        page = _page(Candidate(record, choose_trial(record, None, None)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, "utf-8")
        try:
            with mlflow_errors(home), mirror_lock(record.path):
                client = open_client(home)
                mirror = Mirror(client, record, home)
                mirror.sync(final=True)
                client.log_text(mirror.parent, page, "report.html")
        except AerotuneError as error:
            notes.append(str(error))
    return {"name": name, "output": str(path), "notes": notes}


def _page(best: Candidate) -> str:
    record, result = best.record, best.result
    metric, ranges = result["metric"], searched(searched_in(record))
    scored = sorted(
        (trial for trial in record.trials() if winner([trial])), key=lambda trial: (-trial.value, trial.number)
    )
    steps = [step.metrics for step in record.steps(best.trial.number)]
    cost = record.fact("identity")["search.cost"]
    sections: dict[str, Iterable[Exhibit]] = {
        "Scores": [_scores(result)],
        "The split": [_split(best)],
        "Leaderboard": [_leaderboard(scored, list(ranges), metric, cost)],
        "The search": search_exhibits(scored, ranges, metric, cost),
        "The winner on test": from_plain(record.fact("exhibits")),
        "The winner's training": best.model.method.trial_exhibits(steps, metric),
    }
    shown = {title: [_shown(exhibit) for exhibit in exhibits] for title, exhibits in sections.items()}
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    return templates.get_template("report.html.jinja").render(
        result=result, verdict=_verdict(result), sections=shown, provenance=best.provenance
    )


def _shown(exhibit: Exhibit) -> dict[str, Any]:
    if isinstance(exhibit, Table):
        rows = [
            ["" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row]
            for row in exhibit.rows
        ]
        return {"title": exhibit.title, "rows": rows}
    return {
        "title": exhibit.title,
        "image": base64.b64encode(png(exhibit)).decode(),
        "wide": isinstance(exhibit, Parallel),
    }


def _verdict(result: dict[str, Any]) -> list[str]:
    best, metric = result["best"], result["metric"]
    score, words = best["test"][metric], metric.replace("_", " ")
    lines = [
        f"Trial {best['trial']} won, of {sum(result['trials'].values()):,}. "
        f"On {result['held_out']}, its {words} is {score:.3f}."
    ]
    if ends := best["intervals"].get("test", {}).get(metric):
        lines.append(f"On more data like this, expect {ends[0]:.3f} to {ends[1]:.3f} (a 95% interval).")
    else:
        lines.append("There are too few test groups to say how far that would hold on others.")
    for name, scores in result["baselines"].items():
        theirs = scores["test"][metric]
        relation = "ties with" if abs(score - theirs) < 5e-4 else "beats" if score > theirs else "loses to"
        unsure = (
            ", though by less than its own uncertainty"
            if ends and relation != "ties with" and ends[0] <= theirs <= ends[1]
            else ""
        )
        lines.append(f"It {relation} the {name} baseline ({theirs:.3f}){unsure}.")
    return lines


def _scores(result: dict[str, Any]) -> Table:
    best, baselines = result["best"], result["baselines"]
    rows: list[list[Any]] = [
        ["score", "validation", "test", "95% interval", *(f"{name} baseline, test" for name in baselines)]
    ]
    for name, value in best["test"].items():
        ends = " to ".join(f"{end:.3f}" for end in best["intervals"].get("test", {}).get(name, ()))
        rows.append(
            [name, best["validation"].get(name), value, ends, *(own["test"].get(name) for own in baselines.values())]
        )
    return Table("The winner was chosen on validation, so only its test scores are estimates", rows)


def _split(best: Candidate) -> Table:
    recordings = best.provenance["recordings"]
    counts = Counter((row["split"], row["label"]) for row in recordings)
    groups = Counter(part for part, _ in {(row["split"], row["group"]) for row in recordings})
    classes, parts = sorted({label for _, label in counts}), sorted(groups, key=lambda part: (part == "test", part))
    rows = [[part, groups[part], *(counts[part, label] for label in classes)] for part in parts]
    title = "Each rotation validates a model trained on the others" if "rotation 0" in groups else "Rows of each class"
    return Table(title, [["part", "groups", *classes], *rows])


def _leaderboard(scored: list[Trial], names: list[str], metric: str, cost: str | None) -> Table:
    header = ["trial", metric, *([cost] if cost else []), "best step", "status", *names]
    rows = [
        [
            trial.number,
            trial.score,
            *([trial.cost] if cost else []),
            trial.best_step,
            trial.status,
            *(trial.params[name] for name in names),
        ]
        for trial in scored[:_LEADERS]
    ]
    return Table(f"The best {len(rows)} of {len(scored):,} trials, on validation", [header, *rows])
