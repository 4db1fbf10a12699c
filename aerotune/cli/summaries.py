"""What each command prints for a person. Plain text, so that a user's label is never taken for markup."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

Result = Mapping[str, Any]
_HEADLINES = ("accuracy", "f1", "auc", "miss_rate", "false_alarm_rate", "age_correlation", "trend_age_correlation")


def printable(text: str) -> str:
    """Without the control characters by which a label could command the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    widths = [max(len(str(row[at])) for row in rows) for at in range(len(rows[0]))]
    for row in rows:
        yield ("  " + "  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


def _value(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_value(value)}" for name, value in values.items())


def _notes(result: Result) -> Iterator[str]:
    yield from (f"Note: {note}" for note in result["notes"])


def scores(result: Result) -> Iterator[str]:
    best, metric = result["best"], result["metric"]

    def with_interval(part: str) -> str:
        ends = best["intervals"].get(part, {}).get(metric)
        return f"{best[part][metric]:.3f}" + (f" [{ends[0]:.3f}, {ends[1]:.3f}]" if ends else "")

    counts = ", ".join(f"{count} {status}" for status, count in result["trials"].items())
    yield f"Sweep '{result['name']}' ({result['method']}): {counts}."
    yield f"Winner: trial {best['trial']}, at step {best['step']}."
    if result["searched"]:
        yield "  " + settings({name: best["params"][name] for name in result["searched"]})
    yield f"\nScores on {result['held_out']}" + (", with 95% intervals:" if best["intervals"] else ":")
    parts = ("validation", "test")
    rows = [[metric, *parts], ["winner", *map(with_interval, parts)]]
    rows += [
        [f"{name} baseline", *(f"{own[part][metric]:.3f}" for part in parts)]
        for name, own in result["baselines"].items()
    ]
    yield from table(rows)
    others = [name for name in _HEADLINES if name in best["test"] and name != metric]
    yield f"  The winner on test: {settings({name: best['test'][name] for name in others})}"
    yield "  The winner was chosen on validation, so only its test score is an estimate."
    for part, groups in best["per_group"].items():
        yield f"  Too few {part} groups for an interval. Each one's score: {settings(groups)}"
    if result["front"]:
        yield "\nThe Pareto front, on validation. `promote --trial` or `--max-cost` picks from it:"
        yield from table(
            [list(result["front"][0]), *([f"{value:.6g}" for value in row.values()] for row in result["front"])]
        )
    if result["ended_by"] != "trials":
        yield f"The search ended at its limit, search.{result['ended_by']}."
    yield from _notes(result)


def run(result: Result) -> Iterator[str]:
    yield from scores(result)
    yield f"\nNext: aerotune promote {shlex.quote(result['name'])}"


def init(result: Result) -> Iterator[str]:
    yield f"Wrote {result['file']}:\n\n{result['text']}"
    yield f"Next: aerotune check {shlex.quote(result['file'])}"


def check(result: Result) -> Iterator[str]:
    yield f"Sweep '{result['name']}' is ready: {result['trials']} trials of {result['method']}."
    yield f"Scores will be on {result['held_out']}."
    yield "Data: " + ", ".join(f"{name} {value}" for name, value in result["data"].items() if value is not None)
    parts = result["split"]
    classes = list(parts["test"]["classes"])
    rows = [["", "rows", "groups", *classes, ""]]
    rows += [
        [name, part["rows"], part["groups"], *part["classes"].values(), part.get("names", "")]
        for name, part in parts.items()
    ]
    yield from table(rows)
    yield f"Fixed: {settings(result['fixed'])}"
    yield "Searched:" if result["searched"] else "Nothing is searched."
    for name, entry in result["searched"].items():
        [(kind, values)] = entry.items()
        yield f"  {name}: {kind} {', '.join(map(_value, values))}"
    if "failure" in (estimate := result["estimate"]):
        yield f"No estimate of time, since a step on part of the data failed: {estimate['failure']}."
    else:
        yield (
            f"Roughly {timedelta(seconds=estimate['seconds'])} on {estimate['cores']} cores, and "
            f"{estimate['bytes'] / 2**20:,.0f} MB of disk."
        )
    yield from _notes(result)


def promote(result: Result) -> Iterator[str]:
    if result["dry_run"]:
        yield f"Trial {result['trial']} would become the champion of '{result['model']}'. {result['reason']}"
        return
    yield f"Version {result['version']} of '{result['model']}' is the {result['alias']}. {result['reason']}"
    yield f"\nNext: aerotune predict {shlex.quote(result['uri'])} DATA -o predictions.csv"


def rollback(result: Result) -> Iterator[str]:
    yield f"Version {result['version']} of '{result['model']}' is the champion again, in place of {result['previous']}."
    yield "`aerotune refresh` will not replace it until someone promotes by hand."


def history(result: Result) -> Iterator[str]:
    yield f"The champion of '{result['model']}' is {result['champion'] and 'version ' + str(result['champion'])}."
    for entry in result["entries"]:
        before = f" (the champion was {entry['previous']})" if entry["previous"] else ""
        yield (
            f"\n{entry['when']}  {entry['who']}  {entry['event']}: "
            f"version {entry['version']}{before}\n  {entry['reason']}"
        )
        if "verified" in entry:
            yield f"  Recomputed from the stored predictions: {'the same' if entry['verified'] else 'DIFFERENT'}."


def refresh(result: Result) -> Iterator[str]:
    if "sweep" in result:
        yield from scores(result["sweep"])
        yield f"\nVersion {result['version']} of '{result['model']}' is the {result['alias']}."
    yield result["reason"]


def status(result: Result) -> Iterator[str]:
    sweeps = result.get("sweeps", [result])
    if not sweeps:
        yield f"There are no sweeps in {result['home']}."
        return
    rows = [["sweep", "method", "state", "trials", "failed", "best on validation"]]
    for sweep in sweeps:
        best = sweep["best"] and f"{sweep['metric']} {sweep['best']['validation']:.4f} (trial {sweep['best']['trial']})"
        done = f"{sum(sweep['trials'].values())}/{sweep['budget']}"
        rows.append([sweep["name"], sweep["method"], sweep["state"], done, sweep["trials"]["failed"], best or ""])
    yield from table(rows)


def stop(result: Result) -> Iterator[str]:
    yield f"The sweep '{result['name']}' {'has stopped' if result['was_running'] else 'was not running'}."


def clean(result: Result) -> Iterator[str]:
    yield f"{'Would free' if result['dry_run'] else 'Freed'} {result['bytes'] / 2**20:,.1f} MB."
    if result["unfinished"]:
        yield f"Left alone, with the caches, since they have not finished: {', '.join(result['unfinished'])}."


def report(result: Result) -> Iterator[str]:
    yield f"Wrote {result['output']}."
    yield from _notes(result)


def job(result: Result) -> Iterator[str]:
    yield f"Submitted. Follow it with: ray job logs --follow --address {shlex.quote(result['address'])} {result['job']}"


def recipe(result: Result) -> Iterator[str]:
    yield f"Wrote {', '.join(result['files'])}. Each file's first lines say how to use it."


def cluster(result: Result) -> Iterator[str]:
    rows = [
        [node["address"], node["cpu"], ", ".join(node.get("gpus", ())) or node["gpu"], "yes" if node["ok"] else "no"]
        for node in result["nodes"]
    ]
    yield from table([["node", "cores", "GPUs", "ready"], *rows])
    yield from result["problems"]


def demo(result: Result) -> Iterator[str]:
    yield from scores(result)
    yield "\nAll of this data is simulated."
    yield from table(
        [
            ["Sweep file", result["file"]],
            ["Registered model", result["promotion"]["uri"]],
            ["Predictions for new data", result["predictions"]],
        ]
    )
    yield "\nNext: aerotune ui"


def written(result: Result) -> Iterator[str]:
    yield f"Wrote {result['rows']:,} rows to {result['output']}."
    if "params" in result:
        yield f"Settings: {settings(result['params'])}"


def compare(result: Result) -> Iterator[str]:
    yield (
        f"Test scores on {result['held_out']}: "
        f"mean ± deviation over {result['seeds']} seeds, at {result['trials']} trials each."
    )
    names = [name for name in result["rows"][0]["mean"] if not name.startswith(("window_", "log_loss"))]
    for study in dict.fromkeys(row["study"] for row in result["rows"]):
        rows = [
            [row["label"], *(f"{row['mean'][name]:.3f} ± {row['deviation'][name]:.3f}" for name in names)]
            for row in result["rows"]
            if row["study"] == study
        ]
        yield ""
        yield from table([[study, *names], *rows])
    for title, rows in result["tables"].items():
        yield f"\n{title}"
        yield from table([[*map(_value, row)] for row in rows])
    yield from _notes(result)
    yield f"\nTables and plots: {result['folder']}"
