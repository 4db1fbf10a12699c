import json
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

import aerotune


@pytest.mark.parametrize("gpus", [0, 2])
def test_the_vm_recipe_meets_rays_published_schema(tmp_path, gpus):
    import ray

    aerotune.write_recipe("vm", tmp_path, nodes=7, gpus=gpus)
    recipe = yaml.safe_load((tmp_path / "cluster.yaml").read_text())
    jsonschema.validate(recipe, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    assert recipe["max_workers"] == 7 and f"ray=={ray.__version__}" in (tmp_path / "Dockerfile").read_text()


def test_the_kuberay_recipe_asks_for_what_was_given(tmp_path):
    aerotune.write_recipe("kuberay", tmp_path, image="example.org/team/aerotune:1", gpus=2, cpus=6)
    _, cluster = yaml.safe_load_all((tmp_path / "raycluster.yaml").read_text())
    [container] = cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"]
    assert container["image"] == "example.org/team/aerotune:1"
    assert container["resources"]["limits"] == {"cpu": "6", "memory": "24Gi", "nvidia.com/gpu": "2"}


def test_the_slurm_recipe_is_valid_bash_and_overwrites_nothing(tmp_path):
    [file] = aerotune.write_recipe("slurm", tmp_path)["files"]
    assert subprocess.run(["bash", "-n", file]).returncode == 0
    with pytest.raises(aerotune.InputError, match="already exists"):
        aerotune.write_recipe("slurm", tmp_path, nodes=9)
    with pytest.raises(aerotune.InputError, match="not the name of a container image"):
        aerotune.write_recipe("kuberay", tmp_path, image='x"\nkind: Pod')
