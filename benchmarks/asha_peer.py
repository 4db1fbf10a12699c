"""The tuned peer with ASHA, on any RWI sweep file. Run as `python -m benchmarks.asha_peer FILE SECONDS`.

It borrows aerotune's split, preparation, folds and scoring, so that the two differ in training and scheduling alone.
Each actor keeps every preparation that it has made. Prints the time and the score of every round, as JSON.
"""

import json
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from aerotune.platform.estimate import InProcessPool
from aerotune.platform.stepping import Order, take_steps
from aerotune.platform.sweep import open_sweep
from aerotune.trainables.learners.base import Learner, Trained
from aerotune.trainables.recipes import Failure
from aerotune.trainables.rwi_lstm.method import RwiLstm
from benchmarks.common import CORES


@dataclass(frozen=True)
class BareLstm(Learner):
    params: object

    def network(self, shape, state):
        import torch

        lstm = torch.nn.LSTM(shape.features, self.params.hidden, batch_first=True)
        head = torch.nn.Linear(self.params.hidden, shape.classes)
        layers, mean = torch.nn.ModuleList([lstm, head]), self.params.pooling == "mean"
        if state:
            layers.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
        return layers, lambda x: head(lstm(x)[0].mean(1) if mean else lstm(x)[0][:, -1])

    def initial_state(self, shape, seed):
        import torch

        torch.manual_seed(seed)
        return {name: values.numpy() for name, values in self.network(shape, {})[0].state_dict().items()}

    def train(self, lesson):
        import torch

        (layers, logits), params, steps = self.network(lesson.shape, lesson.start), self.params, 0
        optimiser = torch.optim.RMSprop(
            layers.parameters(), params.learning_rate, weight_decay=params.weight_decay, foreach=True
        )
        for order in lesson.epoch_orders(params.epochs):
            x, y = (torch.from_numpy(values[order]).split(params.batch_size) for values in (lesson.x, lesson.y))
            for inputs, labels in zip(x, y, strict=True):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(logits(inputs), labels.long()).backward()
                optimiser.step()
                steps += 1
        return Trained({name: values.numpy() for name, values in layers.state_dict().items()}, steps)

    def load(self, state, shape):
        import torch

        logits = self.network(shape, state)[1]
        return torch.inference_mode()(lambda x: logits(torch.tensor(x)).softmax(1).numpy())


class BareRwi(RwiLstm):
    def learner(self, params):
        return BareLstm(params)


@cache
def _actor_pool():
    return InProcessPool()


def trial(config, fixed, data, sources, store):
    import mlflow
    from mlflow.entities import Metric, Param
    from ray import tune

    pool, params, state, best = _actor_pool(), fixed | config, None, 0.0
    pool.values |= sources
    number, client, batch = int(tune.get_context().get_trial_id(), 16), mlflow.MlflowClient(store), []
    try:
        for step in range(1, params["rounds"] + 1):
            [report] = take_steps(BareRwi(), data, [Order(0, 0, number, step, params, state)], pool.run)
            if isinstance(report.outcome, Failure):
                tune.report({"score": best, "at": time.time()})
                return
            state, best = report.state, max(best, report.outcome.metrics[f"validation_{data.metric}"])
            batch.append(Metric("score", best, int(1000 * time.time()), step))
            tune.report({"score": best, "at": time.time()})
    finally:
        run = client.create_run("0").info.run_id
        client.log_batch(run, batch, [Param(name, str(value)) for name, value in config.items()])
        client.set_terminated(run)


def main(file, seconds):
    from aerotune.cluster.runtime import ray_runtime
    from aerotune.platform.sampler import distributions
    from aerotune.platform.tracking import configure_mlflow
    from aerotune.search_spaces.ranges import fixed
    from benchmarks import asha_peer

    configure_mlflow()
    import mlflow

    began, sweep, store = psutil.Process().create_time(), open_sweep(file), f"sqlite:///{file.parent}/peer.db"
    mlflow.MlflowClient(store).search_experiments()
    data, pool, history = sweep.task.development(sweep.file.search.seed, sweep.metric), InProcessPool(), []
    pool.provide(data.source, lambda: data)
    sweep.task.provide(pool)
    with ray_runtime("local"):
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        class Watch(tune.Callback):
            def on_trial_result(self, iteration, trials, trial, result, **info):
                if (elapsed := result["at"] - began) <= seconds:
                    history.append((elapsed, result["score"], len(trials)))

        class Enough(tune.Stopper):
            def __call__(self, trial_id, result):
                return False

            def stop_all(self):
                # A perfect score cannot rise any further.
                return time.time() - began > seconds or (bool(history) and history[-1][1] >= 1)

        space, goal = distributions(sweep.space), {"metric": "score", "mode": "max"}
        search = OptunaSearch(space, **goal, seed=sweep.file.search.seed)
        for point in sweep.start:
            search._ot_study.enqueue_trial(point)
        halving = tune.schedulers.ASHAScheduler(**goal, max_t=40, grace_period=3, reduction_factor=3)
        tune.Tuner(
            # By its module's name, so that an actor's cache outlives a trial.
            tune.with_parameters(
                asha_peer.trial, fixed=fixed(sweep.space), data=data, sources=pool.sources, store=store
            ),
            tune_config=tune.TuneConfig(
                search_alg=search, scheduler=halving, num_samples=-1, reuse_actors=True, max_concurrent_trials=CORES
            ),
            run_config=tune.RunConfig(storage_path=str(file.parent), verbose=0, callbacks=[Watch()], stop=Enough()),
        ).fit()
    print(json.dumps(np.array(history).tolist()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
