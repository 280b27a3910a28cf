"""Runs cases in `tflite_runtime`, with its own kernels and with the delegate.

The arguments are the library and a folder, which has a folder for each case. That has the
file in each version of its operator, and the inputs. The results are put beside them.
"""

import sys
from pathlib import Path

import numpy as np
from tflite_runtime.interpreter import Interpreter, load_delegate


def run(file: Path, result: str, *delegates: object) -> None:
    runner = Interpreter(str(file), experimental_delegates=list(delegates))
    ports = [port["index"] for port in runner.get_input_details()]
    inputs = list(zip(ports, np.load(file.with_name("inputs.npz")).values()))
    for port, values in inputs:
        runner.resize_tensor_input(port, values.shape)
    runner.allocate_tensors()
    for port, values in inputs:
        runner.set_tensor(port, values)
    runner.invoke()
    outputs = [runner.get_tensor(port["index"]) for port in runner.get_output_details()]
    nodes = [node["op_name"] for node in runner._get_ops_details()]
    if not delegates or "DELEGATE" in nodes:
        np.savez(file.with_name(result), *outputs)


delegate = load_delegate(sys.argv[1], {"device": "cpu"})
for folder in sorted(Path(sys.argv[2]).iterdir()):
    for file in sorted(folder.glob("*.tflite"), reverse=True):
        try:
            run(file, "own.npz")
        except (RuntimeError, ValueError):
            continue  # It lacks the operator, this version of it, or one of its types.
        run(file, "delegated.npz", delegate)
        break
