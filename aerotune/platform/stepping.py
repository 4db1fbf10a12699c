"""Carries out steps: plan the fits, run them on the pool, and combine their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from aerotune.arrays import from_bytes, to_bytes
from aerotune.platform.cost import Cost
from aerotune.trainables.contract import Development, Method, Outcome, Step
from aerotune.trainables.recipes import Failure, Job


@dataclass(frozen=True)
class Order:
    """A step to take. `slot` is the place in flight that it holds, and that its successor inherits."""

    ticket: int
    slot: int
    trial: int
    step: int
    params: dict[str, Any]
    state: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Report:
    """The outcome's state travels beside it as bytes, which the driver stores and passes on unopened."""

    ticket: int
    outcome: Outcome | Failure = field(repr=False)
    # Tune formats every result for a debug message, shown or not.
    state: bytes = field(default=b"", repr=False)


def take_steps(
    method: Method[Any],
    data: Development,
    orders: Sequence[Order],
    run: Callable[[list[Job]], list[Any]],
    cost: Cost | None = None,
) -> list[Report]:
    """All the orders' fits go to the pool in one call. An order that fails takes no other with it."""
    reports, planned = [], []
    for order in orders:
        try:
            state = from_bytes(order.state) if order.state else {}
            step = Step(method.params_type(**order.params), order.trial, order.step, state, data, data.seed)
            planned.append((order, step, method.plan(step)))
        except Exception as error:
            reports.append(Report(order.ticket, Failure.of(error)))
    results = iter(run([job for _, _, jobs in planned for job in jobs]))
    for order, step, jobs in planned:
        own = [next(results) for _ in jobs]
        try:
            outcome = next((result for result in own if isinstance(result, Failure)), None) or method.combine(step, own)
        except Exception as error:
            outcome = Failure.of(error)
        if cost and isinstance(outcome, Outcome):
            [spent] = run([cost.of(order.params, outcome.state)])
            outcome = (
                spent if isinstance(spent, Failure) else replace(outcome, metrics=outcome.metrics | {"cost": spent})
            )
        if isinstance(outcome, Failure):
            reports.append(Report(order.ticket, outcome))
        else:
            metrics = outcome.metrics | ({"train_loss": outcome.losses[-1]} if outcome.losses else {})
            reports.append(Report(order.ticket, replace(outcome, state={}, metrics=metrics), to_bytes(outcome.state)))
    return reports
