"""The BiLSTM ensemble: frames, hybrid sampling, and one BiLSTM per subset."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from aerotune.arrays import Ints
from aerotune.data.recordings import Block
from aerotune.search_spaces.ranges import Value
from aerotune.trainables.bilstm.ensemble import EnsembleParams, SubsetEnsemble
from aerotune.trainables.bilstm.frames import FrameParams, OnFrames
from aerotune.trainables.contract import Ablation, Problem
from aerotune.trainables.exhibits import Table
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.learner import RecurrentLearner
from aerotune.trainables.recurrent.settings import NetworkParams

_RATIOS = (0.1, 0.2, 0.3, 0.4, 0.5)
_RECOVERED_LENGTH, _RECOVERED_SIGNALS = 1024, 16


class FrameNetworkParams(FrameParams, NetworkParams):
    hidden: int = Field(default=32, ge=1, le=1024)
    optimizer: Literal["rmsprop", "adam"] = "adam"
    epochs: int = Field(default=30, ge=1)


class BiLstmParams(FrameNetworkParams, EnsembleParams):
    pass


class BiLstmEnsemble(OnFrames[BiLstmParams], SubsetEnsemble[BiLstmParams]):
    params_type = BiLstmParams
    baselines = ("plain-bilstm", "ga-bilstm", "lstm", "gru", "attention-lstm", "cnn-lstm", "svm", "elm", "logistic")

    def learner(self, params: BiLstmParams) -> RecurrentLearner:
        return RecurrentLearner(params, Architecture(directions=2))

    def ablations(self, params: BiLstmParams, problem: Problem) -> Iterator[Ablation]:
        if problem.kind == "signals":
            for representation in ("dense", "framewise", "raw", "spectra"):
                yield Ablation("representation", representation, {"representation": representation})
            compressed = "dense" if params.representation == "dense" else "framewise"
            for ratio in _RATIOS:
                for batch in (32, 64, 128):
                    label = f"{compressed} CR {ratio}, batch {batch}"
                    changes: dict[str, Value] = {
                        "representation": compressed,
                        "compression": ratio,
                        "batch_size": batch,
                    }
                    yield Ablation("compression by batch size", label, changes)
        for members in (1, 5, 6, 7, 8, 9, 10):
            yield Ablation("members", f"T = {members}", {"members": members, "members_per_step": members})
        yield Ablation("sampling", "hybrid", {"sampling": "hybrid"})
        yield Ablation("sampling", "none", {"sampling": "none", "smote": False})
        for voting in ("precision", "inverse_variance"):
            yield Ablation("voting", voting, {"voting": voting})

    def data_exhibits(
        self, params: BiLstmParams, problem: Problem, sample: Callable[[], tuple[list[Block], Ints]]
    ) -> Iterator[Table]:
        """The paper's retention table, on stretches of training recordings short enough for OMP."""
        from aerotune.signals.reconstruction import retention

        if problem.kind == "sequences":
            return
        recordings = [values[0] for block in sample()[0] for values in block.values]
        length = min(_RECOVERED_LENGTH, *map(len, recordings))
        signals = [values[:length] for values in recordings if np.ptp(values[:length])][:_RECOVERED_SIGNALS]
        for basis in ("dct", "wavelet") if signals else ():
            rows = retention(np.array(signals), _RATIOS, params.sensing_seed, basis)
            yield Table(
                f"Retention after OMP in the {basis} basis", [list(rows[0]), *(list(row.values()) for row in rows)]
            )
