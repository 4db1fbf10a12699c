"""The kernel that is launched. Each of its programs trains one fit from start to end, and then scores it.

No program reads what another writes, so a fit's result is the same, bit for bit, in any pack.
"""

from typing import Any

import triton.language as tl

from aerotune.kernels.gpu.blocks import jit, update

# With more stages, Triton would fetch a loop's next operands before the barrier that makes them valid.
OPTIONS: dict[str, Any] = {"num_warps": 4, "num_stages": 1, "enable_fp_fusion": True}
ADDRESSES, COUNTS, RATES = tl.constexpr(8), tl.constexpr(13), tl.constexpr(7)


@jit
def _floats(address: tl.tensor) -> tl.tensor:
    return tl.load(address).to(tl.pointer_type(tl.float32))


@jit
def _integers(address: tl.tensor) -> tl.tensor:
    return tl.load(address).to(tl.pointer_type(tl.int32))


@jit
def train(addresses: tl.tensor, counts: tl.tensor, rates: tl.tensor, learn: tl.constexpr, answer: tl.constexpr) -> None:
    """Each table has a row for every fit. `launch` fills them, in the order that they are read here."""
    fit = tl.program_id(0)
    addresses, counts, rates = addresses + fit * ADDRESSES, counts + fit * COUNTS, rates + fit * RATES
    x, y, queries, query_rows = (
        _floats(addresses),
        _integers(addresses + 1),
        _floats(addresses + 2),
        _integers(addresses + 3),
    )
    order, state = _integers(addresses + 4), _floats(addresses + 5)
    results, gradient = _floats(addresses + 6), _floats(addresses + 7)
    examples, epochs, batch_size, size = tl.load(counts), tl.load(counts + 1), tl.load(counts + 2), tl.load(counts + 3)
    asked, asked_together, outputs = tl.load(counts + 4), tl.load(counts + 5), tl.load(counts + 6)
    own = counts + 7
    sizes = tl.load(own), tl.load(own + 1), tl.load(own + 2), tl.load(own + 3), tl.load(own + 4), tl.load(own + 5)
    optimiser = tl.load(rates), tl.load(rates + 1), tl.load(rates + 2), tl.load(rates + 3), tl.load(rates + 4)
    mean_share, square_share = tl.load(rates + 5), tl.load(rates + 6)
    scratch = gradient + size

    for epoch in range(epochs):
        loss = 0.0
        for first in range(0, examples, batch_size):
            rows, count = order + epoch * examples + first, tl.minimum(batch_size, examples - first)
            loss += learn(sizes, state, gradient, scratch, x, y, rows, count)
            mean_share, square_share = update(state, gradient, size, optimiser, (mean_share, square_share))
        tl.store(results + epoch, loss / examples)
    for first in range(0, asked, asked_together):
        count = tl.minimum(asked_together, asked - first)
        answer(sizes, state, scratch, queries, query_rows + first, count, results + epochs + first * outputs)
