"""The delegate inside LiteRT.

HEXBRIDGE_LIBRARY names the shared library, and HEXBRIDGE_SIMULATOR the simulator's.
"""

import os
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import models
import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate
from c_api import LIBRARY
from models import interpreter
from numpy.typing import NDArray
from operator_cases import lstms

NETWORK = models.network()
SHAPE = (1, 30, 62, 16)


def picture(shape: tuple[int, ...], seed: int = 0) -> NDArray[np.int8]:
    return np.random.default_rng(seed).integers(-128, 128, shape, np.int8)


def run(runner: Interpreter, *inputs: NDArray[Any]) -> NDArray[Any]:
    ports = [port["index"] for port in runner.get_input_details()]
    for port, values in zip(ports, inputs, strict=True):
        runner.resize_tensor_input(port, values.shape)
    runner.allocate_tensors()
    for port, values in zip(ports, inputs, strict=True):
        runner.set_tensor(port, values)
    runner.invoke()
    return np.array(runner.get_tensor(runner.get_output_details()[0]["index"]))


def delegated_outputs(runner: Interpreter) -> list[str]:
    """The operators whose results a node of the delegate gives."""
    nodes = runner._get_ops_details()
    ours = {t for n in nodes if n["op_name"] == "DELEGATE" for t in n["outputs"]}
    writers = [n["op_name"] for n in nodes if ours.intersection(n["outputs"])]
    return [name for name in writers if name != "DELEGATE"]


def run_in_new_process(
    options: dict[str, object], faults: str = ""
) -> subprocess.CompletedProcess[str]:
    """Runs the network where the log and the simulator's faults affect no other test."""
    runner = f"interpreter(NETWORK, load_delegate(LIBRARY, {options!r}))"
    script = f"from test_delegate import *; run({runner}, picture(SHAPE))"
    return subprocess.run(
        [sys.executable, "-c", script],
        cwd=os.path.dirname(__file__),
        env={**os.environ, "HEXAGON_STUB_FAULTS": faults},
        capture_output=True,
        text=True,
        check=False,
    )


class DelegateTest(unittest.TestCase):
    def assert_agrees(self, runner: Interpreter, values: NDArray[np.int8]) -> None:
        expected = run(interpreter(NETWORK), values)
        self.assertGreater(expected.std(), 8 * models.SCALE)
        np.testing.assert_allclose(run(runner, values), expected, atol=2 * models.SCALE)

    def test_each_device_takes_its_share_as_one_node(self) -> None:
        for device, last in (
            ("auto", "MAX_POOL_2D"),
            ("hexagon", "DEQUANTIZE"),
            ("cpu", "DEQUANTIZE"),
        ):
            with self.subTest(device):
                options = {"device": device, "power": "svs"}
                runner = interpreter(NETWORK, load_delegate(LIBRARY, options))
                self.assertEqual(delegated_outputs(runner), [last])
                self.assert_agrees(runner, picture(SHAPE))

    def test_inputs_can_be_resized(self) -> None:
        runner = interpreter(NETWORK, load_delegate(LIBRARY))
        for shape in (SHAPE, (2, 9, 20, 16), (1, 40, 70, 16), SHAPE):
            self.assert_agrees(runner, picture(shape))

    def test_a_shape_that_does_not_fit_is_an_error_and_not_the_end(self) -> None:
        runner = interpreter(NETWORK, load_delegate(LIBRARY))
        with self.assertRaisesRegex(RuntimeError, "hexbridge: .*CONV_2D"):
            run(runner, picture((1, 30, 62, 5)))
        self.assert_agrees(runner, picture(SHAPE))

    def test_a_tensor_can_change_its_shape_during_a_run(self) -> None:
        delegate = load_delegate(LIBRARY, {"device": "hexagon"})
        runner, values = (
            interpreter(models.with_dynamic_tensor(), delegate),
            picture((4, 6)),
        )
        self.assertIn("TRANSPOSE", delegated_outputs(runner))
        for sizes in ([3, 8], [12, 2]):
            found = run(runner, values, np.array(sizes, np.int32))
            np.testing.assert_array_equal(found, values.reshape(sizes).T)

    def test_an_lstm_keeps_its_state_where_litert_resets_it(self) -> None:
        case = next(case for case in lstms() if "SEQUENCE" in case.name)
        file, delegate = case.file(1), load_delegate(LIBRARY, {"device": "hexagon"})
        runners = interpreter(file), interpreter(file, delegate)
        self.assertEqual(delegated_outputs(runners[1]), [case.name])
        results = []
        for step in range(3):
            for runner in runners:
                if step == 2:
                    runner.reset_all_variables()
                results.append(run(runner, *case.input_values()))
            np.testing.assert_allclose(results[-1], results[-2], atol=1e-3)
        self.assertGreater(np.abs(results[3] - results[1]).max(), 0.01)
        np.testing.assert_array_equal(results[5], results[1])

    def test_a_state_that_is_used_twice_stays_in_litert(self) -> None:
        b = models.Builder([4])
        state = b.tensor([4], "INT8", models.SCALE)
        b.graph.tensors[state].isVariable = True
        b.add("MAXIMUM", [4], [state])
        b.add("MINIMUM", [4], [state])
        runner = interpreter(b.finish(), load_delegate(LIBRARY, {"device": "cpu"}))
        self.assertEqual(delegated_outputs(runner), [])

    def test_two_interpreters_share_a_delegate_at_once(self) -> None:
        delegate = load_delegate(LIBRARY)

        def work(seed: int) -> None:
            runner = interpreter(NETWORK, delegate)
            for offset in range(3):
                self.assert_agrees(runner, picture(SHAPE, seed + offset))

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, (0, 10)))

    def test_either_may_be_destroyed_first(self) -> None:
        delegate = load_delegate(LIBRARY)
        self.assert_agrees(interpreter(NETWORK, delegate), picture(SHAPE))
        survivor = interpreter(NETWORK, delegate)
        delegate.__del__()
        self.assert_agrees(survivor, picture(SHAPE))

    def test_wrong_options_are_refused_with_their_cause(self) -> None:
        for options, cause in (
            ({"device": "gpu"}, "expected auto, hexagon or cpu"),
            ({"power": "max"}, "expected turbo"),
            ({"log_level": "loud"}, "expected off"),
            ({"colour": "red"}, 'no option "colour"'),
            ({"runtime": "/no/such/library.so"}, "/no/such/library.so"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                load_delegate(LIBRARY, options)

    def test_least_offload_leaves_small_work_to_litert(self) -> None:
        delegate = load_delegate(LIBRARY, {"least_offload": 10**12})
        self.assertEqual(delegated_outputs(interpreter(NETWORK, delegate)), [])

    def test_a_late_dsp_is_an_error_unless_the_cpu_may_take_over(self) -> None:
        simulator = os.environ["HEXBRIDGE_SIMULATOR"]
        options = {"runtime": simulator, "deadline": 200, "prepare_deadline": 600_000}
        late = run_in_new_process(options, faults="execute_new=hang")
        self.assertNotEqual(late.returncode, 0)
        self.assertIn("within the deadline of 200ms", late.stderr)
        options["cpu_fallback"] = True
        rescued = run_in_new_process(options, faults="execute_new=hang")
        self.assertEqual(rescued.returncode, 0, rescued.stderr)
        self.assertIn("runs on the CPU until the DSP works again", rescued.stderr)

    def test_the_log_says_why_a_node_stays(self) -> None:
        process = run_in_new_process({"log_level": "info"})
        log = process.stderr
        self.assertEqual(process.returncode, 0, log)
        self.assertRegex(
            log, r"\(STABLEHLO_MAXIMUM\) stays in LiteRT: .*does not support"
        )
        self.assertIn("(DEQUANTIZE) stays in LiteRT: float arithmetic", log)
        self.assertIn("takes 5 of 7 nodes", log)
