"""The subcommands `compare`, `evaluate` and `quantize`, on files or arrays."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._engine import Option, as_text, start_engine
from ._errors import InputError
from ._model import (
    ByInput,
    FilePath,
    Inputs,
    ModelSource,
    checked_array,
    in_input_order,
    open_model,
    ports,
    with_shapes,
)
from ._reports import Comparison, Evaluation, Quantized
from ._samples import PerChannel, Samples, as_scaling, as_source, as_truth

Progress = Callable[[float], object]


def compare(
    model: ModelSource,
    inputs: Inputs | FilePath | ByInput[FilePath] | None = None,
    *,
    against: Literal["cpu", "simulator"] = "cpu",
    seed: int = 0,
    mean: PerChannel = None,
    std: PerChannel = None,
    sample_rate: int | None = None,
    signature: str | None = None,
    shapes: ByInput[Sequence[int]] | None = None,
    faults: str | None = None,
    **options: Option,
) -> Comparison:
    """Holds the DSP against the CPU, or against the simulator, layer by layer.

    `inputs` are arrays as `Session.run` takes them, or files as `hexbridge run` does, whose
    pixels become `(pixel - mean) / std` and whose sound is brought to `sample_rate`.
    Without inputs, the model gets noise from `seed`.

    The other arguments are `Session`'s, but the device is `hexagon` by default.
    """
    opened = open_model(model, signature, shapes)
    if isinstance(inputs, (str, os.PathLike)):
        # One .npz file may serve all inputs.
        given: list[Any] = [inputs]
    else:
        given = [] if inputs is None else in_input_order(opened, inputs)
    files = [it for it in given if isinstance(it, (str, os.PathLike))]
    arrays: list[NDArray[Any]] = []
    if len(files) < len(given):
        if mean is not None or std is not None:
            raise InputError(
                "`mean` and `std` are for files; arrays are taken as they are"
            )
        pairs = enumerate(zip(ports(opened.inputs), given))
        arrays = [checked_array(index, port, value) for index, (port, value) in pairs]
        opened = with_shapes(opened, [array.shape for array in arrays])
    parts = _native.compare(
        start_engine(options, faults),
        opened,
        [array.tobytes() for array in arrays] or files or seed,
        as_scaling(mean, std, sample_rate),
        against,
    )
    return Comparison(*parts)


def evaluate(
    model: ModelSource,
    samples: Samples,
    *,
    baseline: ModelSource | None = None,
    truth: FilePath | ArrayLike | None = None,
    truth_offset: int = 0,
    task: Literal["classes", "boxes", "masks", "values"] | None = None,
    labels: FilePath | None = None,
    score_threshold: float | None = None,
    min_agreement: float | None = None,
    min_snr: float | None = None,
    mean: PerChannel = None,
    std: PerChannel = None,
    sample_rate: int | None = None,
    baseline_mean: PerChannel = None,
    baseline_std: PerChannel = None,
    progress: Progress | None = None,
    signature: str | None = None,
    shapes: ByInput[Sequence[int]] | None = None,
    faults: str | None = None,
    **options: Option,
) -> Evaluation:
    """Tells how far a model on the DSP is from itself, or from `baseline`, on the CPU.

    `samples` is the path of a .npy file, an .npz file or a folder, which is streamed; an
    array of samples, or a dict with one for each input; or an iterable of what
    `Session.run` takes. Floats are quantized for a quantized input. `truth` is a path, or
    the class of each sample. `progress` is told the share that is done, from 0 to 1.

    The other arguments are the flags of `hexbridge evaluate`, and `Session`'s. The device is
    `hexagon` by default. A missed `min_agreement` or `min_snr` is in the result's `failures`.
    """
    opened = open_model(model, signature, shapes)
    settings = {
        "baseline": None if baseline is None else open_model(baseline, None, None),
        "scaling": as_scaling(mean, std, sample_rate),
        "baseline_scaling": None
        if baseline_mean is None and baseline_std is None
        else as_scaling(baseline_mean, baseline_std, sample_rate),
        "truth": None if truth is None else as_truth(truth),
        "truth_offset": truth_offset,
        "task": task,
        "labels": labels,
        "score_threshold": score_threshold,
        "min_agreement": min_agreement,
        "min_snr": min_snr,
    }
    engine, source = start_engine(options, faults), as_source(opened, samples)
    return Evaluation(*_native.evaluate(engine, opened, source, settings, progress))


def quantize(
    model: ModelSource,
    samples: Samples,
    *,
    io: Literal["float", "int8", "uint8"] = "float",
    keep_float: str | int | Iterable[str | int] = (),
    mean: PerChannel = None,
    std: PerChannel = None,
    sample_rate: int | None = None,
    progress: Progress | None = None,
    signature: str | None = None,
    shapes: ByInput[Sequence[int]] | None = None,
    threads: int | None = None,
) -> Quantized:
    """Makes an int8 model for the DSP of a float one, from 50 to 200 real inputs.

    `samples`, `mean`, `std`, `sample_rate` and `progress` are as for `evaluate`. `io` is the type of the new
    model's inputs and outputs. `keep_float` spares operations: by number, by type, or by the
    name of their output.
    """
    opened = open_model(model, signature, shapes)
    spared = [keep_float] if isinstance(keep_float, (str, int)) else keep_float
    settings = {
        "scaling": as_scaling(mean, std, sample_rate),
        "io": io,
        "keep_float": list(map(str, spared)),
        "options": as_text({"threads": threads}),
    }
    source = as_source(opened, samples)
    return Quantized(*_native.quantize(opened, source, settings, progress))
