"""The delegate on models whose files leave sizes open, and store 1 in their place."""

import unittest
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate
from c_api import LIBRARY, captured_log
from models import Builder, interpreter
from numpy.typing import NDArray
from test_delegate import delegated_outputs, picture, run

ANY_IMAGE = [-1, -1, -1]


class OpenBuilder(Builder):
    """Takes -1 in a shape, and stores it as the converter does."""

    def tensor(self, shape: list[int], kind: str, scale: float = 0) -> int:
        index = super().tensor([abs(size) for size in shape], kind, scale)
        self.graph.tensors[index].shapeSignature = shape
        return index

    def conv(self, shape: list[int], padding: int = schema.Padding.SAME) -> None:
        depth = self.graph.tensors[self.last].shape[-1]
        options = schema.Conv2DOptionsT(padding=padding, strideW=1, strideH=1)
        weights = self.weights([shape[-1], 3, 3, depth], shape[-1])
        self.add("CONV_2D", shape, weights, options)

    def halve(self, shape: list[int]) -> None:
        options = schema.Pool2DOptionsT(
            padding=schema.Padding.VALID,
            strideW=2,
            strideH=2,
            filterWidth=2,
            filterHeight=2,
        )
        self.add("MAX_POOL_2D", shape, options=options)

    def for_litert_alone(self, shape: list[int]) -> None:
        """Changes nothing, through a type that hexbridge lacks."""
        self.add("DEQUANTIZE", shape, kind="FLOAT32")
        self.add("CAST", shape, kind="FLOAT64")
        self.add("CAST", shape, kind="FLOAT32")
        self.add("QUANTIZE", shape)


def unet(split: bool = False) -> bytes:
    """If `split`, LiteRT's nodes lie between the sizes and the one that needs them."""
    b, shape = OpenBuilder([*ANY_IMAGE, 8]), [*ANY_IMAGE, 16]
    b.conv(shape)
    skip = b.last
    # By way of an operator that LiteRT does not compute before a run.
    b.add("SHAPE", [4], None, schema.ShapeOptionsT(schema.TensorType.INT32), "INT32")
    b.add("FLOOR_DIV", [4], [b.ints([1, 1, 1, 1])], kind="INT32")
    sizes, b.last = b.last, skip
    b.halve(shape)
    if split:
        b.for_litert_alone(shape)
    data, b.last = b.last, sizes
    weights, bias = b.weights([16, 2, 2, 16], 16)
    doubling = schema.TransposeConvOptionsT(strideW=2, strideH=2)
    b.add("TRANSPOSE_CONV", shape, [weights, data, bias], doubling)
    b.add("CONCATENATION", [*ANY_IMAGE, 32], [skip], schema.ConcatenationOptionsT(3))
    return b.finish()


class OpenShapesTest(unittest.TestCase):
    def assert_agrees(
        self, runner: Interpreter, file: bytes, *inputs: NDArray[Any]
    ) -> None:
        expected = run(interpreter(file), *inputs)
        self.assertGreater(expected.std(), 4)
        found = run(runner, *inputs).astype(int)
        np.testing.assert_allclose(found, expected.astype(int), atol=3, strict=True)

    def test_open_height_and_width_are_taken_whole(self) -> None:
        runner = interpreter(unet(), load_delegate(LIBRARY))
        self.assertEqual(delegated_outputs(runner), ["CONCATENATION"])
        for shape in ((1, 32, 48, 8), (2, 4, 6, 8)):
            self.assert_agrees(runner, unet(), picture(shape))

    def test_sizes_reach_a_later_part(self) -> None:
        file = unet(split=True)
        for device in ("auto", "hexagon", "cpu"):
            runner = interpreter(file, load_delegate(LIBRARY, {"device": device}))
            self.assertIn("FLOOR_DIV", delegated_outputs(runner))
            self.assertIn("CONCATENATION", delegated_outputs(runner))
            for shape in ((1, 8, 12, 8), (2, 4, 6, 8)):
                self.assert_agrees(runner, file, picture(shape))

    def test_xnnpack_can_take_what_is_left(self) -> None:
        file, delegates = unet(split=True), [load_delegate(LIBRARY)]
        runner = Interpreter(model_content=file, experimental_delegates=delegates)
        for shape in ((1, 8, 12, 8), (2, 4, 6, 8), (1, 32, 48, 8)):
            self.assert_agrees(runner, file, picture(shape))

    def test_tensors_can_be_allocated_before_the_sizes_are_given(self) -> None:
        runner = interpreter(unet(), load_delegate(LIBRARY))
        runner.allocate_tensors()
        with self.assertRaisesRegex(RuntimeError, r"hexbridge: node \d \("):
            runner.invoke()
        self.assert_agrees(runner, unet(), picture((1, 4, 6, 8)))

    def test_other_sizes_are_tried_if_the_first_do_not_fit(self) -> None:
        b = OpenBuilder([1, -1, 8])
        b.add("RESHAPE", [1, -1, 5, 8], [b.ints([1, -1, 5, 8])])
        b.conv([1, -1, 5, 16])
        runner = interpreter(b.finish(), load_delegate(LIBRARY))
        self.assertEqual(delegated_outputs(runner), ["CONV_2D"])
        self.assertIn(0, runner._get_ops_details()[-1]["inputs"], "RESHAPE is left out")
        self.assert_agrees(runner, b.finish(), picture((1, 35, 8)))

    def test_a_batch_that_the_file_stores_wrongly_does_not_split(self) -> None:
        b = OpenBuilder([-1, 8, 8, 8])
        block, none = b.ints([2, 2]), b.ints([[0, 0], [0, 0]])
        b.add("SPACE_TO_BATCH_ND", [-1, 4, 4, 8], [block, none])
        b.conv([-1, 4, 4, 8])
        b.add("BATCH_TO_SPACE_ND", [-1, 8, 8, 8], [block, none])
        runner = interpreter(b.finish(), load_delegate(LIBRARY, {"device": "hexagon"}))
        self.assertEqual(delegated_outputs(runner), ["BATCH_TO_SPACE_ND"])
        self.assert_agrees(runner, b.finish(), picture((3, 8, 8, 8)))

    def test_a_batch_matmul_can_be_resized(self) -> None:
        b = OpenBuilder([-1, 4, 6])
        b.graph.inputs.append(b.tensor([-1, 6, 5], "INT8", 1 / 256))
        b.add("BATCH_MATMUL", [-1, 4, 5], [1], schema.BatchMatMulOptionsT())
        runner = interpreter(b.finish(), load_delegate(LIBRARY, {"device": "cpu"}))
        self.assertEqual(delegated_outputs(runner), ["BATCH_MATMUL"])
        for batch in (1, 3):
            inputs = picture((batch, 4, 6)), picture((batch, 6, 5), 1)
            self.assert_agrees(runner, b.finish(), *inputs)

    def test_messages_have_the_numbers_of_litert(self) -> None:
        b = OpenBuilder([1, -1, -1, 8])
        b.for_litert_alone([1, -1, -1, 8])
        b.conv([1, -1, -1, 8], schema.Padding.VALID)
        with captured_log() as log:
            runner = interpreter(b.finish(), load_delegate(LIBRARY))
        reason = "node 2 (CAST) stays in LiteRT: hexbridge does not support tensors of"
        self.assertIn(reason, "\n".join(log))
        self.assertNotIn("operation", "\n".join(log))
        with self.assertRaisesRegex(RuntimeError, r"hexbridge: node 4 \(CONV_2D\)"):
            run(runner, picture((1, 8, 8, 5)))
