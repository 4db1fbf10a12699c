"""Compares the GPU kernel with plain PyTorch. It needs only torch, Triton, Lightning and NumPy."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from aerotune.arrays import State
from aerotune.kernels.gpu import autoencoder, launch
from aerotune.kernels.gpu.lstm import Lstm
from aerotune.kernels.gpu.network import Network
from aerotune.kernels.optimiser import Optimiser
from aerotune.kernels.schedule import epoch_orders
from aerotune.trainables.learners.base import Shape
from aerotune.trainables.learners.torch_training import restore, weights_of
from aerotune.trainables.rdae.module import Autoencoder
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.module import RecurrentClassifier

# Sound float32 arithmetic stays a hundred times closer. A fault in the kernel is far beyond it.
TOLERANCE = 2e-3
RMSPROP, ADAM = Optimiser(False, 1e-3, 0.99, 0, 0), Optimiser(True, 1e-3, 0.999, 0.01, 0.05)
# Between them they take every branch, with sizes on both sides of a tile's edge.
_SAMPLES: dict[type[Network], Sequence[tuple[Network, Optimiser, int]]] = {
    Lstm: [(Lstm(3, 15, 10, 3, 1, False), RMSPROP, 66), (Lstm(2, 5, 33, 2, 2, True), ADAM, 20)],
    autoencoder.Autoencoder: [
        (autoencoder.Autoencoder(16, 34, True), ADAM, 66),
        (autoencoder.Autoencoder(9, 5, False), RMSPROP, 20),
    ],
}


def module_of(network: Any, optimiser: Optimiser) -> Any:
    """The LightningModule that defines `network`, with new weights."""
    params: Any = SimpleNamespace(**optimiser._asdict(), optimizer="adam" if optimiser.adam else "rmsprop")
    if not isinstance(network, Lstm):
        return Autoencoder(params, network.features, network.hidden, network.shortcut)
    params.hidden, params.pooling = network.hidden, "mean" if network.mean_pooling else "last"
    shape = Shape(network.steps, network.features, network.classes)
    return RecurrentClassifier(Architecture(directions=network.directions), params, shape)


def _restored(network: Network, optimiser: Optimiser, seed: int, weights: State) -> Any:
    # The network knows its own shape.
    return restore(lambda _: module_of(network, optimiser), Shape(0, 0, 0), seed, weights)


def generated_fit(
    network: Any, optimiser: Optimiser, batch_size: int, examples: int, epochs: int, seed: int = 0
) -> launch.Fit:
    """A fit on random examples, which is afterwards asked about a quarter as many."""
    random = np.random.default_rng(seed)
    each = (network.steps, network.features) if isinstance(network, Lstm) else (network.features,)
    x, queries = (random.standard_normal((count, *each), np.float32) for count in (examples, examples // 4 + 1))
    resident = launch.Resident.of(x, random.integers(network.outputs, size=examples), queries)
    weights = weights_of(_restored(network, optimiser, seed, {}))
    return launch.Fit(network, resident, optimiser, epochs, batch_size, seed, weights, keep_moments=True)


def plain_result(fit: launch.Fit) -> launch.Result:
    """The same fit under `torch.optim`, in float64 on the CPU."""
    module = _restored(fit.network, fit.optimiser, fit.seed, fit.weights).double()
    x, y, queries = fit.examples.x.cpu().double(), fit.examples.y.cpu().long(), fit.examples.queries.cpu().double()
    optimiser, losses = module.configure_optimizers(), []
    for order in epoch_orders(fit.seed, len(y), fit.epochs):
        losses.append(0.0)
        for rows in torch.tensor(order).split(fit.batch_size):
            optimiser.zero_grad()
            loss = module.training_step((x[rows], y[rows]))
            loss.backward()
            module.on_before_optimizer_step(optimiser)
            optimiser.step()
            losses[-1] += loss.item() * len(rows) / len(y)
    with torch.no_grad():
        output = module(queries)
        if isinstance(module, Autoencoder):
            answers = torch.column_stack([output.logit(), ((module.decoder(output) - queries) ** 2).mean(dim=1)])
        else:
            answers = output.softmax(dim=1)
    key = "exp_avg_sq" if fit.optimiser.adam else "square_avg"
    squares = {name: optimiser.state[parameter][key].numpy() for name, parameter in module.named_parameters()}
    return launch.Result(weights_of(module), losses, answers.numpy(), [squares])


def differences(fit: launch.Fit, found: launch.Result) -> Iterator[tuple[str, float]]:
    """The relative error of each part of the kernel's result."""

    def parts(result: launch.Result) -> State:
        changes = np.concatenate([(result.weights[name] - start).ravel() for name, start in fit.weights.items()])
        gradients = {f"the gradient of {name}": np.sqrt(squares) for name, squares in result.moments[-1].items()}
        return gradients | {"the weights": changes, "the loss": np.array(result.losses), "the output": result.answers}

    own = parts(found)
    for name, expected in parts(plain_result(fit)).items():
        yield name, float(np.linalg.norm(own[name] - expected) / (np.linalg.norm(expected) + 1e-8))


def mismatch(kind: type[Network]) -> str | None:
    """How the kernel for this kind of network differs from plain PyTorch on this device, if it does."""
    try:
        fits = [generated_fit(network, optimiser, batch, batch + 7, 2) for network, optimiser, batch in _SAMPLES[kind]]
        results = launch.train(fits)
    except Exception as failure:
        # Such as no driver, no C compiler for Triton's launcher, or a card that Triton does not support.
        return f"it cannot run here ({' '.join(str(failure).split())[-200:]})"
    for fit, found in zip(fits, results, strict=True):
        for name, error in differences(fit, found):
            if not error < TOLERANCE:
                return f"{name} differs from plain PyTorch's by {error:.2g} of its size"
    return None
