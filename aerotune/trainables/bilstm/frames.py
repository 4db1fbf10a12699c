"""How the ensemble and its baselines read a signal: as a sequence of frames, compressed or not."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

from pydantic import Field

from aerotune.arrays import Floats
from aerotune.data.recordings import Block
from aerotune.signals.windows import cut
from aerotune.trainables.classifier import Classifier, ClassifierParams
from aerotune.trainables.contract import Params, Problem
from aerotune.trainables.preparation.extractors import Extractor, LogSpectrum, Windowing
from aerotune.trainables.preparation.pipeline import Preparation
from aerotune.trainables.preparation.scaling import Scaling

_SMALLEST_FRAME = 2
# A dense matrix costs the square of the length, so longer signals are compressed in pieces.
LONGEST_DENSE = 2**16


@dataclass(frozen=True)
class Frames(Extractor):
    """Frames in time order. One small matrix compresses each, unless `compression` is 0."""

    frame: int
    hop: int
    compression: float
    seed: int

    @property
    def samples_needed(self) -> int:
        return self.frame

    def names(self) -> list[str]:
        from aerotune.signals.compression import measurement_count

        return [f"value_{index}" for index in range(measurement_count(self.frame, self.compression))]

    def extract(self, block: Block) -> Floats:
        from aerotune.signals.compression import compress

        frames = cut(block.values, self.frame, self.hop)
        return compress(frames, self.compression, self.seed) if self.compression else frames


@dataclass(frozen=True)
class Dense(Extractor):
    """The paper's way: one matrix mixes all `length` scaled samples, and the result is cut into frames."""

    length: int
    frame: int
    compression: float
    seed: int

    scales_signal = True
    # The matrix is too large to keep, so every call draws it again.
    joins_blocks = True

    @property
    def samples_needed(self) -> int:
        return self.length

    def names(self) -> list[str]:
        return [f"value_{index}" for index in range(self.frame)]

    def extract(self, block: Block) -> Floats:
        from aerotune.signals.compression import compress

        measurements = compress(cut(block.values, self.length, self.length), self.compression, self.seed)
        return cut(measurements, self.frame, self.frame).reshape(*block.values.shape[:2], -1, self.frame)


class SignalParams(Params):
    """Settings that `sequences` skip."""

    representation: Literal["dense", "framewise", "raw", "spectra"] = "dense"
    compression: float = Field(default=0.2, ge=0, le=0.95)
    sensing_seed: int = Field(default=0, ge=0)
    # A recording is read as about `steps` frames, up to a frame of `max_frame` samples. A longer one
    # gives several examples. Set `frame` to fix the frame's length instead.
    steps: int = Field(default=96, ge=1)
    frame: int | None = Field(default=None, ge=_SMALLEST_FRAME)
    max_frame: int = Field(default=640, ge=_SMALLEST_FRAME)
    frame_overlap: float = Field(default=0, ge=0, le=0.9375)
    # For spectra: a shorter segment averages several spectra in each frame, which steadies them.
    segment: int | None = Field(default=None, ge=_SMALLEST_FRAME)
    sequence_overlap: float = Field(default=0, ge=0, lt=1)


class FrameParams(SignalParams, ClassifierParams):
    scaling: Scaling = "minmax"


P = TypeVar("P", bound=FrameParams)


class OnFrames(Classifier[P]):
    def preparation(self, params: P, problem: Problem) -> Preparation:
        if problem.kind == "sequences":
            return Preparation(scaling=params.scaling)
        extractor: Extractor
        if params.representation == "dense":
            length = min(problem.length, LONGEST_DENSE)
            kept = max(1, math.floor(length * (1 - params.compression)))
            frame = min(params.frame or max(1, kept // params.steps), kept)
            return Preparation(
                (Dense(length, frame, params.compression, params.sensing_seed),), params.scaling, kept // frame
            )
        fitting = int(problem.length / (1 + (params.steps - 1) * (1 - params.frame_overlap)))
        frame = params.frame or max(_SMALLEST_FRAME, min(fitting, params.max_frame))
        hop = max(1, int(frame * (1 - params.frame_overlap)))
        if params.representation == "spectra":
            extractor = LogSpectrum(Windowing(frame, frame - hop), min(params.segment or frame, frame))
        else:
            compression = params.compression if params.representation == "framewise" else 0
            extractor = Frames(frame, hop, compression, params.sensing_seed)
        # Rounding gives a few more frames than were asked for, which should not make a second example.
        frames = (problem.length - frame) // hop + 1
        steps = frames if frames < 2 * params.steps else params.steps
        return Preparation((extractor,), params.scaling, max(1, steps), params.sequence_overlap)

    def unused(self, problem: Problem) -> Iterable[str]:
        return SignalParams.model_fields if problem.kind == "sequences" else ()
