"""Finds a method by the name in a sweep file."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from aerotune.errors import InputError, suggestion
from aerotune.trainables.contract import Method

BUILT_IN = {
    "rwi-lstm": "rwi_lstm.method:RwiLstm",
    "plain-lstm": "rwi_lstm.baselines:PlainLstm",
    "slfn": "rwi_lstm.baselines:FeedForward",
    "forest": "rwi_lstm.baselines:Forest",
    "bilstm": "bilstm.method:BiLstmEnsemble",
    "plain-bilstm": "bilstm.baselines:PlainBiLstm",
    "ga-bilstm": "bilstm.baselines:GeneticBiLstm",
    "lstm": "bilstm.baselines:Lstm",
    "gru": "bilstm.baselines:Gru",
    "attention-lstm": "bilstm.baselines:AttentionLstm",
    "cnn-lstm": "bilstm.baselines:CnnLstm",
    "svm": "bilstm.baselines:Svm",
    "elm": "bilstm.baselines:Elm",
    "rdae": "rdae.method:Rdae",
    "dae": "rdae.baselines:DeepAutoencoder",
    "kpca": "rdae.baselines:KernelPca",
    "pca": "rdae.baselines:Pca",
    "logistic": "logistic:Logistic",
}


def find_method(name: str) -> Method[Any]:
    """A built-in method, or the user's own as `my_package.module:MyMethod`."""
    if name not in BUILT_IN and ":" not in name:
        raise InputError(f"There is no method '{name}'. {suggestion(name, BUILT_IN)}")
    # In a registered model, this package and the user's lie side by side in a bundle.
    bundle = __name__.removesuffix("aerotune.trainables.catalogue")
    module, _, attribute = (f"{__package__}.{BUILT_IN[name]}" if name in BUILT_IN else bundle + name).partition(":")
    try:
        method = getattr(import_module(module), attribute)()
    except Exception as error:
        raise InputError(
            f"The method '{name}' cannot be loaded: {type(error).__name__}: {error}. "
            "Its module must be installed, or lie beside the sweep file."
        ) from error
    if not isinstance(method, Method):
        raise InputError(f"'{name}' is not a method. Derive it from aerotune.LightningMethod.")
    return method


def presets_of(name: str, method: Method[Any]) -> Mapping[str, Mapping[str, Any]]:
    from aerotune.search_spaces.library import PRESETS, built_in_presets

    # A preset that a method leaves out keeps every setting at its default.
    return {preset: {} for preset in PRESETS} | dict(built_in_presets().get(name, method.presets))
