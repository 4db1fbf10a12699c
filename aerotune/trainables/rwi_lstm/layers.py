"""The paper's preprocessing layers, as settings that RWI-LSTM and its baselines share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field

from aerotune.arrays import Ints
from aerotune.data.recordings import Block
from aerotune.errors import suggestion
from aerotune.search_spaces.ranges import Value
from aerotune.trainables.classifier import Classifier, ClassifierParams
from aerotune.trainables.contract import Params, Problem
from aerotune.trainables.exhibits import Exhibit
from aerotune.trainables.preparation.cleaning import OutlierRule
from aerotune.trainables.preparation.extractors import Extractor, Windowing
from aerotune.trainables.preparation.pipeline import Preparation
from aerotune.trainables.preparation.scaling import Scaling
from aerotune.trainables.rwi_lstm.features import Bands, Envelope, Statistics

FEATURE_FAMILIES = ("statistics", "bands", "envelope")
DETECTORS = ("median", "mean", "quartiles", "grubbs", "gesd", "mahalanobis", "euclidean", "minkowski")
_WINDOWS_TO_DENOISE = 14


def _joined(names: tuple[str, ...], alone: tuple[str, ...] = ()) -> Any:
    """Checks a setting such as `statistics+bands`, and puts its parts in one order."""

    def check(text: str) -> str:
        parts = [part.strip() for part in text.casefold().split("+")]
        if len(parts) == 1 and parts[0] in alone:
            return parts[0]
        for part in parts:
            if part not in names:
                raise ValueError(f"'{part}' is not known. {suggestion(part, alone + names)} Join several with '+'")
        return "+".join(name for name in names if name in parts)

    return AfterValidator(check)


class SignalParams(Params):
    """Layers 1 to 3, which `sequences` skip."""

    window: int = Field(default=2500, ge=32)
    # Samples, or a share of the window if under 1.
    overlap: float = Field(default=20, ge=0)
    resampling: float = Field(default=1, ge=0.01, le=1)
    median_span: int = Field(default=5, ge=1, le=1001)
    mean_span: int = Field(default=3, ge=1, le=1001)
    scale_signal: bool = True
    # An accelerometer's mean is its amplifier's offset, which changes from one day's recordings to the next.
    remove_offset: bool = False
    features: Annotated[str, _joined(FEATURE_FAMILIES)] = "statistics"
    envelope_carrier: Literal["both", "high", "whitened"] = "both"
    envelope_harmonics: int = Field(default=3, ge=1, le=20)  # of each of `data.fault_orders`
    channel_mode: Literal["joined", "rows"] = "rows"
    sequence_length: int = Field(default=8, ge=1)
    sequence_overlap: float = Field(default=0, ge=0, lt=1)


class LayerParams(SignalParams, ClassifierParams):
    denoise: bool = True
    outliers: Annotated[str, _joined(DETECTORS, alone=("none", "all"))] = "all"
    outlier_share: float = Field(default=0.1, gt=0, le=0.5)
    outlier_span: int = Field(default=0, ge=0)
    scaling: Scaling = "minmax"
    smote: bool = True
    gap_screen: bool = False

    @property
    def windowing(self) -> Windowing:
        overlap = min(int(self.overlap * self.window if self.overlap < 1 else self.overlap), self.window * 15 // 16)
        return Windowing(self.window, overlap, self.resampling, self.median_span, self.mean_span)


P = TypeVar("P", bound=LayerParams)


class OnWindowFeatures(Classifier[P]):
    def preparation(self, params: P, problem: Problem) -> Preparation:
        detectors = DETECTORS if params.outliers == "all" else tuple(params.outliers.split("+"))
        rule = None if params.outliers == "none" else OutlierRule(detectors, params.outlier_share, params.outlier_span)
        if problem.kind == "sequences":
            return Preparation(
                scaling=params.scaling, denoise=params.denoise, outliers=rule, gap_screen=params.gap_screen
            )
        families: dict[str, Extractor] = {
            "statistics": Statistics(params.windowing, params.scale_signal, params.remove_offset),
            "bands": Bands(params.windowing),
            "envelope": Envelope(
                params.windowing, problem.fault_orders, params.envelope_harmonics, params.envelope_carrier
            ),
        }
        return Preparation(
            tuple(families[name] for name in params.features.split("+")),
            params.scaling,
            params.sequence_length,
            params.sequence_overlap,
            params.channel_mode == "rows" and problem.channels > 1,
            params.denoise,
            rule,
            params.gap_screen,
        )

    def requirements(self, params: P) -> Iterable[str]:
        return (*super().requirements(params), "numba", *(["PyWavelets"] if params.denoise else []))

    def defaults_for(self, problem: Problem) -> Mapping[str, Value]:
        if problem.kind == "sequences":
            return {"denoise": False, "outliers": "none", "smote": False}
        return {"channel_mode": "joined"} if problem.channels == 1 else {}

    def unused(self, problem: Problem) -> Iterable[str]:
        return (
            SignalParams.model_fields
            if problem.kind == "sequences"
            else ()
            if problem.fault_orders
            else ("envelope_harmonics",)
        )

    def data_exhibits(
        self, params: P, problem: Problem, sample: Callable[[], tuple[list[Block], Ints]]
    ) -> Iterator[Exhibit]:
        from aerotune.trainables.rwi_lstm.clusters import cluster_plots

        yield from cluster_plots(self.preparation(params, problem), *sample(), problem.classes)

    def remarks(self, params: P, problem: Problem) -> Iterator[str]:
        windows, where = problem.length, "a typical sequence has"
        if problem.kind == "signals":
            spare = int(problem.length * params.resampling) - params.window
            windows = spare // (params.window - params.windowing.overlap) + 1
            where = f"with a window of {params.window}, a typical recording has"
            if "envelope" in params.features and not problem.fault_orders:
                yield "envelope features use fixed bands; data.fault_orders and data.rpm would aim them at the faults"
        if params.denoise and windows < _WINDOWS_TO_DENOISE:
            yield f"denoise does nothing on under {_WINDOWS_TO_DENOISE} windows, and {where} {windows}"
