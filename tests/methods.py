"""Methods as users write them. Tests copy this file beside their sweep files."""

import json
import os
import socket
import time
from dataclasses import dataclass
from pathlib import Path

import aerotune
from aerotune.trainables.bilstm.method import BiLstmEnsemble, BiLstmParams
from aerotune.trainables.learners.base import Learner
from aerotune.trainables.rwi_lstm.method import RwiLstm, RwiLstmParams


class Params(aerotune.LightningParams):
    dropout: float = 0.2
    learning_rate: float = 0.03


class Dropout(aerotune.LightningMethod):
    params_type = Params
    presets = {"smoke": {"learning_rate": {"log": [0.01, 0.1]}, "rounds": 2, "members": 2}}

    def build(self, params, shape):
        import torch
        from pytorch_lightning import LightningModule

        class Network(LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(shape.steps * shape.features, shape.classes)

            def forward(self, x):
                return self.layer(torch.nn.functional.dropout(x.flatten(1), params.dropout, self.training))

            def training_step(self, batch):
                return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters(), params.learning_rate)

        return Network()


class DropoutRwi(aerotune.RwiMethod, Dropout):
    pass


class DropoutEnsemble(aerotune.EnsembleMethod, Dropout):
    pass


@dataclass(frozen=True)
class Watched(Learner):
    """Pauses in each fit, and notes where and when it ran. `trouble` makes the first fits fail."""

    learner: Learner
    params: object

    def train(self, lesson):
        began, log = time.time(), Path(self.params.log or "/")
        if self.params.trouble == "always":
            raise KeyError("a bug in the user's code")
        if self.params.trouble == "memory" and not (log / str(lesson.seed)).exists():
            (log / str(lesson.seed)).touch()
            raise MemoryError
        time.sleep(self.params.pause)
        trained = self.learner.train(lesson)
        if self.params.log:
            place = {"host": socket.gethostname(), "pid": os.getpid(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
            with (log / "fits.jsonl").open("a") as file:
                print(json.dumps(place | {"began": began, "ended": time.time(), "device": lesson.device}), file=file)
        return trained

    def load(self, state, shape):
        return self.learner.load(state, shape)

    def initial_state(self, shape, seed):
        return self.learner.initial_state(shape, seed)


class WatchedParams(RwiLstmParams):
    pause: float = 0.05
    log: str = ""
    trouble: str = ""


class SlowRwi(RwiLstm):
    params_type = WatchedParams
    presets = {"smoke": {"learning_rate": {"log": [1e-3, 3e-2]}, "rounds": 4, "epochs": 1}}

    def learner(self, params):
        return Watched(super().learner(params), params)


class WatchedEnsembleParams(BiLstmParams):
    pause: float = 0.05
    log: str = ""
    trouble: str = ""


class SlowEnsemble(BiLstmEnsemble):
    params_type = WatchedEnsembleParams
    presets = {"smoke": {"members": 6, "members_per_step": 6, "epochs": 1}}

    def learner(self, params):
        return Watched(super().learner(params), params)
