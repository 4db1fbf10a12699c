"""The search, as a state machine that knows nothing of Ray.

A fixed number of steps are in flight, and their results are applied in the order that the steps were
issued. Every suggestion and every pruning decision therefore sees the same history, whatever the
timing and however often the sweep is interrupted.
"""

import heapq
import math
import time
from collections import deque
from collections.abc import Iterable

from pydantic import ValidationError

from aerotune.platform.budget import Budget
from aerotune.platform.halving import Halving
from aerotune.platform.record import Record, StepRow, Trial, winner
from aerotune.platform.sampler import Sampler
from aerotune.platform.stepping import Order, Report
from aerotune.platform.sweep import Sweep
from aerotune.trainables.recipes import Failure

STATE_BUDGET_BYTES = 2 * 2**30
# Small enough never to outweigh one recording in ten million.
_TIE_BREAK = 1e-8


class Search:
    def __init__(self, sweep: Sweep, record: Record, in_flight: int) -> None:
        self._sweep, self._record, self._in_flight = sweep, record, in_flight
        self._halving = Halving()
        self._issued: deque[Order] = deque()
        self._arrived: dict[int, Report] = {}
        self._stored: list[tuple[float, int, int]] = []  # a heap of finished trials' states, worst first
        self._stored_bytes = 0
        self.trials = record.trials()
        self.best, self.budget = winner(self.trials), Budget(sweep.file.search, sweep.trials, self.trials)
        self._sampler = Sampler(sweep, self.trials)
        self._waiting = deque(
            sorted((t for t in self.trials if t.status == "waiting"), key=lambda t: (-t.value, t.number))
        )
        self._tickets = max((trial.ticket + 1 for trial in self.trials), default=0)
        for trial in self.trials:
            self._halving.restore(trial)
            if trial.ended:
                self._count_states(trial)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def running(self) -> list[Trial]:
        return [self.trials[order.trial] for order in self._issued]

    def start(self) -> list[Order]:
        """The first orders: the steps that were in flight when the sweep stopped, and new trials."""
        for trial in sorted((trial for trial in self.trials if trial.status == "running"), key=lambda t: t.ticket):
            done = len(trial.values)
            state = self._record.state(trial.number, done)
            self._issued.append(Order(trial.ticket, len(self._issued), trial.number, done + 1, trial.params, state))
        with self._record.transaction():
            while len(self._issued) < self._in_flight and self._open_trial(len(self._issued)):
                pass
        return list(self._issued)

    def deliver(self, reports: Iterable[Report]) -> list[tuple[Order, Order | None]]:
        """Apply the reports whose turn has come. Returns each applied order, with the next one for its slot."""
        oldest = self._issued[0].ticket if self._issued else self._tickets
        self._arrived |= {report.ticket: report for report in reports if report.ticket >= oldest}
        applied = []
        with self._record.transaction():
            while self._issued and self._issued[0].ticket in self._arrived:
                order = self._issued.popleft()
                applied.append((order, self._apply(order, self._arrived.pop(order.ticket))))
        return applied

    def _apply(self, order: Order, report: Report) -> Order | None:
        trial, outcome, search = self.trials[order.trial], report.outcome, self._sweep.file.search
        if isinstance(outcome, Failure):
            trial.status = "pruned" if outcome.screened_out else "failed"
            trial.error, trial.details = outcome.message, outcome.details
            return self._close(trial, order.slot)
        score = outcome.metrics[f"validation_{self._sweep.metric}"]
        value = score - _TIE_BREAK * math.log1p(outcome.loss)
        if not math.isfinite(value):
            return self._apply(order, Report(report.ticket, Failure("its validation score is not finite")))
        if value > trial.value:
            trial.best_step, trial.score, trial.cost = order.step, score, outcome.metrics.get("cost")
        trial.values.append(value)
        trial.optimizer_steps += outcome.optimizer_steps
        trial.seconds += outcome.seconds
        self._record.save_step(trial, StepRow(order.step, outcome.metrics, outcome.losses, time.time()), report.state)
        if order.step >= trial.total_steps:
            trial.status = "complete"
        # Halving goes by score alone, so it would cut the cheap end of a Pareto front.
        elif (
            search.prune and not search.cost and not self._halving.survives(trial, order.step)
        ) or self.budget.out_of_time:
            trial.status = "pruned"
        else:
            return self._issue(trial, order.slot, report.state)
        return self._close(trial, order.slot)

    def _issue(self, trial: Trial, slot: int, state: bytes | None) -> Order:
        trial.ticket, self._tickets = self._tickets, self._tickets + 1
        self._record.save_trial(trial)
        self._issued.append(Order(trial.ticket, slot, trial.number, len(trial.values) + 1, trial.params, state))
        return self._issued[-1]

    def _open_trial(self, slot: int) -> Order | None:
        if self._waiting and not self.budget.out_of_time:
            trial = self._waiting.popleft()
            trial.status = "running"
            return self._issue(trial, slot, self._record.state(trial.number, len(trial.values)))
        if self.budget.spent(len(self.trials)):
            return None
        method, params = self._sweep.method, self._sampler.suggest(len(self.trials))
        try:
            steps = method.steps(method.params_type(**params))
        except ValidationError:
            # The method refuses this mix of values. Its first step will fail, and say why.
            steps = 1
        self.trials.append(Trial(len(self.trials), params, steps))
        ancestor = self._sweep.ancestor
        if state := ancestor.state if ancestor and len(self.trials) == 1 else None:
            self._record.save_first_state(0, state)
        return self._issue(self.trials[-1], slot, state)

    def _close(self, trial: Trial, slot: int) -> Order | None:
        trial.ended = time.time()
        self._record.save_trial(trial)
        self._sampler.tell(trial)
        self.budget.note(trial)
        self.best = winner([trial, *([self.best] if self.best else [])])
        self._count_states(trial)
        while self._stored_bytes > STATE_BUDGET_BYTES and len(self._stored) > 1:
            _, negated_number, size = heapq.heappop(self._stored)
            self._record.drop_states(-negated_number)
            self._stored_bytes -= size
        return self._open_trial(slot)

    def _count_states(self, trial: Trial) -> None:
        size = self._record.state_bytes(trial.number)
        heapq.heappush(self._stored, (-math.inf if trial.status == "failed" else trial.value, -trial.number, size))
        self._stored_bytes += size
