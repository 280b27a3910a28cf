"""Holds the rarer types against LiteRT's reference kernels, operator by operator."""

import unittest
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import load_delegate
from c_api import LIBRARY, captured_log, run_file
from models import interpreter
from operator_cases import ACTIVATION, INT32, INT64, SAME, ints
from operator_file import Case, Tensor
from test_operators import NEWEST, run

RANDOM = np.random.default_rng(1)
POOL = schema.Pool2DOptionsT(SAME, 2, 2, 3, 3)
# A case, and how far its stored numbers may be from LiteRT's.
Held = tuple[Case, float]


def codes(
    dtype: type, scale: float, *shape: int, low: int | None = None, most: int = 0
) -> Tensor:
    """An input with zero point 0. With the scale 0 it is plain."""
    limits = np.iinfo(dtype)
    high = most or limits.max
    low = max(-high, limits.min) if low is None else low
    values = RANDOM.integers(low, high + 1, shape)
    return Tensor(values.astype(dtype), is_input=True, scale=scale, zero_point=0)


def constant(tensor: Tensor) -> Tensor:
    return replace(tensor, is_input=False)


def result(dtype: type, scale: float = 0, zero_point: int = 0) -> list[Tensor]:
    return [Tensor(np.zeros((), dtype), scale=scale, zero_point=zero_point)]


def int16(*shape: int, low: int | None = None) -> Tensor:
    """Values from -4 to 4."""
    return codes(np.int16, 2**-13, *shape, low=low)


def products(data: Tensor, bias_type: type, packed: str) -> Iterator[Case]:
    """Every product of `[1, 5, 6, 3]` data, with an odd number of weights."""
    out = constant(data)
    most = 7 if packed else 127
    scales = [step / most for step in (0.1, 0.15, 0.07)]

    def weights(axis: int, *shape: int) -> Tensor:
        stored = constant(codes(np.int8, 0, *shape, most=most))
        return replace(stored, channel_scales=(axis, scales), packed_type=packed)

    if data.scale:
        bias = constant(codes(bias_type, 0, 3, most=900))
        bias.channel_scales = 0, [data.scale * scale for scale in scales]
    else:
        bias = Tensor(np.array([0.5, -1, 2], bias_type))
    fields = {"quantizedBiasType": INT64 if bias_type == np.int64 else 0}
    options = schema.Conv2DOptionsT(SAME, 2, 1, ACTIVATION.RELU, **fields)
    yield Case("CONV_2D", [data, weights(0, 3, 3, 3, 3), bias], options, [out])
    options = schema.FullyConnectedOptionsT(**fields)
    yield Case("FULLY_CONNECTED", [data, weights(0, 3, 3), bias], options, [out])
    # LiteRT lacks the combinations that are left out.
    if data.values.dtype == np.int8 or (bias_type == np.int64 and not packed):
        options = schema.DepthwiseConv2DOptionsT(SAME, 1, 2, 1)
        inputs: list[Tensor | None] = [data, weights(3, 1, 3, 3, 3), bias]
        yield Case("DEPTHWISE_CONV_2D", inputs, options, [out])
    if not packed:
        inputs = [ints([1, 10, 12, 3]), weights(0, 3, 3, 3, 3), data, bias]
        options = schema.TransposeConvOptionsT(SAME, 2, 2, **fields)
        yield Case("TRANSPOSE_CONV", inputs, options, [out])


def int16_activations() -> Iterator[Held]:
    x, same, wide = int16(1, 5, 6, 3), result(np.int16, 2**-13), result(np.int16, 6e-4)
    for bias_type in (np.int32, np.int64):
        # LiteRT's factor has 15 bits.
        yield from ((case, 1) for case in products(x, bias_type, ""))
    matrix = constant(codes(np.int16, 2**-16, 4, 3))
    options = schema.FullyConnectedOptionsT(quantizedBiasType=INT64)
    yield Case("FULLY_CONNECTED", [x, matrix, None], options, wide), 1
    yield (
        Case("BATCH_MATMUL", [x, replace(matrix, values=matrix.values.T)], None, wide),
        1,
    )
    for name in ("ABS", "NEG", "RELU", "RELU6"):
        yield Case(name, [x], None, same), 1
    yield Case("LEAKY_RELU", [x], schema.LeakyReluOptionsT(0.3), wide), 1
    # LiteRT interpolates these in tables.
    for name in ("LOGISTIC", "TANH"):
        yield Case(name, [x], None, result(np.int16, 2**-15)), 4
    for name in ("EXP", "GELU"):
        yield Case(name, [x], None, result(np.int16, 2e-3)), 4
    for name in ("LOG", "RSQRT", "SQRT"):
        yield Case(name, [int16(40, low=4000)], None, wide), 2
    shares = result(np.int16, 2**-15)
    yield Case("SOFTMAX", [x], schema.SoftmaxOptionsT(1), shares), 8
    for name in ("MAXIMUM", "MINIMUM"):
        yield Case(name, [x, int16(3)], None, same), 0
    yield Case("ADD", [x, int16(3)], schema.AddOptionsT(potScaleInt16=False), wide), 1
    yield Case("SUB", [x, int16(3)], schema.SubOptionsT(potScaleInt16=False), wide), 1
    yield Case("MUL", [x, int16(3)], None, wide), 1
    yield Case("DIV", [x, int16(3, low=4000)], None, wide), 1
    yield Case("PRELU", [x, constant(codes(np.int8, 2**-7, 3))], None, wide), 1
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield Case(name, [x], POOL, same), 0
    for name in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM"):
        output = same if name.startswith("REDUCE") else wide
        yield Case(name, [x, ints([1])], schema.ReducerOptionsT(), output), 1
    # LiteRT's positions have 10 bits after the point, which halves fit.
    yield Case("RESIZE_BILINEAR", [x, ints([10, 12])], None, same), 1


def packed_weights() -> Iterator[Held]:
    narrow = codes(np.int8, 2**-5, 1, 5, 6, 3)
    for data, bias_type in ((narrow, np.int32), (int16(1, 5, 6, 3), np.int64)):
        yield from ((case, 1) for case in products(data, bias_type, "INT4"))
    # LiteRT quantizes the input of these, and hexbridge does not.
    floats = Tensor(narrow.values.astype(np.float32) / 32, is_input=True)
    yield from ((case, 0.03) for case in products(floats, np.float32, "INT4"))
    for packed, low, most in (("INT2", -2, 1), ("INT4", -8, 7), ("UINT4", 0, 15)):
        table = constant(codes(np.int8, 0, 3, 4, low=low, most=most))
        table = replace(table, packed_type=packed, channel_scales=(0, [0.5, 0, 2]))
        yield Case("DEQUANTIZE", [replace(table, zero_point=1)]), 0
        if packed != "UINT4":
            rows = replace(ints([2, 0, 1]), is_input=True)
            yield Case("EMBEDDING_LOOKUP", [rows, table]), 0


def without_a_scale() -> Iterator[Held]:
    for dtype in (np.uint8, np.int8, np.int16):
        x, same = codes(dtype, 0, 1, 5, 6, 3), result(dtype)
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            yield Case(name, [x], POOL, same), 0
        for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
            yield Case(name, [x, ints([10, 12])], None, same), 1
        for name in ("MAXIMUM", "MINIMUM"):
            yield Case(name, [x, codes(dtype, 0, 3)], None, same), 0
        for name in ("REDUCE_MAX", "REDUCE_MIN"):
            yield Case(name, [x, ints([1])], schema.ReducerOptionsT(), same), 0
        if dtype != np.int16:
            options = schema.ArgMinOptionsT(INT32)
            yield Case("ARG_MIN", [x, ints(3)], options, result(np.int32)), 0
        if dtype != np.uint8:
            yield Case("NEG", [x], None, same), 0
            yield Case("FLOOR_DIV", [x, codes(dtype, 0, 3, low=1)], None, same), 0
    x, same = codes(np.int16, 0, 4, 9), result(np.int16)
    yield Case("ABS", [x], None, same), 0
    for name in ("ADD", "MUL"):
        for shape in ((4, 9), (9,)):
            yield Case(name, [x, codes(np.int16, 0, *shape)], None, same), 0
    # Half of these sums wrap, and most of the products.
    yield Case("ADD", [x, x], schema.AddOptionsT(ACTIVATION.RELU), same), 0
    yield Case("MUL", [x, x], schema.MulOptionsT(ACTIVATION.RELU), same), 0
    indexes = codes(np.int16, 0, 3, 2, low=0, most=3)
    for name in ("GATHER", "GATHER_ND"):
        yield Case(name, [x, indexes], None, same), 0


def other_widths() -> Iterator[Held]:
    x, wide = codes(np.int8, 2**-5, 4, 9), result(np.int16, 6e-4)
    shares = result(np.int16, 2**-16, -32768)
    yield Case("SOFTMAX", [x], schema.SoftmaxOptionsT(1), shares), 1
    # LiteRT assumes these scales.
    factors: list[Tensor | None] = [codes(np.int16, 2**-15, 4, 9) for _ in range(2)]
    yield Case("MUL", factors, None, result(np.int8, 2**-7)), 1
    data = replace(codes(np.uint8, 2**-5, 4, 9), zero_point=120)
    matrix = replace(constant(codes(np.uint8, 2**-12, 5, 9)), zero_point=131)
    bias = constant(codes(np.int32, 2**-17, 5, most=900))
    yield Case("FULLY_CONNECTED", [data, matrix, bias], None, wide), 1
    words = codes(np.int32, 1e-5, 40, most=10**6)
    for output in (result(np.int8, 0.05, -7), wide):
        yield Case("QUANTIZE", [words], None, output), 1
    yield Case("QUANTIZE", [int16(40)], None, result(np.int32, 1e-5)), 1
    floats = Tensor(x.values.astype(np.float32) / 7, is_input=True)
    for dtype in (np.uint8, np.int8, np.int16):
        coded = Tensor(np.zeros((4, 9), dtype), channel_scales=(0, [0.1, 0.3, 1, 3]))
        yield Case("QUANTIZE", [floats], None, [coded]), 0


class TypeTest(unittest.TestCase):
    def check(self, cases: Iterator[Held]) -> None:
        delegate = load_delegate(LIBRARY, {"device": "cpu"})
        for case, most in cases:
            types = [t.packed_type or t.values.dtype.name for t in case.inputs if t]
            with self.subTest(case.name, types=types):
                file = case.file(NEWEST[case.name])
                [ours] = run_file(file, case.input_values())
                [theirs] = run(interpreter(file), case)
                self.assertEqual(ours.dtype, theirs.dtype)
                np.testing.assert_allclose(ours.astype(float), theirs, 0, most)
                with captured_log() as log:
                    runner = interpreter(file, delegate)
                if case.input_values():
                    self.assertIn("takes 1 of 1 nodes", "\n".join(log))
                np.testing.assert_array_equal(run(runner, case)[0], ours)

    def test_int16_activations(self) -> None:
        self.check(int16_activations())

    def test_packed_weights(self) -> None:
        self.check(packed_weights())

    def test_integers_without_a_scale(self) -> None:
        self.check(without_a_scale())

    def test_results_of_another_width_and_scales_per_channel(self) -> None:
        self.check(other_widths())
