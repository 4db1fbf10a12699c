"""What each command prints for a person. Plain text, so that a user's label is never taken for markup."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]
_HEADLINES = ("accuracy", "f1", "auc", "miss_rate", "false_alarm_rate", "age_correlation", "trend_age_correlation")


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
    yield from _notes(result)


def run(result: Result) -> Iterator[str]:
    yield from scores(result)
    yield f"\nNext: aerotune promote {shlex.quote(result['name'])}"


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
    yield from _notes(result)


def promote(result: Result) -> Iterator[str]:
    yield f"Version {result['version']} of '{result['model']}' is the {result['alias']}."
    yield f"\nNext: aerotune predict {shlex.quote(result['uri'])} DATA -o predictions.csv"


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
