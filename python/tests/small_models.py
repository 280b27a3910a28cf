"""The models of these tests, as the contents of .tflite files."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from control_flow_models import FLAG, INTEGER, File, floats
from models import layers

LAYERS = layers().finish()
LAYERS_SHAPE = (1, 30, 62, 16)


def codes(seed=0, shape=LAYERS_SHAPE):
    return np.random.default_rng(seed).integers(-128, 128, shape, np.int8)


def name_tensors(file, **indexes):
    for name, index in indexes.items():
        file.graph.tensors[index].name = name


def difference(*shape):
    """`left - right`. A size of -1 is open."""
    file, ty = File(), floats(*shape)
    left, right = file.begin(ty, ty)
    result = file.one("SUB", [left, right], ty, schema.SubOptionsT())
    name_tensors(file, left=left, right=right, result=result)
    file.end(result)
    return file.pack()


def transposition(dtype):
    file, kind = File(), np.dtype(dtype).name.upper()
    (x,) = file.begin((kind, (2, 3), 0))
    file.end(file.one("TRANSPOSE", [x, file.integers([1, 0])], (kind, (3, 2), 0)))
    return file.pack()


def pairs():
    """Regroups a vector of open length, whose placeholder of 1 does not fit."""
    file = File()
    (x,) = file.begin(floats(-1))
    file.end(file.one("RESHAPE", [x, file.integers([-1, 2])], floats(-1, 2)))
    return file.pack()


def two_signatures():
    file = File()
    file.model.signatureDefs = []
    for place, (key, function) in enumerate([("negate", "NEG"), ("square", "SQUARE")]):
        (x,) = file.begin(floats(2))
        y = file.one(function, [x], floats(2))
        name_tensors(file, **{f"{key}_x:0": x})
        file.end(y)
        sides = [schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)]
        file.model.signatureDefs.append(schema.SignatureDefT(*sides, key, place))
    return file.pack()


def counted_runs():
    """Counts its input down to 0 in a loop, and gives the number of runs so far."""
    file = File()
    (count,) = file.begin(INTEGER)
    file.initialize(3)
    handle = file.variable("runs")
    runs = file.one("READ_VARIABLE", [handle], INTEGER)
    runs = file.one("ADD", [runs, file.integers(1)], INTEGER)
    file.assign(handle, runs)
    file.end(runs, file.one("WHILE", [count], INTEGER, schema.WhileOptionsT(1, 2)))
    file.end(file.one("NOT_EQUAL", [*file.begin(INTEGER), file.integers(0)], FLAG))
    file.end(file.one("SUB", [*file.begin(INTEGER), file.integers(1)], INTEGER))
    file.begin()
    file.assign(file.variable("runs"), file.integers(0))
    return file.pack()


def classifier():
    file = File()
    (x,) = file.begin(floats(1, 16))
    name_tensors(file, x=x)
    operands, options = [x, file.weights(5, 16), -1], schema.FullyConnectedOptionsT()
    logits = file.one("FULLY_CONNECTED", operands, floats(1, 5), options)
    file.end(file.one("SOFTMAX", [logits], floats(1, 5), schema.SoftmaxOptionsT(1)))
    return file.pack()
