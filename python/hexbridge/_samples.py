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
    return stacked(model, samples)


def stacked(model: _native.Model, samples: Iterable[Inputs]) -> list[Stack]:
    """Copies each sample as it comes, since a generator may fill the same array again."""
    names = [port.name for port in ports(model.inputs)]
    files, count = [io.BytesIO() for _ in names], 0
    first: list[tuple[np.dtype[Any], tuple[int, ...]]] = []
    for sample in samples:
        if isinstance(sample, (str, os.PathLike)):
            raise InputError(
                f"sample {count} is a path; give the files' folder instead"
            )
        arrays = list(map(np.asarray, in_input_order(model, sample)))
        first = first or [(array.dtype, array.shape) for array in arrays]
        for index, (array, (dtype, shape)) in enumerate(zip(arrays, first)):
            if (array.dtype, array.shape) != (dtype, shape):
                kind = InputTypeError if array.shape == shape else InputShapeError
                wrong = f"sample {count} has {array.dtype} {array.shape}"
                place = describe(index, names[index])
                message = f"{wrong} for {place}, but the first has {dtype} {shape}"
                raise kind(message, names[index])
            files[index].write(array.tobytes())
        count += 1
    if not count:
        raise InputError("there are no samples")
    return [
        (dtype.str, (count, *shape), file.getvalue())
        for (dtype, shape), file in zip(first, files)
    ]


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
