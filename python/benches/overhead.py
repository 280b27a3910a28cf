"""Times `Session.run` against the same run in `hexbridge bench`, on a tiny model.

Usage: python overhead.py MODEL.tflite
"""

from __future__ import annotations

import json
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import hexbridge
import numpy as np

# The best of many short batches, which other programs are unlikely to disturb.
BATCH, BATCHES = 20, 5000


def report(model: str, device: str, runtime: str | None = None) -> None:
    session = hexbridge.Session(model, device=device, runtime=runtime)
    listed = [np.zeros(port.shape, port.dtype) for port in session.inputs]
    named = {port.name: array for port, array in zip(session.inputs, listed)}
    in_order, by_name = (
        min(timeit.repeat(partial(session.run, inputs), number=BATCH, repeat=BATCHES))
        / BATCH
        for inputs in (listed, named)
    )
    command = [
        str(Path(sys.executable).with_name("hexbridge")),
        "bench",
        model,
        "--json",
    ]
    command += [f"--runs={BATCHES}", f"--device={device}"]
    command += [f"--runtime={runtime}"] if runtime else []
    native = json.loads(subprocess.check_output(command))["median_ms"]
    print(
        f"{device}{', loaded library' if runtime else ''}: {1e3 * native:.1f} µs in Rust,"
        f" {1e6 * in_order:.1f} in Python, {1e6 * by_name:.1f} by name"
    )


if __name__ == "__main__":
    report(sys.argv[1], "cpu")
    report(sys.argv[1], "hexagon")
    report(sys.argv[1], "hexagon", hexbridge.simulator_path())
