"""`aerotune cluster check`: asks every node of a live cluster whether it can train."""

import platform
from typing import Any

from aerotune.cluster.runtime import ray_runtime
from aerotune.hashing import versions

_SECONDS = 180


def _gpu_kernel_problem() -> str | None:
    try:
        from aerotune.kernels.gpu.lstm import Lstm
        from aerotune.trainables.gpu.parity import mismatch
    except ImportError as error:
        return f"it cannot be imported ({error})"
    return mismatch(Lstm)


def _inspect(has_gpu: bool) -> dict[str, Any]:
    import numpy as np

    from aerotune.trainables.learners.base import Lesson, Shape
    from aerotune.trainables.recurrent.architecture import Architecture
    from aerotune.trainables.recurrent.learner import RecurrentLearner
    from aerotune.trainables.recurrent.settings import NetworkParams

    x = np.random.default_rng(0).standard_normal((64, 4, 3), np.float32)

    def loss(device: str) -> float:
        lesson = Lesson(x, (x[:, -1, 0] > 0).astype(int), Shape(4, 3, 2), seed=0, device=device)
        return RecurrentLearner(NetworkParams(), Architecture()).train(lesson).losses[-1]

    found: dict[str, Any] = {"host": platform.node(), "versions": versions(), "kernel_loss": loss("cpu"), "gpus": []}
    if has_gpu:
        import torch

        found["gpus"] = [torch.cuda.get_device_name(at) for at in range(torch.cuda.device_count())]
        found["gpu_loss"] = loss("cuda")
        found["gpu_kernel_problem"] = _gpu_kernel_problem() if found["gpus"] else None
    return found


def check_cluster(address: str | None = None) -> dict[str, Any]:
    """Each node's versions, GPUs and a small fit on the kernel, and the `problems` found among them."""
    expected, nodes, problems = _inspect(has_gpu=False), [], []
    with ray_runtime(address):
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        alive = [node for node in ray.nodes() if node["Alive"]]
        # It asks for no core, so that it runs on a busy cluster too.
        inspect = ray.remote(num_cpus=0, max_retries=0)(_inspect)
        asked = [
            inspect.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(
                "GPU" in node["Resources"]
            )
            for node in alive
        ]
        for node, answer in zip(alive, asked, strict=True):
            own = {"address": node["NodeManagerAddress"]} | {
                name.lower(): int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU")
            }
            try:
                own |= ray.get(answer, timeout=_SECONDS)
                causes = _differences(own, expected)
            except ray.exceptions.RayError as error:
                causes = [f"it cannot train: {str(error).strip().splitlines()[-1]}"]
            nodes.append(own | {"ok": not causes})
            problems += [f"Node {own['address']}: {cause}." for cause in causes]
    return {"nodes": nodes, "problems": problems}


def _differences(node: dict[str, Any], driver: dict[str, Any]) -> list[str]:
    causes = [
        f"{name} is {node['versions'].get(name)}, but {version} here. Install the same"
        for name, version in driver["versions"].items()
        # A build tag such as +cpu may differ. aerotune's tag is a digest of its code, which may not.
        if len(
            {
                str(each).partition("+")[0] if name != "aerotune" else each
                for each in (version, node["versions"].get(name))
            }
        )
        > 1
    ]
    if len(node["gpus"]) < node["gpu"]:
        causes.append(
            f"Ray counts {node['gpu']} GPUs, but torch sees {len(node['gpus'])}. Install a CUDA build and its driver"
        )
    if problem := node.get("gpu_kernel_problem"):
        causes.append(f"the GPU kernel would not be used: {problem}")
    causes += [
        f"its {name} differs from this machine's"
        for name in ("kernel_loss", "gpu_loss")
        if abs(node.get(name, driver["kernel_loss"]) - driver["kernel_loss"]) > 1e-2
    ]
    return causes
