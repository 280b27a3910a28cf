"""Samples and their scaling, as the library's readers take them."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Optional, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import InputError, InputShapeError, InputTypeError
from ._model import FilePath, Inputs, describe, in_input_order, ports

Samples = Union[FilePath, NDArray[Any], Mapping[str, ArrayLike], Iterable[Inputs]]
PerChannel = Union[float, Sequence[float], None]
Scaling = tuple[list[float], list[float], Optional[int]]
# NumPy's code for the data type, the shape, and the elements in row-major order.
Stack = tuple[str, Sequence[int], bytes]


def as_source(model: _native.Model, samples: Samples) -> str | list[Stack]:
    """A path, or a copy of each input's samples, which no other thread can change."""
    if isinstance(samples, (str, os.PathLike)):
        return os.fspath(samples)
    if isinstance(samples, Mapping) or hasattr(samples, "__array__"):
        arrays = map(np.asarray, in_input_order(model, samples))
        return [(array.dtype.str, array.shape, array.tobytes()) for array in arrays]
    # A generator may fill the same array again.
    rows = [list(map(np.array, in_input_order(model, sample))) for sample in samples]
    if not rows:
        raise InputError("there are no samples")
    columns = enumerate(zip(ports(model.inputs), zip(*rows)))
    return [stacked(index, port.name, column) for index, (port, column) in columns]


def stacked(index: int, name: str, arrays: Sequence[NDArray[Any]]) -> Stack:
    dtype, shape = arrays[0].dtype, arrays[0].shape
    for number, array in enumerate(arrays):
        if (array.dtype, array.shape) != (dtype, shape):
            kind = InputTypeError if array.shape == shape else InputShapeError
            wrong = f"sample {number} has {array.dtype} {array.shape}"
            first = f"the first has {dtype} {shape}"
            raise kind(f"{wrong} for {describe(index, name)}, but {first}", name)
    return dtype.str, (len(arrays), *shape), b"".join(map(np.ndarray.tobytes, arrays))


def as_truth(truth: FilePath | ArrayLike) -> str | bytes:
    """A path, or the contents of a .npy file."""
    if isinstance(truth, (str, os.PathLike)):
        return os.fspath(truth)
    classes, file = np.asarray(truth), io.BytesIO()
    # pandas keeps names as objects.
    np.save(file, classes.astype(str) if classes.dtype == object else classes)
    return file.getvalue()


def as_scaling(mean: PerChannel, std: PerChannel, sample_rate: int | None) -> Scaling:
    def listed(numbers: PerChannel) -> list[float]:
        return [] if numbers is None else list(map(float, np.ravel(numbers)))

    return listed(mean), listed(std), sample_rate
