"""Results, which hold what the command prints with `--json`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._errors import ModelError
from ._model import FilePath


class Report(Mapping[str, Any]):
    """The command's JSON object, whose keys are attributes too. It prints as a summary."""

    def __init__(self, json_text: str, summary: str) -> None:
        self._fields: dict[str, Any] = json.loads(json_text)
        self._summary = summary

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        # Unpickling asks for attributes before there are fields.
        if name in vars(self).get("_fields", ()):
            return self._fields[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return self._summary


class ReportWithPage(Report):
    def __init__(self, json_text: str, summary: str, html: str | None) -> None:
        super().__init__(json_text, summary)
        self._html = html

    def write_html(self, path: FilePath) -> None:
        """Writes one page that needs no network, as the command's `--html` does."""
        if self._html is None:
            raise ModelError(self._summary)
        _native.write_page(path, self._html)


class Plan(ReportWithPage):
    """What runs where, why, and at what cost, as `hexbridge inspect` tells it."""

    operations: list[dict[str, Any]]
    partitions: list[dict[str, Any]]
    estimated_packets: int


class Comparison(ReportWithPage):
    """Each layer's error, as `hexbridge compare` tells it.

    `first_fault` is the first operation that is beyond its documented error, if any is.
    """

    layers: list[dict[str, Any]]
    outputs: list[dict[str, float]]
    first_fault: int | None


class Evaluation(ReportWithPage):
    """How far a model is from its baseline, as `hexbridge evaluate` tells it.

    A figure that does not apply is None. `failures` names the limits that were missed.
    """

    samples: int
    agreement: float | None
    top1_agreement: float | None
    accuracy: float | None
    baseline_accuracy: float | None
    snr_db: list[float | None]
    worst: list[dict[str, Any]]
    unreadable: list[dict[str, str]]
    failures: list[str]


class Quantized(Report):
    """An int8 model, and what it lost, as `hexbridge quantize` tells it.

    `model` is the contents of the new .tflite file.
    """

    outputs: list[dict[str, Any]]
    layers: list[dict[str, Any]]
    kept_float: list[dict[str, Any]]

    def __init__(self, json_text: str, model: bytes) -> None:
        super().__init__(json_text, f"An int8 model of {len(model):,} bytes")
        self.model = model
        for output in self.outputs:
            ratio = f"{output['snr_db']:.1f} dB signal to noise"
            self._summary += f"\n  output {output['name']!r}: {ratio}"
        if self.kept_float:
            self._summary += f"\n  operations that stay float: {len(self.kept_float)}"

    def save(self, path: FilePath) -> None:
        """Writes the model. If that fails, an earlier file stays as it was."""
        _native.write_model(path, self.model)
