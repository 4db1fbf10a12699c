"""The same sweeps on Ray Tune alone: *stock*, as the libraries' guides show, and *tuned* by hand.

Run as `python -m benchmarks.peers WORK.json`; prints its figures as JSON.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np


def _network(work, config, features, classes):
    import torch
    from torch import nn

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            both = work["method"] == "bilstm"
            self.lstm = nn.LSTM(features, config["hidden"], batch_first=True, bidirectional=both)
            self.head = nn.Linear(config["hidden"] * (1 + both), classes)

        def forward(self, x):
            return self.head(torch.cat(tuple(self.lstm(x)[1][0]), dim=1))

        def loss(self, x, y):
            return nn.functional.cross_entropy(self(x), y)

    class Autoencoder(nn.Module):
        def __init__(self):
            super().__init__()
            width = config["hidden"]

            def path(inputs, outputs):
                layers = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
                return nn.Sequential(*layers, nn.Linear(width, outputs))

            self.encoder, self.shortcut, self.decoder = path(features, 1), nn.Linear(features, 1), path(1, features)

        def loss(self, x, _):
            return nn.functional.mse_loss(self.decoder((self.encoder(x) + self.shortcut(x)).sigmoid()), x)

    return Autoencoder() if work["method"] == "rdae" else Recurrent()


def _optimiser(work, config, network):
    import torch

    if work["method"] == "rwi-lstm":
        return torch.optim.RMSprop(network.parameters(), config["learning_rate"], foreach=True)
    return torch.optim.Adam(network.parameters(), config["learning_rate"], fused=True)


def _bare_fit(work, config, network, x, y, optimiser=None):
    import torch

    optimiser, steps = optimiser or _optimiser(work, config, network), 0
    for _ in range(config["epochs"]):
        order = torch.randperm(len(x))
        for batch in zip(x[order].split(config["batch_size"]), y[order].split(config["batch_size"]), strict=True):
            optimiser.zero_grad()
            network.loss(*batch).backward()
            optimiser.step()
            steps += 1
    return steps


def _lightning_fit(work, config, network, x, y):
    import pytorch_lightning as pl
    from torch.utils.data import DataLoader, TensorDataset

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def training_step(self, batch):
            return self.network.loss(*batch)

        def configure_optimizers(self):
            return _optimiser(work, config, self.network)

    trainer = pl.Trainer(
        max_epochs=config["epochs"],
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Module(), DataLoader(TensorDataset(x, y), config["batch_size"], shuffle=True))
    return trainer.global_step


def _steps(work, config, data):
    """Yields the validation score and the optimiser steps of each round, or of each batch of members."""
    import copy

    import torch

    x, y, held_x, held_y = (torch.tensor(values) for values in data)
    fit = _lightning_fit if work["peer"] == "stock" else _bare_fit

    def new():
        return _network(work, config, x.shape[-1], int(y.max()) + 1)

    @torch.inference_mode()
    def accuracy(networks, inputs, labels):
        return float((sum(network(inputs).softmax(1) for network in networks).argmax(1) == labels).float().mean())

    if work["method"] == "rwi-lstm":
        best, fold = new(), torch.arange(len(x)) % config["folds"]
        for _ in range(config["rounds"]):
            networks = [copy.deepcopy(best) for _ in range(config["folds"])]
            steps = sum(fit(work, config, own, x[fold != at], y[fold != at]) for at, own in enumerate(networks))
            best = networks[
                np.argmax([accuracy([own], x[fold == at], y[fold == at]) for at, own in enumerate(networks)])
            ]
            yield accuracy([best], held_x, held_y), steps
    elif work["method"] == "bilstm":
        members, faults, normal = [new() for _ in range(config["members"])], y.nonzero()[:, 0], (y == 0).nonzero()[:, 0]
        subsets = (torch.cat([faults, normal[torch.randperm(len(normal))[: len(faults)]]]) for _ in members)
        steps = sum(fit(work, config, own, x[rows], y[rows]) for own, rows in zip(members, subsets, strict=True))
        yield accuracy(members, held_x, held_y), steps
    else:
        network = new()
        optimiser = _optimiser(work, config, network)
        for _ in range(config["rounds"]):
            steps = _bare_fit(work, config, network, x, y, optimiser)
            with torch.inference_mode():
                error = float(network.loss(held_x, None))
            yield -error, steps


def _trial(config, work, data):
    import mlflow
    from mlflow.entities import Metric, Param
    from ray import tune

    config, client = work["params"] | config, mlflow.MlflowClient(work["store"])
    run, total, batch = client.create_run("0").info.run_id, 0, []
    for number, (score, steps) in enumerate(_steps(work, config, data)):
        total += steps
        if work["peer"] == "stock":
            client.log_metric(run, "score", score, step=number)
        else:
            batch.append(Metric("score", score, int(1000 * time.time()), number))
        tune.report({"score": score, "steps": total, "at": time.time()})
    client.log_batch(run, batch, [Param(name, str(value)) for name, value in config.items()])
    client.set_terminated(run)


def main(work):
    from aerotune.cluster.runtime import ray_runtime
    from aerotune.platform.tracking import configure_mlflow

    configure_mlflow()
    import mlflow

    mlflow.MlflowClient(work["store"]).search_experiments()
    began = time.time()
    with ray_runtime("local"), np.load(work["arrays"]) as arrays:
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        x, y, training = arrays["x"], arrays["label"], arrays["split"] == "train"
        held = arrays["split"] == "validation"
        trainable = tune.with_parameters(_trial, work=work, data=(x[training], y[training], x[held], y[held]))
        space = {name: tune.choice(values) for name, values in work["choices"].items()}
        search = OptunaSearch(seed=0, points_to_evaluate=work["start"] or None)
        settings = {"reuse_actors": True, "max_concurrent_trials": work["cores"]} if work["peer"] == "tuned" else {}
        results = tune.Tuner(
            trainable,
            param_space=space | {"learning_rate": tune.loguniform(*work["learning_rates"])},
            tune_config=tune.TuneConfig("max", "score", search, num_samples=work["trials"], **settings),
            run_config=tune.RunConfig(storage_path=work["folder"], verbose=0),
        ).fit()
    ends, cores = sorted(result.metrics["at"] for result in results), work["cores"]
    # The first wave pays for start-up, so the pace is taken from its end.
    pace = (np.mean(ends[-cores:]) - np.mean(ends[:cores])) / (len(ends) - cores)
    steps, scores = ([result.metrics[name] for result in results] for name in ("steps", "score"))
    print(json.dumps({"pace": pace, "steps": np.mean(steps), "score": max(scores), "first": ends[0] - began}))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
