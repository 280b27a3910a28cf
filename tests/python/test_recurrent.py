"""Holds recurrent layers against LiteRT over many runs, in each type that they take."""

import unittest
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import load_delegate
from c_api import LIBRARY, captured_log
from models import interpreter
from operator_cases import ACTIVATION, recurrent_layers
from operator_file import Case, Tensor
from test_operators import NEWEST
from test_types import Held, codes, constant, result

RUNS = 12


def with_int8_matrices(case: Case) -> Case:
    def quantized(tensor: Tensor | None) -> Tensor | None:
        if (
            not tensor
            or tensor.values.ndim != 2
            or tensor.is_input
            or tensor.is_variable
        ):
            return tensor
        scale = float(np.abs(tensor.values).max()) / 127
        stored = np.round(tensor.values / scale).astype(np.int8)
        return Tensor(stored, scale=scale, zero_point=0)

    return replace(case, inputs=[quantized(tensor) for tensor in case.inputs])


def layers() -> Iterator[Held]:
    cases = [case for case in recurrent_layers() if not case.refused]
    yield from ((case, 1e-4) for case in cases)
    # LiteRT quantizes the inputs of these, and hexbridge does not.
    for case in cases:
        if not case.name.startswith("BIDIRECTIONAL"):
            yield with_int8_matrices(case), 0.5
    inputs: list[Tensor | None] = [
        replace(codes(np.int8, 0.05, 2, 7), zero_point=-20),
        constant(codes(np.int8, 0.01, 6, 7)),
        constant(codes(np.int16, 1e-3, 6, 5, most=500)),
        constant(codes(np.int32, 1e-6, 3, most=10**6)),
        Tensor(np.zeros((2, 30), np.int16), is_variable=True, scale=1e-3, zero_point=0),
    ]
    options = schema.SVDFOptionsT(2, ACTIVATION.RELU)
    yield Case("SVDF", inputs, options, result(np.int8, 0.1, -30)), 1


class RecurrentTest(unittest.TestCase):
    def test_every_run_gives_what_litert_gives(self) -> None:
        delegate = load_delegate(LIBRARY, {"device": "cpu"})
        for case, most in layers():
            with self.subTest(case.name, options=vars(case.options), most=most):
                file = case.file(NEWEST[case.name])
                with captured_log() as log:
                    ours, theirs = interpreter(file, delegate), interpreter(file)
                self.assertIn("takes 1 of 1 nodes", "\n".join(log))
                ours.allocate_tensors()
                theirs.allocate_tensors()
                for run in range(RUNS):
                    for runner in (ours, theirs):
                        ports = runner.get_input_details()
                        for port, values in zip(
                            ports, case.input_values(), strict=True
                        ):
                            runner.set_tensor(port["index"], np.roll(values, run))
                        runner.invoke()
                    for port in ours.get_output_details():
                        found = ours.get_tensor(port["index"]).astype(float)
                        expected = theirs.get_tensor(port["index"])
                        np.testing.assert_allclose(found, expected, 0, most)
