"""Distributed training and hyperparameter search for aircraft-engine health models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aerotune.cluster.inspection import check_cluster as check_cluster
    from aerotune.cluster.jobs import submit as submit
    from aerotune.cluster.recipes import write_recipe as write_recipe
    from aerotune.errors import AerotuneError as AerotuneError
    from aerotune.errors import InputError as InputError
    from aerotune.errors import PromotionRefusedError as PromotionRefusedError
    from aerotune.errors import StoppedError as StoppedError
    from aerotune.errors import UnfamiliarDataWarning as UnfamiliarDataWarning
    from aerotune.platform.checking import check as check
    from aerotune.platform.comparison import compare as compare
    from aerotune.platform.control import clean as clean
    from aerotune.platform.control import status as status
    from aerotune.platform.control import stop as stop
    from aerotune.platform.demos import demo as demo
    from aerotune.platform.features import features as features
    from aerotune.platform.initialising import init as init
    from aerotune.platform.prediction import predict as predict
    from aerotune.platform.promotion import history as history
    from aerotune.platform.promotion import promote as promote
    from aerotune.platform.promotion import rollback as rollback
    from aerotune.platform.refreshing import refresh as refresh
    from aerotune.platform.reporting import report as report
    from aerotune.platform.results import study as study
    from aerotune.platform.results import trials as trials
    from aerotune.platform.running import run as run
    from aerotune.platform.schema import schema as schema
    from aerotune.platform.serving import serve as serve
    from aerotune.platform.viewer import ui as ui
    from aerotune.trainables.custom import EnsembleMethod as EnsembleMethod
    from aerotune.trainables.custom import LightningMethod as LightningMethod
    from aerotune.trainables.custom import LightningParams as LightningParams
    from aerotune.trainables.custom import RwiMethod as RwiMethod

__version__ = "0.1.0"

# Imported on first use, so that `aerotune --help` and Ray's actors start quickly.
_MODULES = {
    "errors": "AerotuneError InputError PromotionRefusedError StoppedError UnfamiliarDataWarning",
    "cluster.inspection": "check_cluster",
    "cluster.jobs": "submit",
    "cluster.recipes": "write_recipe",
    "platform.checking": "check",
    "platform.comparison": "compare",
    "platform.control": "clean status stop",
    "platform.demos": "demo",
    "platform.features": "features",
    "platform.initialising": "init",
    "platform.schema": "schema",
    "platform.prediction": "predict",
    "platform.promotion": "history promote rollback",
    "platform.refreshing": "refresh",
    "platform.reporting": "report",
    "platform.results": "study trials",
    "platform.running": "run",
    "platform.serving": "serve",
    "platform.viewer": "ui",
    "trainables.custom": "EnsembleMethod LightningMethod LightningParams RwiMethod",
}
_EXPORTS = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*_EXPORTS, "__version__"]
