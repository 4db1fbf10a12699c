"""The built-in methods' presets: one YAML file per paper, keyed by method and then by preset."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

PRESETS = ("default", "paper", "smoke")
# Under this key, a preset lists settings to try first.
START = "start"


@cache
def built_in_presets() -> dict[str, dict[str, dict[str, Any]]]:
    files = sorted(Path(__file__).with_name("presets").glob("*.yaml"))
    return {name: presets for file in files for name, presets in yaml.safe_load(file.read_text("utf-8")).items()}
