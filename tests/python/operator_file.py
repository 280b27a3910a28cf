"""Writes a .tflite file that has one operator, with LiteRT's own schema classes."""

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray


@dataclass
class Tensor:
    """A tensor of the file. An output takes only its type from `values`."""

    values: NDArray[Any]
    is_input: bool = False
    is_variable: bool = False
    scale: float = 0
    sparsity: object = None
    zero_point: int = 3
    # In place of `scale`: the axis, with a scale for each of its indexes.
    channel_scales: tuple[int, list[float]] | None = None
    # Of a constant whose codes are packed: INT2, INT4 or UINT4.
    packed_type: str = ""

    def quantization(self) -> object:
        axis, scales = self.channel_scales or (0, [self.scale])
        if not any(scales):
            return None
        return schema.QuantizationParametersT(
            scale=scales,
            zeroPoint=[self.zero_point] * len(scales),
            quantizedDimension=axis,
        )

    def stored(self) -> NDArray[np.uint8]:
        values = self.values[self.values != 0] if self.sparsity else self.values.ravel()
        if not self.packed_type:
            return values.view(np.uint8)
        bits = values[:, None] >> np.arange(int(self.packed_type[-1])) & 1
        return np.packbits(bits, bitorder="little")


@dataclass
class Case:
    """One operator. An input of None is omitted."""

    name: str
    inputs: list[Tensor | None]
    # A table of the schema, or the bytes of a custom operator.
    options: object = None
    outputs: list[Tensor] = field(
        default_factory=lambda: [Tensor(np.zeros((), np.float32))]
    )
    # What both the file reader and the delegate must say, if they are to refuse it.
    refused: str = ""
    # What the delegate must say, if it alone is to leave the operator to LiteRT.
    stays: str = ""

    def input_values(self) -> list[NDArray[Any]]:
        return [tensor.values for tensor in self.inputs if tensor and tensor.is_input]

    def file(self, version: int) -> bytes:
        graph = schema.SubGraphT(tensors=[], inputs=[])
        model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT()])

        def add(tensor: Tensor | None, is_output: bool = False) -> int:
            if tensor is None:
                return -1
            values, index = tensor.values, len(graph.tensors)
            table = schema.TensorT(
                shape=list(values.shape),
                type=getattr(
                    schema.TensorType, tensor.packed_type or values.dtype.name.upper()
                ),
                isVariable=tensor.is_variable,
                sparsity=tensor.sparsity,
                quantization=tensor.quantization(),
            )
            if tensor.is_input:
                graph.inputs.append(index)
            elif not (is_output or tensor.is_variable):
                table.buffer = len(model.buffers)
                model.buffers.append(schema.BufferT(data=tensor.stored()))
            graph.tensors.append(table)
            return index

        operator = schema.OperatorT(inputs=[add(tensor) for tensor in self.inputs])
        graph.outputs = operator.outputs = [add(t, True) for t in self.outputs]
        graph.operators = [operator]
        code = schema.OperatorCodeT(version=version)
        if isinstance(self.options, bytes):
            code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, self.name
            operator.customOptions = list(self.options)
        else:
            code.builtinCode = getattr(schema.BuiltinOperator, self.name)
            set_options(operator, self.options)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        model.operatorCodes = [code]
        return pack(model)


def set_options(operator: schema.OperatorT, options: object) -> None:
    """Puts a table of options, if there is one, into the union that has it."""
    if options is None:
        return
    table = type(options).__name__.removesuffix("T")
    if hasattr(schema.BuiltinOptions, table):
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        operator.builtinOptions = options
    else:
        operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        operator.builtinOptions2 = options


def pack(model: schema.ModelT) -> bytes:
    writer = flatbuffers.Builder()
    writer.Finish(model.Pack(writer), b"TFL3")
    return bytes(writer.Output())
