"""Decides whether a candidate may become the champion."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.data.text import column_key
from aerotune.errors import InputError, suggestion
from aerotune.hashing import digest
from aerotune.platform.candidate import Candidate
from aerotune.platform.contest import Contest, groups_needed, level
from aerotune.platform.ledger import Entry
from aerotune.platform.lineage import PROVENANCE_FILE, in_seen_groups, seen_by
from aerotune.platform.loading import fetched, loaded
from aerotune.trainables.scoring.intervals import MIN_GROUPS

_SKETCH = 64


@dataclass(frozen=True)
class Decision:
    passed: bool
    reason: str
    details: dict[str, Any]  # for the history
    evidence: dict[str, Any] | None = None  # both models' outputs, for the version


def decide(
    candidate: Candidate, version: int | None, model: str, champion: int | None, entries: list[Entry]
) -> Decision:
    if broken := list(_broken_limits(candidate)):
        return Decision(False, f"It misses the sweep file's limits: {'; '.join(broken)}.", {})
    if champion is None:
        return _first(candidate)
    # Asking again about the same pair gets the same answer, and costs none of the error budget.
    for entry in entries:
        if "sketch" in entry and (entry["version"], entry["previous"]) == (version, champion):
            return _worded(
                entry["verdict"], champion, {"verdict": entry["verdict"], "evidence": entry["evidence"]}, None
            )
    return _contest(candidate, model, champion, entries)


def _broken_limits(candidate: Candidate) -> Iterator[str]:
    scores = {column_key(name): value for name, value in candidate.test_scores.items()}
    for kind, sign in (("at_least", 1), ("at_most", -1)):
        for name, limit in getattr(candidate.file.gate, kind).items():
            if name not in scores and name != "recall":
                raise InputError(
                    f"gate.{kind} names '{name}', which is not among the test scores. {suggestion(name, scores)}"
                )
            for own in [name] if name in scores else [key for key in scores if key.startswith("recall_")]:
                if sign * scores[own] < sign * limit:
                    yield f"{own} is {scores[own]:.3f}, but must be {kind.replace('_', ' ')} {limit:g}"


def _first(candidate: Candidate) -> Decision:
    metric = candidate.result["metric"]
    score, trivial = candidate.test_scores[metric], candidate.result["baselines"]["trivial"]["test"][metric]
    groups = len({row["group"] for row in candidate.provenance["recordings"] if row["split"] == "test"})
    passed, weak = score > trivial + 1e-9, groups < MIN_GROUPS
    relation = "beats" if passed else "does not beat"
    reason = f"As the first model, its {metric} of {score:.3f} {relation} the trivial baseline's {trivial:.3f}."
    if passed and weak:
        reason += f" On {groups} test group{'s' * (groups > 1)}, that is weak evidence."
    return Decision(
        passed,
        reason,
        {"verdict": {"metric": metric, "challenger": score, "trivial": trivial, "groups": groups, "weak": weak}},
    )


def _contest(candidate: Candidate, model: str, champion: int, entries: list[Entry]) -> Decision:
    task, population, rows = candidate.task, candidate.task.population, candidate.test_rows
    try:
        with fetched(f"models:/{model}/{champion}") as saved:
            theirs = json.loads((saved.files / PROVENANCE_FILE).read_text("utf-8"))
            fair = ~in_seen_groups(population, task.by_time, seen_by(theirs) | seen_by(candidate.provenance))[rows]
            rows, own = rows[fair], candidate.test_outputs[fair]
            with loaded(saved) as other:
                outputs = task.outputs(other, rows) if len(rows) else own
    except InputError as error:
        return Decision(
            False,
            f"Version {champion} cannot be scored on this data, so only --force can replace it. {error}"[:900],
            {},
        )
    # A sample of the rows' hashes that any two contests on much the same rows have in common.
    sketch = sorted({population.hashes[row][:8] for row in rows})[:_SKETCH]
    earlier = sum(not set(sketch).isdisjoint(entry.get("sketch", "").split()) for entry in entries)
    names = np.array(population.groups)[rows]
    contest = Contest(
        candidate.result["metric"],
        task.truth(rows),
        np.unique(names, return_inverse=True)[1],
        own,
        outputs,
        level(earlier),
    )
    verdict = contest.verdict() | {"earlier_contests": earlier, "rows": len(rows), "rows_left_out": int((~fair).sum())}
    details = {"verdict": verdict, "evidence": f"gate-{champion}-{digest(sketch, earlier)[:8]}.json"}
    if verdict["p_value"] is not None:
        details["sketch"] = " ".join(sketch)
    described = {"ids": [population.rows.ids[row] for row in rows], "group_names": names, "classes": population.classes}
    return _worded(verdict, champion, details, {"format": 1, **vars(contest), **described})


def _worded(
    verdict: dict[str, Any], champion: int, details: dict[str, Any], evidence: dict[str, Any] | None
) -> Decision:
    count, alpha, parts = verdict["groups"], verdict["alpha"], []
    if count:
        parts.append(
            f"Its {verdict['metric']} is {verdict['challenger']:.3f} against {verdict['champion']:.3f} for "
            f"version {champion}, on {count} groups that neither has seen."
        )
    if verdict["p_value"] is None:
        parts.append(
            f"Too few groups to decide: {count}, where {groups_needed(alpha)} are needed. Add new units, "
            "raise split.test, or use `aerotune refresh`, which keeps the champion's test groups apart."
        )
    else:
        outcome = "It is better" if verdict["better"] else "That does not show that it is better"
        parts.append(f"{outcome}: p = {verdict['p_value']:.2g}, where {alpha:.2g} is needed.")
    if verdict["rows_left_out"]:
        parts.append(
            f"{verdict['rows_left_out']} test rows were left out, since one of the two was trained or chosen "
            "on their groups."
        )
    if verdict["earlier_contests"]:
        parts.append(
            f"Earlier contests on these groups ({verdict['earlier_contests']}) have used part of the error "
            "budget; new test groups renew it."
        )
    return Decision(verdict["better"], " ".join(parts), details, evidence)
