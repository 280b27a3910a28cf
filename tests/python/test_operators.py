"""Holds the file reader and the delegate against each other and against LiteRT.

The delegate reads options from structs that LiteRT fills, so only a run inside LiteRT
shows that a row has their layout right.
"""

import re
import unittest
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate
from c_api import LIBRARY, HexbridgeError, captured_log, run_file
from control_flow_models import OPERATORS as CONTROL_FLOW
from models import interpreter
from numpy.typing import NDArray
from operator_cases import CASES
from operator_file import Case

# The table of this page is generated from the rows.
PAGE = (Path(__file__).parents[2] / "docs/tflite.md").read_text()
ROWS = re.findall(r"^\| `(\w+)` \| (\d+|custom) \| (.*)\|$", PAGE, re.MULTILINE)
# These need whole models, and have tests of their own.
ROWS = [row for row in ROWS if row[0] not in CONTROL_FLOW]
NEWEST = {name: int(version) for name, version, _ in ROWS if version != "custom"}
# Options that hexbridge does not read, and for which no case has a value.
UNTRIED = {"FULLY_CONNECTED.quantSpec"}


def run(runner: Interpreter, case: Case) -> list[NDArray[Any]]:
    runner.allocate_tensors()
    ports = runner.get_input_details()
    for port, values in zip(ports, case.input_values(), strict=True):
        runner.set_tensor(port["index"], values)
    runner.invoke()
    return [runner.get_tensor(port["index"]) for port in runner.get_output_details()]


def reference(file: bytes, case: Case) -> list[NDArray[Any]]:
    # Only XNNPACK, the default delegate, has MediaPipe's operator.
    is_custom = case.name not in NEWEST
    return run(
        Interpreter(model_content=file) if is_custom else interpreter(file), case
    )


class OperatorTest(unittest.TestCase):
    def setUp(self) -> None:
        self.delegate = load_delegate(LIBRARY, {"device": "cpu"})

    def test_every_row_and_all_that_it_lacks_has_a_case(self) -> None:
        self.assertEqual({case.name for case in CASES}, {row[0] for row in ROWS})
        for name, _, lacks in ROWS:
            refusals = {case.refused for case in CASES if case.name == name}
            for lack in filter(None, lacks.strip().split("; ")):
                self.assertIn(f"with {lack}", refusals, name)

    def test_every_option_has_a_case_where_it_is_not_the_default(self) -> None:
        options, changed = set(), set()
        for case in CASES:
            if case.name in NEWEST and case.options:
                for field, default in vars(type(case.options)()).items():
                    options.add(f"{case.name}.{field}")
                    if getattr(case.options, field) != default:
                        changed.add(f"{case.name}.{field}")
        self.assertEqual(options - changed, UNTRIED)

    def test_an_operator_whose_options_have_fields_has_a_case_that_sets_them(
        self,
    ) -> None:
        with_options = {case.name for case in CASES if case.options}
        for name in NEWEST.keys() - with_options:
            table = getattr(schema, f"{name.title().replace('_', '')}OptionsT", None)
            self.assertEqual(vars(table()) if table else {}, {}, name)

    def test_the_file_and_the_delegate_give_what_litert_gives(self) -> None:
        for case in (case for case in CASES if not case.refused):
            with self.subTest(case.name, options=getattr(case.options, "__dict__", "")):
                file = case.file(NEWEST.get(case.name, 1))
                from_file = run_file(file, case.input_values())
                for ours, theirs in zip(from_file, reference(file, case), strict=True):
                    np.testing.assert_allclose(
                        ours, theirs, 2e-5, 2e-5, equal_nan=False, strict=True
                    )
                with captured_log() as log:
                    runner = interpreter(file, self.delegate)
                self.assertIn(case.stays or "takes 1 of 1 nodes", "\n".join(log))
                if not case.stays:
                    for ours, theirs in zip(run(runner, case), from_file, strict=True):
                        np.testing.assert_array_equal(ours, theirs, strict=True)

    def test_the_file_and_the_delegate_refuse_the_same(self) -> None:
        for case in (case for case in CASES if case.refused):
            with self.subTest(case.name, refused=case.refused):
                file = case.file(NEWEST.get(case.name, 1))
                with self.assertRaisesRegex(HexbridgeError, case.refused):
                    run_file(file, case.input_values())
                # LiteRT may refuse the operator too, once the delegate has left it.
                with captured_log() as log, suppress(RuntimeError, ValueError):
                    interpreter(file, self.delegate)
                reason = case.stays or case.refused
                self.assertRegex("\n".join(log), f"stays in LiteRT: .*{reason}")

    def test_the_newest_version_of_a_row_is_the_newest_that_litert_has(self) -> None:
        for name, newest in NEWEST.items():
            with self.subTest(name):
                file = next(c for c in CASES if c.name == name).file(newest + 1)
                with self.assertRaisesRegex(ValueError, "Didn't find op"):
                    interpreter(file)
                with self.assertRaisesRegex(HexbridgeError, f"version {newest + 1} of"):
                    run_file(file, [])
