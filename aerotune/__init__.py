"""Distributed training and hyperparameter search for aircraft-engine health models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aerotune.errors import AerotuneError as AerotuneError
    from aerotune.errors import InputError as InputError
    from aerotune.platform.checking import check as check
    from aerotune.platform.comparison import compare as compare
    from aerotune.platform.demos import demo as demo
    from aerotune.platform.features import features as features
    from aerotune.platform.prediction import predict as predict
    from aerotune.platform.registry import promote as promote
    from aerotune.platform.running import run as run
    from aerotune.platform.viewer import ui as ui
    from aerotune.trainables.custom import EnsembleMethod as EnsembleMethod
    from aerotune.trainables.custom import LightningMethod as LightningMethod
    from aerotune.trainables.custom import LightningParams as LightningParams
    from aerotune.trainables.custom import RwiMethod as RwiMethod

__version__ = "0.1.0"

# Imported on first use, so that `aerotune --help` and Ray's actors start quickly.
_EXPORTS = {
    "AerotuneError": "errors",
    "InputError": "errors",
    "check": "platform.checking",
    "compare": "platform.comparison",
    "features": "platform.features",
    "EnsembleMethod": "trainables.custom",
    "LightningMethod": "trainables.custom",
    "LightningParams": "trainables.custom",
    "RwiMethod": "trainables.custom",
    "demo": "platform.demos",
    "predict": "platform.prediction",
    "promote": "platform.registry",
    "run": "platform.running",
    "ui": "platform.viewer",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*_EXPORTS, "__version__"]
