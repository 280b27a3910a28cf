"""Cases for every TFLite operator that hexbridge has.

Between them, an operator's cases give each of its options a value that is not the
default. Neighbouring options get different values, so that a mix-up of two shows.
"""

import struct
from collections.abc import Iterator

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from operator_file import Case, Tensor

ACTIVATION = schema.ActivationFunctionType
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
INT32, INT64 = schema.TensorType.INT32, schema.TensorType.INT64
FUSED = "with its fused activation"
RANDOM = np.random.default_rng(0)


def weights(*shape: int, low: float = -2, high: float = 2) -> Tensor:
    return Tensor(RANDOM.uniform(low, high, shape).astype(np.float32))


def data(*shape: int, low: float = -8, high: float = 8) -> Tensor:
    return Tensor(weights(*shape, low=low, high=high).values, is_input=True)


def ints(values: object) -> Tensor:
    return Tensor(np.array(values, np.int32))


def given(values: object, dtype: type = np.int32, scale: float = 0) -> Tensor:
    return Tensor(np.array(values, dtype), is_input=True, scale=scale)


def whole(dtype: type, *shape: int, most: int = 100, scale: float = 0) -> Tensor:
    """An input of whole numbers. Unsigned ones wrap around."""
    numbers = RANDOM.integers(-most, most + 1, shape)
    return given(numbers.astype(dtype), dtype, scale)


def flags(*shape: int) -> Tensor:
    return given(RANDOM.random(shape) < 0.5, np.bool_)


def results(dtype: type, count: int = 1, scale: float = 0) -> list[Tensor]:
    return [Tensor(np.zeros((), dtype), scale=scale)] * count


def elementwise() -> Iterator[Case]:
    for name in (
        *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG"),
        *("RELU", "RELU6", "RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE", "TANH"),
    ):
        yield Case(name, [data(4, 9)])
    yield Case("RELU_0_TO_1", [data(4, 9, low=-1, high=2)])
    for low, high, bits in ((-3.1, 5.2, 8), (-2, 5, 3), (0.5, 6, 16)):
        options = schema.FakeQuantOptionsT(low, high, bits)
        yield Case("FAKE_QUANT", [given(np.arange(-80, 80) / 10, np.float32)], options)
    options = schema.FakeQuantOptionsT(-1, 1, 8, narrowRange=True)
    yield Case("FAKE_QUANT", [data(4)], options, refused="with narrow_range")
    for name in ("LOG", "RSQRT", "SQRT"):
        yield Case(name, [data(4, 9, low=0.5)])
    yield Case("LEAKY_RELU", [data(4, 9)], schema.LeakyReluOptionsT(alpha=0.3))
    for approximate in (False, True):
        yield Case("GELU", [data(40)], schema.GeluOptionsT(approximate=approximate))

    for name in ("FLOOR_DIV", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE"):
        yield Case(name, [data(4, 9), data(9)])
    yield Case("ADD_N", [data(4, 9), data(4, 9), data(4, 9)])
    for function, refused in ((ACTIVATION.RELU6, ""), (ACTIVATION.TANH, FUSED)):
        for name, options in (
            ("ADD", schema.AddOptionsT(function, potScaleInt16=False)),
            ("DIV", schema.DivOptionsT(function)),
            ("MUL", schema.MulOptionsT(function)),
            ("SUB", schema.SubOptionsT(function, potScaleInt16=False)),
        ):
            yield Case(name, [data(4, 9), data(9)], options, refused=refused)


def whole_numbers() -> Iterator[Case]:
    for exponent in (data(9, low=-2, high=2), Tensor(np.array(2, np.float32))):
        yield Case("POW", [data(4, 9, low=0.1), exponent])
    powers = [whole(np.int32, 4, 3, most=9), given([0, 1, 7])]
    yield Case("POW", [*powers], None, results(np.int32))
    yield Case("FLOOR_MOD", [data(4, 9), data(9)])
    for dtype in (np.int8, np.int16, np.int32, np.int64):
        pair = [whole(dtype, 9, 4), given([3, -7, 1, -50], dtype)]
        yield Case("FLOOR_MOD", [*pair], None, results(dtype))
    for kind in (np.int8, np.uint8, np.int16, np.uint16, np.int32):
        pair = [whole(kind, 9, 5), given([0, 1, 5, 9, 40], kind)]
        for name in ("BITWISE_XOR", "RIGHT_SHIFT"):
            yield Case(name, [*pair], None, results(kind))


def logic() -> Iterator[Case]:
    truths = results(np.bool_)
    for name in (
        "EQUAL",
        "GREATER",
        "GREATER_EQUAL",
        "LESS",
        "LESS_EQUAL",
        "NOT_EQUAL",
    ):
        for dtype in (np.float32, np.int32, np.int64):
            pair = [whole(dtype, 4, 1, 9, most=2), whole(dtype, 3, 1, most=2)]
            yield Case(name, [*pair], None, truths)
        # LiteRT rounds both sides to 256ths, which shows with the finer scales.
        for kind in (np.int8, np.uint8):
            for left, right in ((0.5, 0.25), (0.0011, 0.0011), (0.0371, 0.0052)):
                codes = np.arange(256).astype(kind)
                pair = [given(codes[:, None], kind, left), given(codes, kind, right)]
                yield Case(name, [*pair], None, truths)
    for name in ("EQUAL", "GREATER_EQUAL", "LESS"):
        yield Case(
            name,
            [whole(np.int16, 9, 1, most=2), whole(np.int16, 9, most=2)],
            None,
            truths,
        )
    for name in ("EQUAL", "NOT_EQUAL", "LOGICAL_AND", "LOGICAL_OR"):
        yield Case(name, [flags(9, 1), flags(9)], None, truths)
    yield Case("LOGICAL_NOT", [flags(4, 9)], None, truths)
    for name in ("REDUCE_ALL", "REDUCE_ANY"):
        for keep in (False, True):
            options = schema.ReducerOptionsT(keepDims=keep)
            yield Case(name, [flags(2, 20, 2), ints([0, -1])], options, truths)
    for own in (np.float32, np.bool_, np.int8, np.int16, np.int64):
        for condition in (flags(4, 4), flags(4), flags()):
            pair = [whole(own, 4, 4, most=1), whole(own, 4, 4, most=1)]
            yield Case("SELECT", [condition, *pair], None, results(own))
        pair = [whole(own, 3, 1, 1, most=1), whole(own, 4, 1, most=1)]
        yield Case("SELECT_V2", [flags(4), *pair], None, results(own))


def conversions() -> Iterator[Case]:
    integers = Tensor(np.arange(-4, 5, dtype=np.int32), is_input=True)
    cast = schema.CastOptionsT(inDataType=INT32, outDataType=INT64)
    yield Case("CAST", [integers], cast, results(np.int64))
    codes = Tensor(np.arange(-9, 9, dtype=np.int8), is_input=True, scale=0.25)
    yield Case("DEQUANTIZE", [codes])
    yield Case("QUANTIZE", [data(4, 9)], None, results(np.int8, scale=0.25))
    vector = schema.SparseIndexVector.Int32Vector
    columns = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=vector,
        arraySegments=schema.Int32VectorT([0, 2, 3]),
        arrayIndicesType=vector,
        arrayIndices=schema.Int32VectorT([0, 2, 1]),
    )
    sparsity = schema.SparsityParametersT(
        traversalOrder=[0, 1],
        dimMetadata=[schema.DimensionMetadataT(denseSize=2), columns],
    )
    sparse = Tensor(np.array([[1, 0, 2], [0, 3, 0]], np.float32), sparsity=sparsity)
    yield Case("DENSIFY", [sparse])


def convolutions() -> Iterator[Case]:
    image, bias = data(1, 17, 19, 3, low=-1, high=1), weights(6)
    for padding, function, dilation, refused in (
        (VALID, ACTIVATION.RELU6, {"dilationWFactor": 4, "dilationHFactor": 5}, ""),
        (SAME, ACTIVATION.RELU_N1_TO_1, {}, ""),
        (SAME, ACTIVATION.TANH, {}, FUSED),
    ):
        window = {"padding": padding, "strideW": 2, "strideH": 3}
        window["fusedActivationFunction"] = function
        options = schema.Conv2DOptionsT(**window, **dilation, quantizedBiasType=INT32)
        inputs: list[Tensor | None] = [image, weights(6, 2, 3, 3), bias]
        yield Case("CONV_2D", inputs, options, refused=refused)
        options = schema.DepthwiseConv2DOptionsT(**window, **dilation)
        options.depthMultiplier = 2
        inputs = [image, weights(1, 2, 3, 6), bias]
        yield Case("DEPTHWISE_CONV_2D", inputs, options, refused=refused)
        options = schema.TransposeConvOptionsT(**window, quantizedBiasType=INT32)
        shape = [1, 51, 38, 6] if padding == SAME else [1, 53, 40, 6]
        inputs = [ints(shape), weights(6, 5, 4, 3), image, bias]
        yield Case("TRANSPOSE_CONV", inputs, options, refused=refused)
        options = schema.Pool2DOptionsT(**window, filterWidth=4, filterHeight=5)
        for name in ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"):
            yield Case(name, [data(1, 9, 11, 2, high=5)], options, refused=refused)
    yield Case("MAX_POOL_2D", [image], refused="the padding is missing or unknown")
    # SAME, with strides of 2 across and 3 down. They divide the image, since XNNPACK
    # takes the output's size from the file, where hexbridge computes it.
    yield Case(
        "Convolution2DTransposeBias",
        [data(1, 6, 4, 3), weights(6, 5, 4, 3), bias],
        struct.pack("<3i", 1, 2, 3),
        [Tensor(np.zeros((1, 18, 8, 6), np.float32))],
    )


def matrix_products() -> Iterator[Case]:
    for fields, refused in (
        ({"fusedActivationFunction": ACTIVATION.RELU6, "keepNumDims": True}, ""),
        ({"asymmetricQuantizeInputs": True, "quantizedBiasType": INT32}, ""),
        ({"weightsFormat": 1}, "with shuffled weights"),
        ({"fusedActivationFunction": ACTIVATION.TANH}, FUSED),
    ):
        options = schema.FullyConnectedOptionsT(**fields)
        inputs: list[Tensor | None] = [data(2, 3, 4), weights(5, 4), weights(5)]
        yield Case("FULLY_CONNECTED", inputs, options, refused=refused)
    for flag in ("adjX", "adjY", "asymmetricQuantizeInputs"):
        options = schema.BatchMatMulOptionsT(**{flag: True})
        yield Case("BATCH_MATMUL", [data(2, 4, 4), weights(4, 4)], options)
        yield Case("BATCH_MATMUL", [data(2, 1, 4, 4), data(3, 4, 4)], options)
    yield Case(
        "BATCH_MATMUL", [data(2, 4, 4), weights(2, 4, 4)], schema.BatchMatMulOptionsT()
    )


def images() -> Iterator[Case]:
    image = data(2, 4, 6, 4)
    for name, table in (
        ("RESIZE_BILINEAR", schema.ResizeBilinearOptionsT),
        ("RESIZE_NEAREST_NEIGHBOR", schema.ResizeNearestNeighborOptionsT),
    ):
        for corners, centers in ((0, 0), (1, 0), (0, 1), (1, 1)):
            options = table(alignCorners=corners, halfPixelCenters=centers)
            refused = "with both ways of sampling" if corners and centers else ""
            yield Case(name, [image, ints([6, 8])], options, refused=refused)
    yield Case("DEPTH_TO_SPACE", [image], schema.DepthToSpaceOptionsT(blockSize=2))
    yield Case("SPACE_TO_DEPTH", [image], schema.SpaceToDepthOptionsT(blockSize=2))
    for name in ("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"):
        yield Case(name, [image, ints([2, 1]), ints([[2, 0], [0, 1]])])


def reductions() -> Iterator[Case]:
    cube = data(2, 3, 4)
    for keep in (False, True):
        options = schema.ReducerOptionsT(keepDims=keep)
        for name in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM"):
            yield Case(name, [cube, ints([1])], options)
        sizes: list[Tensor | None] = [ints([2, 3, 4]), ints([0])]
        yield Case("REDUCE_PROD", sizes, options, results(np.int32))
        yield Case("REDUCE_PROD", [cube, ints([0, 2])], options)
        factors = whole(np.int64, 3, 4)
        yield Case("REDUCE_PROD", [factors, ints(1)], options, results(np.int64))
    indexes = results(np.int64)
    yield Case("ARG_MAX", [cube, ints([1])], schema.ArgMaxOptionsT(INT64), indexes)
    yield Case("ARG_MIN", [cube, ints([1])], schema.ArgMinOptionsT(INT64), indexes)
    yield Case("SOFTMAX", [cube], schema.SoftmaxOptionsT(beta=0.3))
    yield Case("LOG_SOFTMAX", [cube])
    yield Case("L2_NORMALIZATION", [cube])
    options = schema.L2NormOptionsT(ACTIVATION.RELU)
    yield Case("L2_NORMALIZATION", [cube], options, refused=FUSED)
    options = schema.LocalResponseNormalizationOptionsT(
        radius=2, bias=3, alpha=0.25, beta=0.75
    )
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [data(1, 2, 2, 9)], options)


def shapes() -> Iterator[Case]:
    x = data(1, 2, 1, 6, 1)
    yield Case("EXPAND_DIMS", [x, ints(2)])
    yield Case(
        "BROADCAST_ARGS", [ints([3, 1]), ints([2, 1, 5])], None, results(np.int32)
    )
    yield Case("RANK", [x], None, results(np.int32))
    yield Case("SHAPE", [x], schema.ShapeOptionsT(INT64), results(np.int64))
    yield Case("RESHAPE", [x, ints([3, -1])])
    yield Case("RESHAPE", [x], schema.ReshapeOptionsT([2, 1, 1, 1, 1, 1, 3, 2]))
    yield Case("SQUEEZE", [x], schema.SqueezeOptionsT([0, -1]))


def movement() -> Iterator[Case]:
    x, y, amounts = data(3, 4), data(3, 4), ints([[1, 2], [0, 3]])
    yield Case("BROADCAST_TO", [x, ints([2, 3, 4])])
    yield Case("CONCATENATION", [x, y], schema.ConcatenationOptionsT(axis=1))
    options = schema.ConcatenationOptionsT(fusedActivationFunction=ACTIVATION.RELU)
    yield Case("CONCATENATION", [x, y], options, refused=FUSED)
    yield Case("FILL", [ints([2, 3]), data()])
    for mode in (schema.MirrorPadMode.REFLECT, schema.MirrorPadMode.SYMMETRIC):
        yield Case("MIRROR_PAD", [x, amounts], schema.MirrorPadOptionsT(mode))
    yield Case("MIRROR_PAD", [x, amounts], refused="the mode is missing or unknown")
    yield Case("MIRROR_PAD", [x, amounts], schema.MirrorPadOptionsT(2), refused="mode")
    yield Case("PACK", [x, y], schema.PackOptionsT(valuesCount=2, axis=1))
    yield Case("PAD", [x, amounts])
    yield Case("PADV2", [x, amounts, weights()])
    yield Case("PADV2", [x, ints([[0, 0], [2, 1]]), data()])
    yield Case("TILE", [x, ints([2, 3])])
    yield Case("TRANSPOSE", [x, ints([1, 0])])
    yield Case("ZEROS_LIKE", [x])


def slices() -> Iterator[Case]:
    x, pair = data(3, 2, 4), results(np.float32, 2)
    yield Case("EMBEDDING_LOOKUP", [ints([2, 0]), x])
    yield Case("GATHER", [x, ints([3, 0])], schema.GatherOptionsT(axis=2))
    options = schema.GatherOptionsT(axis=2, batchDims=1)
    yield Case("GATHER", [x, given([[3, 1], [0, 0], [1, 2]])], options)
    options = schema.GatherOptionsT(axis=-1, batchDims=-1)
    yield Case("GATHER", [x, given(RANDOM.integers(0, 4, (3, 2, 5)))], options)
    yield Case("SLICE", [x, given([1, 0, 1]), ints([2, 2, 2])])
    yield Case("GATHER_ND", [x, ints([[2, 1], [0, 0]])])
    yield Case("REVERSE_V2", [x, ints([2])])
    yield Case("SLICE", [x, ints([1, 0, 1]), ints([2, -1, 2])])
    yield Case("SPLIT", [ints(2), x], schema.SplitOptionsT(2), pair)
    yield Case("SPLIT_V", [x, ints([1, -1]), ints(2)], schema.SplitVOptionsT(2), pair)
    yield Case("UNPACK", [x], schema.UnpackOptionsT(num=2, axis=1), pair)
    inputs: list[Tensor | None] = [data(3, 3, 3, 3)]
    inputs += [ints([1] * 5), ints([2] * 5), ints([1] * 5)]
    options = schema.StridedSliceOptionsT(
        beginMask=1, endMask=2, ellipsisMask=4, newAxisMask=8, shrinkAxisMask=16
    )
    yield Case("STRIDED_SLICE", inputs, options)
    inputs = [x, ints([1, 0, 1]), ints([2, 2, 3]), ints([1] * 3)]
    yield Case("STRIDED_SLICE", inputs, schema.StridedSliceOptionsT())
    options = schema.StridedSliceOptionsT(offset=True)
    inputs = [x, ints([1] * 3), ints([1] * 3), ints([1] * 3)]
    yield Case("STRIDED_SLICE", inputs, options)
    inputs = [data(9, 9, 9), given([-4, 7, 1]), ints([3, -5, 6]), ints([1, -2, 4])]
    yield Case("STRIDED_SLICE", inputs, options)
    options = schema.StridedSliceOptionsT(beginMask=2, endMask=2, shrinkAxisMask=5)
    inputs = [x, given([-1, 0, 2]), given([0, 0, 3]), ints([1, 1, 1])]
    yield Case("STRIDED_SLICE", inputs, options)


def indexing() -> Iterator[Case]:
    for dtype, bounds in (
        (np.int32, (3, 11, 3)),
        (np.int64, (5, -4, -2)),
        (np.float32, (0.5, 90, 0.1)),
    ):
        scalars = [Tensor(np.array(bound, dtype)) for bound in bounds]
        yield Case("RANGE", [*scalars], None, results(dtype))
    for kind in (np.float32, np.int32, np.int64):
        for exclusive, reverse, axis in ((0, 0, -1), (1, 0, 1), (0, 1, 0), (1, 1, 1)):
            options = schema.CumsumOptionsT(exclusive, reverse)
            yield Case(
                "CUMSUM", [whole(kind, 2, 3, 4), ints(axis)], options, results(kind)
            )
        options = schema.BucketizeOptionsT([-7, -2, -2, 0.5, 3, 8])
        yield Case(
            "BUCKETIZE", [whole(kind, 4, 20, most=9)], options, results(np.int32)
        )
        for axis, batch in ((1, 0), (0, 2), (2, 1)):
            options = schema.ReverseSequenceOptionsT(axis, batch)
            pair = [whole(kind, 4, 4, 4, 2), given([3, 0, 4, 1])]
            yield Case("REVERSE_SEQUENCE", [*pair], options, results(kind))
    for own in (np.float32, np.int8, np.uint8, np.int32, np.int64):
        same = results(own)
        for axis in (-1, 0, 1):
            indices = whole(np.int64 if axis else np.int32, 2, 3, most=4)
            inputs = [indices, ints(4), given(7, own), given(2, own)]
            yield Case("ONE_HOT", [*inputs], schema.OneHotOptionsT(axis), same)
        inputs = [given([[2, 1], [0, 0], [2, 1]]), whole(own, 3, 2), ints([3, 2, 2])]
        yield Case("SCATTER_ND", [*inputs], None, same)
        for indices, shape, values in (
            (given([[2, 1], [0, 0]]), [3, 2], whole(own, 2)),
            (given([1, 4]), [6], given(9, own)),
        ):
            inputs = [indices, ints(shape), values, given(5, own)]
            yield Case(
                "SPARSE_TO_DENSE", [*inputs], schema.SparseToDenseOptionsT(True), same
            )
        yield Case("MATRIX_DIAG", [whole(own, 2, 3)], None, same)
        for rows, columns in ((3, 4), (4, 3)):
            pair = [whole(own, 2, rows, columns), whole(own, 2, 3)]
            yield Case("MATRIX_SET_DIAG", [*pair], None, same)
    for moved in (np.float32, np.bool_, np.int8, np.int16, np.int64):
        inputs = [
            whole(moved, 3, 4, 5, most=1),
            whole(moved, 2, 2, 3, most=1),
            given([-2, 1, 9]),
        ]
        yield Case("DYNAMIC_UPDATE_SLICE", [*inputs], None, results(moved))
    for number in (np.float32, np.int32):
        parts, same = whole(number, 2, 2, 3), results(number)
        yield Case("SEGMENT_SUM", [whole(number, 4, 3), ints([0, 0, 1, 2])], None, same)
        for name in ("MAX", "MIN", "PROD", "SUM"):
            inputs = [parts, given([[2, -1], [0, 2]]), ints(4)]
            yield Case(f"UNSORTED_SEGMENT_{name}", [*inputs], None, same)
    for source, target in (
        (np.int32, np.uint8),
        (np.uint8, np.int32),
        (np.float32, np.int32),
    ):
        yield Case("BITCAST", [whole(source, 3, 4)], None, results(target))


def rankings() -> Iterator[Case]:
    for dtype in (np.float32, np.int8, np.uint8, np.int16, np.int32, np.int64):
        for index in (np.int32, np.int16):
            pair = [whole(dtype, 2, 3, 90, most=20), Tensor(np.array(7, index))]
            yield Case("TOPK_V2", [*pair], None, results(dtype) + results(index))
    flat = data(40, 4)
    flat.values[:, 2] = flat.values[:, 0]
    for boxes in (data(40, 4), flat):
        for most in (5, 50):
            inputs = [boxes, data(40, low=0, high=1), ints(most)]
            inputs += [given(0.3, np.float32), given(0.2, np.float32)]
            yield Case("NON_MAX_SUPPRESSION_V4", [*inputs], None, results(np.int32, 2))
            outputs = results(np.int32) + results(np.float32) + results(np.int32)
            for sigma in (0, 0.1):
                soft = [*inputs, given(sigma, np.float32)]
                yield Case("NON_MAX_SUPPRESSION_V5", [*soft], None, outputs)


def lstm_inputs(*shape: int) -> list[Tensor | None]:
    """For a batch of 2, with 3 inputs, 5 cells, and a projection to 4 outputs."""
    states = [state(2, n) for n in (4, 5)]
    return [
        data(*shape, low=-2, high=2),
        *(weights(5, columns) for columns in [3] * 4 + [4] * 4),
        *[None] * 3,
        *(weights(5) for _ in range(4)),
        weights(4, 5),
        weights(4),
        *states,
    ]


def lstms() -> Iterator[Case]:
    sequence = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    shared = {"cellClip": 0.4, "projClip": 0.9, "asymmetricQuantizeInputs": True}
    for fields, refused in (
        ({"fusedActivationFunction": ACTIVATION.TANH}, ""),
        ({"fusedActivationFunction": ACTIVATION.SIGN_BIT}, FUSED),
        ({"kernelType": schema.LSTMKernelType.BASIC}, "with the basic kernel"),
    ):
        options = schema.LSTMOptionsT(**shared, **fields)
        yield Case("LSTM", lstm_inputs(2, 3), options, refused=refused)
    for fields, refused in (
        ({"fusedActivationFunction": ACTIVATION.TANH}, ""),
        ({"fusedActivationFunction": ACTIVATION.RELU, "timeMajor": True}, ""),
        ({"fusedActivationFunction": ACTIVATION.SIGN_BIT}, FUSED),
        ({"diagonalRecurrentTensors": True}, "with diagonal recurrent weights"),
    ):
        options = schema.UnidirectionalSequenceLSTMOptionsT(**shared, **fields)
        inputs = lstm_inputs(2, 2, 3)
        yield Case(sequence, inputs, options, refused=refused)


def state(*shape: int) -> Tensor:
    return Tensor(np.zeros(shape, np.float32), is_variable=True)


def bidirectional_lstm_inputs(auxiliary: str) -> list[Tensor | None]:
    """`auxiliary` is the second input's use: "none", "backward" or "weighted"."""
    forward, backward = lstm_inputs(2, 2, 3), lstm_inputs(2, 2, 3)
    forward[9:12] = [weights(5) for _ in range(3)]
    # The backward layer has no input gate.
    backward[1] = backward[5] = backward[12] = None
    more = [weights(5, 3) if auxiliary == "weighted" else None for _ in range(8)]
    more[4] = None
    second = None if auxiliary == "none" else backward[0]
    return [
        *forward[:18],
        *backward[1:18],
        *forward[18:],
        *backward[18:],
        second,
        *more,
    ]


def recurrent_layers() -> Iterator[Case]:
    def layer(units: int) -> list[Tensor | None]:
        matrices = [weights(units, n, low=-0.5, high=0.5) for n in (3, units)]
        return [*matrices, weights(units), state(2, units)]

    for flag, merged, function, auxiliary in (
        (False, False, ACTIVATION.TANH, "none"),
        (True, False, ACTIVATION.RELU6, "backward"),
        (False, True, ACTIVATION.RELU, "weighted"),
        (True, True, ACTIVATION.TANH, "weighted"),
        (True, False, ACTIVATION.SIGN_BIT, "none"),
    ):
        shape = (4, 2, 3) if flag else (2, 4, 3)
        outputs = results(np.float32, 1 if merged else 2)
        second = None if auxiliary == "none" else data(*shape)
        more = [weights(n, 3) if auxiliary == "weighted" else None for n in (5, 4)]
        svdf = [
            weights(6, 3),
            weights(6, 4),
            weights(3) if flag else None,
            state(2, 24),
        ]
        for case in (
            Case("RNN", [data(2, 3), *layer(5)], schema.RNNOptionsT(function, True)),
            Case("SVDF", [data(2, 3), *svdf], schema.SVDFOptionsT(2, function, True)),
            Case(
                "UNIDIRECTIONAL_SEQUENCE_RNN",
                [data(*shape), *layer(5)],
                schema.SequenceRNNOptionsT(flag, function, True),
            ),
            Case(
                "BIDIRECTIONAL_SEQUENCE_RNN",
                [data(*shape), *layer(5), *layer(4), second, *more],
                schema.BidirectionalSequenceRNNOptionsT(flag, function, merged, True),
                outputs,
            ),
            # With merged outputs and the batch first, LiteRT reads past its state.
            Case(
                "BIDIRECTIONAL_SEQUENCE_LSTM",
                bidirectional_lstm_inputs(auxiliary),
                schema.BidirectionalSequenceLSTMOptionsT(
                    function, 0.4, 0.9, merged and flag, flag, True
                ),
                results(np.float32, 1 if merged and flag else 2),
            ),
        ):
            case.refused = FUSED if function == ACTIVATION.SIGN_BIT else ""
            yield case


def volumes() -> Iterator[Case]:
    for padding, stride, dilation, function, size in (
        (SAME, (2, 3, 4), (1, 1, 1), ACTIVATION.RELU6, (5, 7, 9)),
        (VALID, (3, 1, 2), (2, 3, 4), ACTIVATION.NONE, (12, 5, 15)),
        (SAME, (4, 2, 1), (2, 1, 3), ACTIVATION.RELU, (7, 3, 4)),
        (SAME, (1, 1, 1), (5, 1, 1), ACTIVATION.NONE, (2, 3, 4)),
        (SAME, (1, 1, 1), (1, 1, 1), ACTIVATION.TANH, (2, 3, 4)),
    ):
        taps, refused = (3, 2, 4), FUSED if function == ACTIVATION.TANH else ""
        # The options have the width before the height.
        [strides, dilations] = [(d, w, h) for d, h, w in (stride, dilation)]
        options = schema.Conv3DOptionsT(padding, *strides, function, *dilations)
        small = [
            (n - 1 - (padding == VALID) * (t - 1) * d) // s + 1
            for n, t, d, s in zip(size, taps, dilation, stride, strict=True)
        ]
        kernel = weights(*taps, 3, 5, low=-0.3, high=0.3)
        inputs: list[Tensor | None] = [data(2, *size, 3), kernel, weights(5)]
        yield Case("CONV_3D", inputs, options, refused=refused)
        inputs = [ints([2, *size, 3]), kernel, data(2, *small, 5), weights(3)]
        yield Case("CONV_3D_TRANSPOSE", inputs, options, refused=refused)


def sound() -> Iterator[Case]:
    for size in ([1, 16], [2, 8], [8, 32]):
        yield Case("RFFT2D", [data(2, 3, 12), ints(size)], None, results(np.complex64))
    spectrum = Tensor(data(4, 18).values.view(np.complex64), is_input=True)
    for name in ("CAST", "COMPLEX_ABS", "IMAG", "REAL"):
        yield Case(name, [spectrum])
    yield Case("ATAN2", [data(4, 9), data(4, 9)])
    for squared in (False, True):
        options = {"window_size": 24, "stride": 7, "magnitude_squared": squared}
        yield Case("AudioSpectrogram", [data(90, 2)], bytes(flexbuffers.Dumps(options)))
    # With 40 bands, some have no bin.
    for rate, low, bands in ((16000, 20, 40), (8000, 0, 9), (11025, 300, 7)):
        options = {"lower_frequency_limit": low, "upper_frequency_limit": 4000}
        options |= {"filterbank_channel_count": bands, "dct_coefficient_count": 7}
        inputs: list[Tensor | None] = [data(2, 3, 65, low=0)]
        inputs.append(Tensor(ints([rate]).values, is_input=True))
        yield Case("Mfcc", inputs, bytes(flexbuffers.Dumps(options)))


def detection() -> Iterator[Case]:
    options = {
        "max_detections": 3,
        "max_classes_per_detection": 1,
        "num_classes": 2,
        "nms_score_threshold": 0.25,
        "nms_iou_threshold": 0.5,
        "y_scale": 10.0,
        "x_scale": 20.0,
        "h_scale": 15.0,
        "w_scale": 25.0,
    }
    yield Case(
        "TFLite_Detection_PostProcess",
        [data(1, 12, 4), data(1, 12, 3, low=0, high=1), weights(12, 4, low=0.1)],
        bytes(flexbuffers.Dumps(options)),
        results(np.float32, 4),
    )


CASES = [
    *elementwise(),
    *whole_numbers(),
    *logic(),
    *conversions(),
    *convolutions(),
    *matrix_products(),
    *images(),
    *reductions(),
    *shapes(),
    *movement(),
    *slices(),
    *indexing(),
    *rankings(),
    *lstms(),
    *recurrent_layers(),
    *volumes(),
    *sound(),
    *detection(),
]
