"""One LightningModule on several workers, by DDP through Ray Train's Lightning integration."""

import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ray import cloudpickle

from aerotune.arrays import Floats, State
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.user_code import install_on_actor
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.recipes import TrialError


def _train_shard(config: dict[str, Any]) -> Any:
    from ray.train import lightning

    from aerotune.trainables.learners.torch_training import fit, restore

    # The learner names the user's classes, so it is opened only once their code is here.
    install_on_actor(config["code"])
    learner, lesson = cloudpickle.loads(config["learner"]), config["lesson"]
    module = restore(learner.build, lesson.shape, lesson.seed, lesson.start)
    cluster = {
        "strategy": lightning.RayDDPStrategy(),
        "plugins": [lightning.RayLightningEnvironment()],
        "devices": "auto",
    }
    try:
        return fit(module, lesson, learner.epochs, learner.batch_size, cluster)
    except TrialError as error:
        return TrialError(str(error))


@dataclass(frozen=True)
class DistributedLearner(Learner):
    """Each worker takes its share of every minibatch, so `batch_size` means the same as on one."""

    learner: LightningLearner
    settings: PoolSettings

    def train(self, lesson: Lesson) -> Trained:
        from ray.train import FailureConfig, RunConfig, ScalingConfig
        from ray.train.torch import TorchTrainer

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            result: Any = TorchTrainer(
                _train_shard,
                train_loop_config={
                    "code": self.settings.code,
                    "learner": cloudpickle.dumps(self.learner),
                    "lesson": lesson,
                },
                scaling_config=ScalingConfig(num_workers=self.settings.workers_per_fit, use_gpu=self.settings.gpus),
                run_config=RunConfig(
                    name=uuid.uuid4().hex, storage_path=folder, failure_config=FailureConfig(max_failures=2)
                ),
            ).fit()
        trained: Trained | TrialError = result.return_value
        if isinstance(trained, TrialError):
            raise trained
        return trained

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        return self.learner.load(state, shape)

    def initial_state(self, shape: Shape, seed: int) -> State:
        return self.learner.initial_state(shape, seed)
