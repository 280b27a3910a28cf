"""Holds state and control flow against LiteRT, over many runs of one session."""

import unittest
from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate
from c_api import DEVICE_CPU, DEVICE_HEXAGON, LIBRARY, HexbridgeError, open_session
from control_flow_models import MODELS, OPERATORS
from models import interpreter
from numpy.typing import NDArray

RUNS = 50


def runs(
    runner: Interpreter, seed: int
) -> Iterator[tuple[NDArray[Any], list[NDArray[Any]]]]:
    """Seeded inputs, each with the outputs that `runner` then gives."""
    rng, (port,) = np.random.default_rng(seed), runner.get_input_details()
    size = 127 if port["dtype"] == np.int8 else 1
    runner.allocate_tensors()
    for _ in range(RUNS):
        x = rng.uniform(-size, size, port["shape"]).astype(port["dtype"])
        runner.set_tensor(port["index"], x)
        runner.invoke()
        yield x, [runner.get_tensor(it["index"]) for it in runner.get_output_details()]


def assert_close(found: list[NDArray[Any]], expected: list[NDArray[Any]]) -> None:
    for ours, theirs in zip(found, expected, strict=True):
        error = 1 if theirs.dtype == np.int8 else 1e-4
        np.testing.assert_allclose(ours, theirs, 0, error, equal_nan=False, strict=True)


class ControlFlowTest(unittest.TestCase):
    def test_each_run_gives_what_litert_gives_and_a_reset_starts_anew(self) -> None:
        for name, make in MODELS.items():
            file = make().pack()
            for device in (DEVICE_CPU, DEVICE_HEXAGON):
                with (
                    self.subTest(name, device=device),
                    open_session(file, device) as session,
                ):
                    for seed in range(2):
                        for x, expected in runs(interpreter(file), seed):
                            assert_close(session.run([x]), expected)
                        session.reset_state()

    def test_the_delegate_leaves_state_and_control_flow_to_litert(self) -> None:
        for name, make in MODELS.items():
            with self.subTest(name):
                file, delegate = (
                    make().pack(),
                    load_delegate(LIBRARY, {"device": "cpu"}),
                )
                both = runs(interpreter(file, delegate), 0), runs(interpreter(file), 0)
                for (_, found), (_, expected) in zip(*both, strict=True):
                    assert_close(found, expected)

    def test_every_operator_is_used_and_has_only_the_version_that_litert_has(
        self,
    ) -> None:
        for name in OPERATORS:
            with self.subTest(name):
                number = getattr(schema.BuiltinOperator, name)
                files = (make() for make in MODELS.values())
                file, code = next(
                    (file, code)
                    for file in files
                    for code in file.model.operatorCodes
                    if code.builtinCode == number
                )
                code.version = 2
                with self.assertRaisesRegex(ValueError, "Didn't find op"):
                    interpreter(file.pack())
                with self.assertRaisesRegex(HexbridgeError, f"version 2 of {name}"):
                    open_session(file.pack(), DEVICE_CPU).__enter__()
