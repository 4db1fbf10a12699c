"""The spectral kurtosis of many windows, with one window in each vector lane.

A library's FFT spends longer moving such short frames about than transforming them. Here the windows are transposed
once, and each frame is then a run of whole vectors. Two frames go through each FFT, as its real and imaginary parts.
"""

from functools import cache
from typing import Any

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.signals.windows import hann
from aerotune.vectors.jit import entry_point, piece
from aerotune.vectors.lanes import REGISTER, fill_register, fma, load_register, store
from aerotune.vectors.memory import aligned_zeros, readable

_FRAME = 128


def spectral_kurtosis(windows: Floats) -> Floats:
    """[windows, bins] from [windows, length]. The estimate is biased in the two bins at each end, which stay 0."""
    count, length = windows.shape
    frame = min(_FRAME, length // 2)
    hop, bins = frame - int(0.8 * frame), frame // 2 + 1
    frames = (length - frame) // hop + 1
    # Kurtosis ignores scale, and the fourth powers of a loud signal would overflow.
    peaks = np.maximum(windows.max(axis=1), -windows.min(axis=1))
    scales = np.ldexp(np.float32(1), -np.frexp(peaks)[1].clip(-120, 120))
    buffers = aligned_zeros(length, REGISTER), aligned_zeros(frame, 2, REGISTER), aligned_zeros(bins, 2, REGISTER)
    peakedness = np.zeros((count, bins))
    _peakedness(readable(windows), scales, *_plan(frame), hop, frames, *buffers, peakedness)
    return np.where(peakedness > 0, (frames + 1) / (frames - 1) * peakedness - 2, 0)


@cache
def _plan(frame: int) -> tuple[Floats, Floats, Ints]:
    """The taper, the roots of unity [frame, 2], and where each of the subsequences that halving leaves starts."""
    starts = np.zeros(1, int)
    while frame % (2 * len(starts)) == 0:
        starts = np.concatenate([2 * starts, 2 * starts + 1])
    angles = -2 * np.pi * np.arange(frame) / frame
    return hann(frame), np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32), starts


@piece
def _transform(first: Any, second: Any, second_weight: Any, taper: Any, roots: Any, starts: Any, out: Any) -> None:
    """A radix-2 FFT. A length with an odd factor begins with plain transforms of that length."""
    frame, parts = len(taper), len(starts)
    size = frame // parts
    for part in range(parts):
        for wave in range(size):
            real = imaginary = fill_register(0)
            turn = 0
            for at in range(starts[part], frame, parts):
                a = load_register(first, (at,)) * taper[at]
                b = load_register(second, (at,)) * (taper[at] * second_weight)
                cosine, sine = roots[turn, 0], roots[turn, 1]
                real, imaginary = fma(a, cosine, fma(b, -sine, real)), fma(a, sine, fma(b, cosine, imaginary))
                turn += wave * parts - (frame if turn + wave * parts >= frame else 0)
            store(out, (part * size + wave, 0), real)
            store(out, (part * size + wave, 1), imaginary)
    while size < frame:
        parts //= 2
        for wave in range(size):
            cosine, sine = roots[wave * parts, 0], roots[wave * parts, 1]
            for part in range(parts):
                low = 2 * size * part + wave
                a, b = load_register(out, (low + size, 0)), load_register(out, (low + size, 1))
                a, b = fma(a, cosine, b * -sine), fma(a, sine, b * cosine)
                real, imaginary = load_register(out, (low, 0)), load_register(out, (low, 1))
                store(out, (low, 0), real + a)
                store(out, (low, 1), imaginary + b)
                store(out, (low + size, 0), real - a)
                store(out, (low + size, 1), imaginary - b)
        size *= 2


@piece
def _add_powers(spectrum: Any, sums: Any) -> None:
    """Part the two frames' spectra, and add their powers and their squared powers to `sums` [bins, 2]."""
    for wave in range(2, len(sums) - 2):
        a, b = load_register(spectrum, (wave, 0)), load_register(spectrum, (wave, 1))
        c, d = load_register(spectrum, (len(spectrum) - wave, 0)), load_register(spectrum, (len(spectrum) - wave, 1))
        first, second = fma(a + c, a + c, (b - d) * (b - d)), fma(a - c, a - c, (b + d) * (b + d))
        store(sums, (wave, 0), load_register(sums, (wave, 0)) + first + second)
        store(sums, (wave, 1), fma(first, first, fma(second, second, load_register(sums, (wave, 1)))))


@entry_point
def _peakedness(
    windows: Any,
    scales: Any,
    taper: Any,
    roots: Any,
    starts: Any,
    hop: int,
    frames: int,
    samples: Any,
    spectrum: Any,
    sums: Any,
    out: Any,
) -> None:
    """Each bin's mean squared power over its squared mean power. `out` keeps its zero where there is no power."""
    for first in range(0, len(windows), REGISTER):
        lanes = min(REGISTER, len(windows) - first)
        for at in range(len(samples)):
            for lane in range(lanes):
                samples[at, lane] = windows[first + lane, at] * scales[first + lane]
        for wave in range(len(sums)):
            store(sums, (wave, 0), fill_register(0))
            store(sums, (wave, 1), fill_register(0))
        for frame in range(0, frames, 2):
            paired = frame + 1 < frames
            second = samples[(frame + paired) * hop :]
            _transform(samples[frame * hop :], second, np.float32(paired), taper, roots, starts, spectrum)
            _add_powers(spectrum, sums)
        for lane in range(lanes):
            for wave in range(len(sums)):
                if sums[wave, 0, lane] > 0:
                    out[first + lane, wave] = frames * sums[wave, 1, lane] / np.float64(sums[wave, 0, lane]) ** 2
