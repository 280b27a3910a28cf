"""Quantizes every float operator by itself, and runs the result in LiteRT."""

import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from control_flow_models import MODELS
from models import interpreter
from numpy.typing import NDArray
from operator_cases import CASES
from operator_file import Case, pack, set_options
from test_control_flow import runs
from test_operators import NEWEST, reference, run

COMMAND = os.environ["HEXBRIDGE_COMMAND"]
ROOT = Path(__file__).parents[2]
ROWS = (ROOT / "src/quantize/operators.rs").read_text()
INT8_OPERATORS = set(re.findall(r"^ +\w+\(([A-Z][A-Z\d_]+),", ROWS, re.MULTILINE))
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
# Its case has more than the plain form; the models with loops have that.
LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
RANDOM = np.random.default_rng(0)


def shuffled(case: Case) -> Case:
    """The case with the values of each float input in another order."""
    inputs = [
        replace(t, values=RANDOM.permuted(t.values))
        if t and t.is_input and t.values.dtype == np.float32 and t.values.ndim
        else t
        for t in case.inputs
    ]
    return replace(case, inputs=inputs)


def quantize(file: bytes, samples: list[list[NDArray[Any]]]) -> bytes | str:
    """The new file, or why there is none."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "float.tflite").write_bytes(file)
        np.savez(Path(folder, "x.npz"), *map(np.stack, zip(*samples, strict=True)))
        line = ["float.tflite", "--calibration", "x.npz", "--output", "int8.tflite"]
        done = subprocess.run(
            [COMMAND, "quantize", *line], cwd=folder, capture_output=True, check=False
        )
        if done.returncode:
            return done.stderr.decode()
        return Path(folder, "int8.tflite").read_bytes()


def int8_operators(file: bytes) -> set[str]:
    model = schema.ModelT.InitFromPackedBuf(file, 0)
    return {
        NAMES[model.operatorCodes[operator.opcodeIndex].builtinCode]
        for graph in model.subgraphs
        for operator in graph.operators
        if any(graph.tensors[k].type == schema.TensorType.INT8 for k in operator.inputs)
    }


def xnnpack_takes(file: bytes) -> bool:
    try:
        Interpreter(model_content=file).allocate_tensors()
    except RuntimeError:
        return False
    return True


def followed_by_a_product(file: bytes) -> bytes:
    """The file with a product after its operator, which so gives no float output."""
    model = schema.ModelT.InitFromPackedBuf(file, 0)
    graph, code = model.subgraphs[0], schema.BuiltinOperator.BATCH_MATMUL
    (result,), output = graph.outputs, len(graph.tensors)
    graph.tensors.append(schema.TensorT(shape=[]))
    model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
    product = schema.OperatorT(1, [result, result], [output])
    set_options(product, schema.BatchMatMulOptionsT(adjY=True))
    graph.operators.append(product)
    graph.outputs = [output]
    return pack(model)


class QuantizeTest(unittest.TestCase):
    def test_litert_runs_every_operator_that_becomes_int8(self) -> None:
        seen = set()
        for case in CASES:
            floats = [x for x in case.input_values() if x.dtype == np.float32]
            if case.refused or not any(x.size > 1 for x in floats):
                continue
            with self.subTest(case.name, options=getattr(case.options, "__dict__", "")):
                file = case.file(NEWEST.get(case.name, 1))
                if case.name in ("LOGISTIC", "LOG_SOFTMAX", "SOFTMAX"):
                    file = followed_by_a_product(file)
                samples = [shuffled(case).input_values() for _ in range(30)]
                quantized = quantize(file, samples)
                if isinstance(quantized, str):
                    self.assertIn("no float operation", quantized)
                    continue
                seen |= int8_operators(quantized)
                sample = shuffled(case)
                expected = reference(file, sample)
                runners = [interpreter(quantized)]
                # XNNPACK refuses some of the originals, which state no output shapes.
                if xnnpack_takes(file):
                    runners.append(Interpreter(model_content=quantized))
                for runner in runners:
                    for found, exact in zip(run(runner, sample), expected, strict=True):
                        self.assertEqual(found.shape, exact.shape)
                        error = np.linalg.norm(found - exact)
                        self.assertLessEqual(error, 0.15 * np.linalg.norm(exact))
        self.assertIn("CONV_2D", INT8_OPERATORS)
        self.assertEqual(INT8_OPERATORS - seen, {LSTM})

    def test_loops_and_variables_go_on_working(self) -> None:
        seen = set()
        for name, make in MODELS.items():
            file = make().pack()
            samples = [[x] for x, _ in runs(interpreter(file), 0)]
            if samples[0][0].dtype != np.float32:
                continue
            with self.subTest(name):
                quantized = quantize(file, samples)
                if isinstance(quantized, str):
                    self.assertIn("no float operation", quantized)
                    continue
                seen |= int8_operators(quantized)
                exact, found = (
                    np.stack([outputs[0] for _, outputs in runs(interpreter(it), 1)])
                    for it in (file, quantized)
                )
                error = np.linalg.norm(found - exact)
                self.assertLessEqual(error, 0.15 * np.linalg.norm(exact))
        self.assertLessEqual({"FULLY_CONNECTED", LSTM}, seen)
