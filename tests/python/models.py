"""Small .tflite models. As a script, it writes the int8 layers to the path given."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from operator_file import pack, set_options

SCALE = 1 / 32


class Builder:
    """A chain of operators on an int8 input. Each method continues from the last result."""

    def __init__(self, shape: list[int]) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[0])
        self.model = schema.ModelT(
            version=3,
            subgraphs=[self.graph],
            operatorCodes=[],
            buffers=[schema.BufferT()],
        )
        self.random = np.random.default_rng(0)
        self.last = self.tensor(shape, "INT8", SCALE)

    def tensor(self, shape: list[int], kind: str, scale: float = 0) -> int:
        tensor = schema.TensorT(shape=shape, type=getattr(schema.TensorType, kind))
        tensor.name = f"tensor {len(self.graph.tensors)}"
        if scale:
            tensor.quantization = schema.QuantizationParametersT(
                scale=[scale], zeroPoint=[0]
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values: NDArray[Any], scale: float = 0) -> int:
        index = self.tensor(list(values.shape), values.dtype.name.upper(), scale)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
        return index

    def ints(self, values: object) -> int:
        return self.constant(np.array(values, np.int32))

    def weights(self, shape: list[int], channels: int) -> list[int]:
        codes = self.random.integers(-127, 128, shape, np.int8)
        bias = self.random.integers(-999, 999, channels, np.int32)
        scale = (channels / codes.size) ** 0.5 / 128
        return [self.constant(codes, scale), self.constant(bias, SCALE * scale)]

    def add(
        self,
        name: str,
        shape: list[int],
        inputs: list[int] | None = None,
        options: object = None,
        kind: str = "INT8",
    ) -> None:
        code = getattr(schema.BuiltinOperator, name)
        output = self.tensor(shape, kind, SCALE if kind == "INT8" else 0)
        operator = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes),
            inputs=[self.last, *(inputs or [])],
            outputs=[output],
        )
        set_options(operator, options)
        self.model.operatorCodes.append(
            schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        self.graph.operators.append(operator)
        self.last = output

    def finish(self) -> bytes:
        self.graph.outputs = [self.last]
        return pack(self.model)


def interpreter(file: bytes, *delegates: object) -> Interpreter:
    """LiteRT with its own kernels and these delegates, but not XNNPACK."""
    return Interpreter(
        model_content=file,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_delegates=list(delegates),
    )


def layers() -> Builder:
    """Heights and widths all differ, so that no mix-up of the two can pass."""
    b = Builder([1, 30, 62, 16])
    valid = schema.Padding.VALID
    b.add("PAD", [1, 32, 64, 16], [b.ints([[0, 0], [1, 1], [1, 1], [0, 0]])])
    conv = schema.Conv2DOptionsT(padding=valid, strideW=2, strideH=1)
    b.add("CONV_2D", [1, 30, 31, 32], b.weights([32, 3, 3, 16], 32), conv)
    b.add("RELU6", [1, 30, 31, 32])
    depthwise = schema.DepthwiseConv2DOptionsT(
        strideW=1, strideH=1, depthMultiplier=1, fusedActivationFunction=1
    )
    b.add("DEPTHWISE_CONV_2D", [1, 30, 31, 32], b.weights([1, 3, 3, 32], 32), depthwise)
    pool = schema.Pool2DOptionsT(
        padding=valid, strideW=3, strideH=2, filterWidth=3, filterHeight=2
    )
    b.add("MAX_POOL_2D", [1, 15, 10, 32], options=pool)
    return b


def network() -> bytes:
    """The layers, then an operator that hexbridge lacks."""
    b = layers()
    b.add("DEQUANTIZE", [1, 15, 10, 32], kind="FLOAT32")
    b.add("STABLEHLO_MAXIMUM", [1, 15, 10, 32], [b.last], kind="FLOAT32")
    return b.finish()


def with_dynamic_tensor() -> bytes:
    """LiteRT learns the reshape's result only in a run, since a sum gives its sizes."""
    b = Builder([4, 6])
    data, b.last = b.last, b.tensor([2], "INT32")
    b.graph.inputs.append(b.last)
    b.add("ADD", [2], [b.ints([0, 0])], schema.AddOptionsT(), kind="INT32")
    sizes, b.last = b.last, data
    b.add("RESHAPE", [4, 6], [sizes])
    b.add("TRANSPOSE", [6, 4], [b.ints([1, 0])])
    return b.finish()


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(layers().finish())
