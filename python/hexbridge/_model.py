"""Models, their inputs and outputs, and values that are given for each input."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Optional, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import InputError, InputShapeError, InputTypeError, ModelError

T = TypeVar("T")
FilePath = Union[str, "os.PathLike[str]"]
ModelSource = Union[FilePath, bytes, bytearray, memoryview]
ByInput = Union[Sequence[T], Mapping[str, T]]
Inputs = Union[ByInput[ArrayLike], NDArray[Any], np.generic]
PortFields = tuple[
    str, Optional[str], str, list[int], list[int], Optional[float], Optional[int]
]


@dataclass(frozen=True)
class Port:
    """An input or an output.

    `name` is its name in the signature, or else `tensor_name`. `shape` may change on
    `open_axes`. A quantized port holds codes, which stand for `scale * (code - zero_point)`.
    """

    name: str
    tensor_name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    open_axes: tuple[int, ...]
    scale: float | None
    zero_point: int | None


def ports(rows: Iterable[PortFields]) -> tuple[Port, ...]:
    return tuple(
        Port(name or tensor, tensor, np.dtype(dtype), (*shape,), (*axes,), scale, zero)
        for tensor, name, dtype, shape, axes, scale, zero in rows
    )


def open_model(
    source: ModelSource, signature: str | None, shapes: ByInput[Sequence[int]] | None
) -> _native.Model:
    if isinstance(source, (bytes, bytearray, memoryview)):
        model = _native.Model.from_bytes(bytes(source))
    else:
        model = _native.Model.open(os.fspath(source))
    if signature is not None:
        model = model.with_signature(signature)
    if shapes is None:
        return model
    ordered = in_input_order(model, shapes)
    for index, (port, shape) in enumerate(zip(ports(model.inputs), ordered)):
        check_shape(index, port, shape)
    return with_shapes(model, ordered)


def with_shapes(model: _native.Model, shapes: Sequence[Sequence[int]]) -> _native.Model:
    try:
        return model.with_input_shapes(shapes)
    except ModelError as misfit:
        named = {port.name: shape for port, shape in zip(ports(model.inputs), shapes)}
        only = next(iter(named)) if len(named) == 1 else None
        raise InputShapeError(
            f"the model cannot take {named}: {misfit}", only
        ) from None


def in_input_order(model: _native.Model, values: Any) -> list[Any]:
    """A value for each input: from a list, from a dict by name, or the only array."""
    if hasattr(values, "__array__"):
        values = [values]
    names = [name or tensor for tensor, name, *_ in model.inputs]
    if not isinstance(values, Mapping):
        listed = list(values)
        if len(listed) != len(names):
            given = f"{len(listed)} inputs were given"
            raise InputError(f"{given}, but the model takes {len(names)}: {names}")
        return listed
    found: dict[int, Any] = {}
    for name, value in values.items():
        try:
            index = model.input_index(str(name))
        except ModelError as unknown:
            raise InputError(str(unknown), name) from None
        if index in found:
            raise InputError(f"{describe(index, names[index])} is given twice", name)
        found[index] = value
    for index, name in enumerate(names):
        if index not in found:
            raise InputError(f"{describe(index, name)} is missing", name)
    return [found[index] for index in range(len(names))]


def describe(index: int, name: str) -> str:
    return f"input {index} ({name!r})"


def check_shape(index: int, port: Port, shape: Sequence[int]) -> None:
    if np.ndim(shape) == 1 and len(shape) == len(port.shape):
        pairs = enumerate(zip(shape, port.shape))
        if all(a == b or (axis in port.open_axes and a >= 0) for axis, (a, b) in pairs):
            return
    remark = f", with any size on axes {port.open_axes}" if port.open_axes else ""
    wrong = f"{describe(index, port.name)} has the shape {shape}"
    raise InputShapeError(f"{wrong}; expected {port.shape}{remark}", port.name)


def checked_array(index: int, port: Port, value: ArrayLike) -> NDArray[Any]:
    """`value` in the machine's byte order, if it has the port's type and a shape that fits."""
    subject = describe(index, port.name)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{subject} is no array: {error}", port.name) from error
    if array.dtype.newbyteorder("=") != port.dtype:
        expected = str(port.dtype)
        if port.scale is not None:
            expected += (
                f" codes of scale {port.scale:.6g} and zero point {port.zero_point}"
            )
        raise InputTypeError(
            f"{subject} is {array.dtype}; expected {expected}", port.name
        )
    if array.shape != port.shape:
        check_shape(index, port, array.shape)
    return array.astype(port.dtype, copy=False)
