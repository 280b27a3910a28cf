"""maturin's build backend, after `cargo build --release --workspace`.

That gives the command and the two libraries from the crates that the module is then linked with.
Without it, build.rs would compile those crates a second time.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # Arguments may name another target or profile, and a missing cargo is maturin's to install.
    is_plain = not maturin.get_maturin_pep517_args(config_settings)
    if is_plain and shutil.which("cargo") and "HEXBRIDGE_BUILT" not in os.environ:
        os.environ["HEXBRIDGE_BUILT"] = str(build_workspace())
    name: str = maturin.build_wheel(
        wheel_directory, config_settings, metadata_directory
    )
    return name


def build_workspace() -> Path:
    """Gives the folder that holds the command."""
    command = "cargo build --locked --release --workspace --message-format json-render-diagnostics"
    lines = subprocess.check_output(command.split()).splitlines()
    (executable,) = filter(None, (json.loads(line).get("executable") for line in lines))
    return Path(executable).parent
