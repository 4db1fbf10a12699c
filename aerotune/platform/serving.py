"""`aerotune serve`: a registered model on MLflow's own scoring server."""

from collections.abc import Callable

from aerotune.platform.loading import fetched
from aerotune.platform.tracking import configure_mlflow
from aerotune.platform.viewer import run_mlflow_server


def serve(
    model_uri: str,
    port: int = 5001,
    host: str = "127.0.0.1",
    *,
    workers: int = 1,
    announce: Callable[[str], object] = print,
) -> str:
    """Serve until interrupted. An alias is looked up once, at the start."""
    configure_mlflow()
    with fetched(model_uri) as saved:
        announce(f"Send requests like {saved.folder / 'serving_input_example.json'} to /invocations.")
        arguments = [
            "models",
            "serve",
            "--model-uri",
            str(saved.folder),
            "--env-manager",
            "local",
            "--workers",
            str(workers),
        ]
        return run_mlflow_server(f"The model {model_uri}", arguments, {}, host, port, announce)
