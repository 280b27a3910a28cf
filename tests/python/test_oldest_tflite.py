"""The delegate inside the oldest TFLite that the docs name, whose option structs are shorter.

HEXBRIDGE_OLD_PYTHON names a Python that has its `tflite-runtime`.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from c_api import LIBRARY
from numpy.typing import NDArray
from operator_cases import CASES
from operator_file import Case
from test_delegate import picture
from test_delegate_shapes import ANY_IMAGE, OpenBuilder, unet
from test_operators import NEWEST

# glibc then fills each new block, and puts a mark after it, so no missing field reads as zero.
DIRTY_HEAP = {
    "LD_PRELOAD": "libc_malloc_debug.so.0",
    "GLIBC_TUNABLES": "glibc.malloc.check=3:glibc.malloc.perturb=1",
}
# Its own kernels are no reference: one mixes up two axes, and one reads unset memory.
FAULTY = {"BIDIRECTIONAL_SEQUENCE_RNN", "CONV_3D"}
WITH_LATER_FIELDS = {"STRIDED_SLICE", "TRANSPOSE_CONV", "UNIDIRECTIONAL_SEQUENCE_LSTM"}

Arrays = list[NDArray[Any]]


class OldestTfliteTest(unittest.TestCase):
    def run_cases(self, cases: list[tuple[list[bytes], Arrays]]) -> list[Path]:
        """Takes each case's files, oldest first, and its inputs. Gives its folder."""
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        folders = [root / str(index) for index in range(len(cases))]
        for (files, inputs), folder in zip(cases, folders, strict=True):
            folder.mkdir()
            np.savez(folder / "inputs.npz", *inputs)
            for index, file in enumerate(files):
                (folder / f"{index:02}.tflite").write_bytes(file)
        script = Path(__file__).with_name("old_interpreter.py")
        command = [os.environ["HEXBRIDGE_OLD_PYTHON"], str(script), LIBRARY, str(root)]
        subprocess.run(command, env={**os.environ, **DIRTY_HEAP}, check=True)
        return folders

    def assert_agrees(self, folder: Path, absolute: float) -> None:
        with (
            np.load(folder / "own.npz") as own,
            np.load(folder / "delegated.npz") as delegated,
        ):
            for ours, theirs in zip(delegated.values(), own.values(), strict=True):
                np.testing.assert_allclose(ours, theirs, 2e-5, absolute, strict=True)

    def test_the_delegate_takes_each_operator_and_agrees_with_its_kernel(self) -> None:
        def versions(case: Case) -> list[bytes]:
            return [case.file(n + 1) for n in range(NEWEST.get(case.name, 1))]

        cases = [c for c in CASES if not (c.refused or c.stays or c.name in FAULTY)]
        folders = self.run_cases([(versions(c), c.input_values()) for c in cases])
        compared = set()
        for case, folder in zip(cases, folders, strict=True):
            if (folder / "own.npz").exists():
                compared.add(case.name)
                with self.subTest(case.name, options=case.options):
                    self.assert_agrees(folder, 2e-5)
        self.assertLessEqual(WITH_LATER_FIELDS, compared)
        self.assertGreaterEqual(len(compared), 124)

    def test_sizes_that_the_delegate_computes_follow_a_resized_input(self) -> None:
        sizes = OpenBuilder([*ANY_IMAGE, 8])
        options = schema.ShapeOptionsT(schema.TensorType.INT32)
        sizes.add("SHAPE", [4], None, options, "INT32")
        inputs: Arrays = [picture((2, 8, 12, 8))]
        folders = self.run_cases([([unet()], inputs), ([sizes.finish()], inputs)])
        self.assert_agrees(folders[0], 3)
        self.assert_agrees(folders[1], 0)
