"""Models with variables, branches, loops and composites, as converters write them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from operator_file import pack, set_options

# A data type by its name in the schema, a shape with -1 for what varies, and a scale or 0.
Type = tuple[str, Sequence[int], float]
INTEGER: Type = ("INT32", (), 0)
FLAG: Type = ("BOOL", (), 0)
HANDLE: Type = ("RESOURCE", (), 0)
OPERATORS = {
    "ASSIGN_VARIABLE",
    "CALL_ONCE",
    "IF",
    "READ_VARIABLE",
    "STABLEHLO_COMPOSITE",
    "VAR_HANDLE",
    "WHILE",
}


def floats(*shape: int) -> Type:
    return ("FLOAT32", shape, 0)


def integers(*shape: int) -> Type:
    return ("INT32", shape, 0)


class File:
    """Writes one subgraph after another."""

    def __init__(self) -> None:
        self.model = schema.ModelT(
            version=3, subgraphs=[], buffers=[schema.BufferT()], operatorCodes=[]
        )
        self.rng = np.random.default_rng(0)

    def begin(self, *inputs: Type) -> list[int]:
        self.graph = schema.SubGraphT(tensors=[], operators=[], outputs=[])
        self.model.subgraphs.append(self.graph)
        indexes = self.graph.inputs = [self.tensor(ty) for ty in inputs]
        return indexes

    def end(self, *outputs: int) -> None:
        self.graph.outputs = list(outputs)

    def tensor(self, ty: Type, is_variable: bool = False) -> int:
        name, shape, scale = ty
        table = schema.TensorT(
            shape=[abs(size) for size in shape],
            shapeSignature=list(shape) if -1 in shape else None,
            type=getattr(schema.TensorType, name),
            isVariable=is_variable,
        )
        if scale:
            table.quantization = schema.QuantizationParametersT(
                scale=[scale], zeroPoint=[0]
            )
        self.graph.tensors.append(table)
        return len(self.graph.tensors) - 1

    def constant(self, values: NDArray[Any], scale: float = 0) -> int:
        index = self.tensor((values.dtype.name.upper(), values.shape, scale))
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
        return index

    def integers(self, values: int | list[int]) -> int:
        return self.constant(np.array(values, np.int32))

    def weights(self, *shape: int) -> int:
        return self.constant(self.rng.uniform(-0.5, 0.5, shape).astype(np.float32))

    def add(
        self, name: str, inputs: list[int], types: list[Type], options: object = None
    ) -> list[int]:
        outputs = [self.tensor(ty) for ty in types]
        codes, number = self.model.operatorCodes, getattr(schema.BuiltinOperator, name)
        operator = schema.OperatorT(len(codes), inputs, outputs)
        set_options(operator, options)
        self.graph.operators.append(operator)
        codes.append(
            schema.OperatorCodeT(
                deprecatedBuiltinCode=min(number, 127), builtinCode=number
            )
        )
        return outputs

    def one(
        self, name: str, inputs: list[int], ty: Type, options: object = None
    ) -> int:
        return self.add(name, inputs, [ty], options)[0]

    def variable(self, name: str, container: str = "") -> int:
        return self.one(
            "VAR_HANDLE", [], HANDLE, schema.VarHandleOptionsT(container, name)
        )

    def assign(self, handle: int, value: int) -> None:
        self.add("ASSIGN_VARIABLE", [handle, value], [])

    def initialize(self, subgraph: int) -> None:
        self.add("CALL_ONCE", [], [], schema.CallOnceOptionsT(subgraph))

    def pack(self) -> bytes:
        return pack(self.model)


def streaming_window() -> File:
    """8-bit frames pass through a variable, whose tensors disagree on the scale."""

    def frames(count: int, scale: float = 0.05) -> Type:
        return ("INT8", (count, 8), scale)

    file = File()
    (x,) = file.begin(frames(1))
    file.initialize(1)
    past = file.variable("past")
    old = file.one("READ_VARIABLE", [past], frames(3))
    window = file.one(
        "CONCATENATION", [old, x], frames(4), schema.ConcatenationOptionsT(0)
    )
    bounds = [file.integers([1, 0]), file.integers([3, 8])]
    file.assign(past, file.one("SLICE", [window, *bounds], frames(3, 0.1)))
    matrix = file.constant(file.rng.integers(-127, 128, (16, 8), np.int8), 0.002)
    options = schema.FullyConnectedOptionsT()
    file.end(
        file.one(
            "FULLY_CONNECTED", [window, matrix, -1], ("INT8", (4, 16), 0.05), options
        )
    )
    file.begin()
    initial = file.constant(file.rng.integers(-128, 128, (3, 8), np.int8), 0.2)
    file.assign(file.variable("past"), initial)
    return file


def recurrent_layer(store: Callable[[File, int, int, int, int], int]) -> File:
    """A stateful RNN over 6 steps that gives every step, which `store` puts in a list."""
    step, steps = floats(2, 4), floats(6, 2, 4)
    values = [INTEGER, step, steps, steps, floats(4, 4)]
    file = File()
    (x,) = file.begin(steps)
    file.initialize(3)
    state = file.variable("state")
    starts = [file.integers(0), file.one("READ_VARIABLE", [state], step)]
    starts += [file.weights(6, 2, 4), x, file.weights(4, 4)]
    _, last, sequence, _, _ = file.add(
        "WHILE", starts, values, schema.WhileOptionsT(1, 2)
    )
    file.assign(state, last)
    file.end(sequence)
    time = file.begin(*values)[0]
    file.end(file.one("LESS", [time, file.integers(6)], FLAG))
    time, old, sequence, x, matrix = file.begin(*values)
    product = file.one(
        "FULLY_CONNECTED", [old, matrix, -1], step, schema.FullyConnectedOptionsT()
    )
    now = file.one("GATHER", [x, time], step)
    new = file.one("TANH", [file.one("ADD", [product, now], step)], step)
    row = file.one("RESHAPE", [new, file.integers([1, 2, 4])], floats(1, 2, 4))
    later = file.one("ADD", [time, file.integers(1)], INTEGER)
    file.end(later, new, store(file, sequence, row, time, later), x, matrix)
    file.begin()
    file.assign(file.variable("state"), file.weights(2, 4))
    return file


def position(file: File, first: int, others: int) -> int:
    parts = [first, *[file.integers(others)] * 2]
    return file.one("PACK", parts, integers(3), schema.PackOptionsT(3))


def store_by_slices(file: File, sequence: int, row: int, time: int, later: int) -> int:
    start, rest, ty = file.integers([0] * 3), file.integers([-1] * 3), floats(6, 2, 4)
    head = file.one(
        "SLICE", [sequence, start, position(file, time, -1)], floats(-1, 2, 4)
    )
    tail = file.one(
        "SLICE", [sequence, position(file, later, 0), rest], floats(-1, 2, 4)
    )
    return file.one(
        "CONCATENATION", [head, row, tail], ty, schema.ConcatenationOptionsT(0)
    )


def store_by_update(file: File, sequence: int, row: int, time: int, _: int) -> int:
    inputs = [sequence, row, position(file, time, 0)]
    return file.one("DYNAMIC_UPDATE_SLICE", inputs, floats(6, 2, 4))


def is_positive(file: File, x: int) -> int:
    first = file.one("GATHER", [x, file.integers(0)], floats())
    return file.one("LESS", [file.constant(np.zeros((), np.float32)), first], FLAG)


def variables_in_bodies() -> File:
    """A loop whose condition counts in a variable, around a branch that assigns another."""
    data, file = floats(3), File()
    values = [INTEGER, data, HANDLE]
    (x,) = file.begin(data)
    file.initialize(6)
    starts = [file.integers(0), x, file.variable("v")]
    _, y, total = file.add("WHILE", starts, values, schema.WhileOptionsT(1, 2))
    checks = file.one("READ_VARIABLE", [file.variable("v", "counts")], INTEGER)
    file.end(y, file.one("READ_VARIABLE", [total], data), checks)

    time, counter = file.begin(*values)[0], file.variable("v", "counts")
    old = file.one("READ_VARIABLE", [counter], INTEGER)
    file.assign(counter, file.one("ADD", [old, file.integers(1)], INTEGER))
    file.end(file.one("LESS", [time, file.integers(3)], FLAG))

    time, x, total = file.begin(*values)
    y = file.one("IF", [is_positive(file, x), x, total], data, schema.IfOptionsT(3, 4))
    file.end(file.one("ADD", [time, file.integers(1)], INTEGER), y, total)

    x, total = file.begin(data, HANDLE)
    options = schema.StableHLOCompositeOptionsT("test.blend", 5, [])
    old = file.one("READ_VARIABLE", [total], data)
    file.assign(total, file.one("STABLEHLO_COMPOSITE", [x, old], data, options))
    file.end(file.one("NEG", [x], data))

    x, _ = file.begin(data, HANDLE)
    offset = file.one("READ_VARIABLE", [file.variable("offset")], data)
    file.end(file.one("ADD", [x, offset], data))

    x, old = file.begin(data, data)
    file.end(file.one("ADD", [x, file.one("MUL", [old, file.weights(3)], data)], data))

    file.begin()
    file.assign(file.variable("v"), file.weights(3))
    file.assign(file.variable("v", "counts"), file.integers(7))
    file.assign(file.variable("offset"), file.one("ABS", [file.weights(3)], data))
    return file


def lstm(file: File, x: int) -> int:
    step = file.one("RESHAPE", [x, file.integers([1, 1, 4])], floats(1, 1, 4))
    inputs = [step, *(file.weights(4, 4) for _ in range(8)), -1, -1, -1]
    inputs += [*(file.weights(4) for _ in range(4)), -1, -1]
    inputs += [file.tensor(floats(1, 4), is_variable=True) for _ in range(2)]
    options = schema.UnidirectionalSequenceLSTMOptionsT(
        schema.ActivationFunctionType.TANH
    )
    y = file.one("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, floats(1, 1, 4), options)
    return file.one("RESHAPE", [y, file.integers([4])], floats(4))


def lstms_in_bodies() -> File:
    """LSTMs with variable tensors in the model itself, a branch, a composite and a loop."""
    data, file = floats(4), File()
    (x,) = file.begin(data)
    branch = file.one("IF", [is_positive(file, x), x], data, schema.IfOptionsT(1, 2))
    options = schema.StableHLOCompositeOptionsT("test.lstm", 3, [])
    composite = file.one("STABLEHLO_COMPOSITE", [x], data, options)
    starts = [file.integers(0), x]
    _, loop = file.add("WHILE", starts, [INTEGER, data], schema.WhileOptionsT(4, 5))
    file.end(lstm(file, x), branch, composite, loop)
    for _ in range(3):
        file.end(lstm(file, *file.begin(data)))
    time, _ = file.begin(INTEGER, data)
    file.end(file.one("LESS", [time, file.integers(3)], FLAG))
    time, x = file.begin(INTEGER, data)
    file.end(file.one("ADD", [time, file.integers(1)], INTEGER), lstm(file, x))
    return file


def numbered_variable() -> File:
    """A variable with a number for a handle, which gets its first value in a branch."""
    data, file = floats(3), File()
    (x,) = file.begin(data)
    file.add("IF", [is_positive(file, x), x], [data], schema.IfOptionsT(1, 2))
    file.end(file.one("READ_VARIABLE", [file.integers(5)], data))
    for function in ("NEG", "EXP"):
        y = file.one(function, file.begin(data), data)
        file.assign(file.integers(5), y)
        file.end(y)
    return file


MODELS: dict[str, Callable[[], File]] = {
    "streaming window": streaming_window,
    "list by slices": lambda: recurrent_layer(store_by_slices),
    "list by update": lambda: recurrent_layer(store_by_update),
    "variables in bodies": variables_in_bodies,
    "LSTMs in bodies": lstms_in_bodies,
    "numbered variable": numbered_variable,
}
