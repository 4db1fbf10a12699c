"""RWI-LSTM: the paper's layers, RWI rounds, and one LSTM layer."""

from collections.abc import Iterator

from aerotune.search_spaces.ranges import Value
from aerotune.trainables.contract import Ablation, Problem
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.learner import RecurrentLearner
from aerotune.trainables.recurrent.settings import NetworkParams
from aerotune.trainables.rwi_lstm.layers import LayerParams, OnWindowFeatures
from aerotune.trainables.rwi_lstm.rounds import RwiParams, RwiRounds

# Each layer's settings when it is off, and when it is on.
_LAYERS: dict[str, tuple[dict[str, Value], dict[str, Value]]] = {
    "resampling": ({"resampling": 1}, {"resampling": 0.8}),
    "smoothing": ({"median_span": 1, "mean_span": 1}, {"median_span": 5, "mean_span": 3}),
    "signal scaling": ({"scale_signal": False}, {"scale_signal": True}),
    "denoising": ({"denoise": False}, {"denoise": True}),
    "outlier removal": ({"outliers": "none"}, {"outliers": "all"}),
    "SMOTE": ({"smote": False}, {"smote": True}),
}


class RwiLstmParams(LayerParams, RwiParams, NetworkParams):
    pass


class RwiLstm(OnWindowFeatures[RwiLstmParams], RwiRounds[RwiLstmParams]):
    params_type = RwiLstmParams
    baselines = ("plain-lstm", "slfn", "forest", "logistic")

    def learner(self, params: RwiLstmParams) -> RecurrentLearner:
        return RecurrentLearner(params, Architecture())

    def ablations(self, params: RwiLstmParams, problem: Problem) -> Iterator[Ablation]:
        for rounds in sorted({min(rounds, params.rounds) for rounds in (1, 5, 13, params.rounds)}):
            yield Ablation("rounds", f"up to {rounds}" if rounds > 1 else "1 (a plain LSTM)", {"rounds": rounds})
        steps = {"rounds": 1, "epochs": params.epochs * params.rounds}
        yield Ablation("rounds", "1, with the training steps of all", steps)
        for layer, (off, on) in _LAYERS.items():
            if off.keys().isdisjoint(self.unused(problem)):
                yield Ablation("layers", f"{layer} off", off)
                yield Ablation("layers", f"{layer} on", on)
        if problem.kind == "signals":
            for features in ("statistics", "bands", "envelope", "statistics+bands+envelope"):
                yield Ablation("features", features, {"features": features})
