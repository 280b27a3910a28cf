"""Pictures of coloured discs, and small networks that find them."""

import colorsys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from models import Builder
from numpy.typing import NDArray
from operator_file import pack
from pages import hexbridge
from PIL import Image

SIDE = 96
CHANNELS = 16
# A disc that is mostly red, green or blue.
CLASSES = ["background", "apricot", "lime", "plum"]
# The detector has an anchor for each cell of this many pixels on a side.
CELL = 12


def picture(random: np.random.Generator) -> Image.Image:
    """Three soft discs on grey noise. Their hues are random, so some lie between two classes."""
    pixels = random.normal(0.3, 0.03, (SIDE, SIDE, 3))
    rows, columns = np.mgrid[:SIDE, :SIDE] / SIDE
    for hue, y, x, radius in random.uniform(
        [0, 0.2, 0.2, 0.12], [1, 0.8, 0.8, 0.24], (3, 4)
    ):
        inside = np.clip(30 * (radius - np.hypot(rows - y, columns - x)), 0, 1)[
            ..., None
        ]
        pixels += inside * (np.array(colorsys.hsv_to_rgb(hue, 0.6, 0.65)) - 0.3)
    return Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8))


class Network(Builder):
    """A float network whose last result has a score for each class and pixel."""

    def __init__(self) -> None:
        super().__init__([1, SIDE, SIDE, 3])
        image = self.graph.tensors[0]
        image.name, image.type, image.quantization = (
            "image",
            schema.TensorType.FLOAT32,
            None,
        )
        # The first three channels tell how far one colour is above the other two.
        stem = self.random.normal(0, 0.1, (CHANNELS, 3, 3, 3))
        stem[:3] = (1.5 * np.eye(3) - 0.5)[:, None, None, :] / 9
        self.convolve("stem/conv", stem)
        for block in range(1, 3):
            skip = self.last
            self.convolve(
                f"block_{block}/expand",
                self.random.normal(0, 0.1, (32, 3, 3, CHANNELS)),
            )
            self.layer(f"block_{block}/relu", "RELU", self.shape())
            self.convolve(
                f"block_{block}/project",
                self.random.normal(0, 0.01, (CHANNELS, 1, 1, 32)),
            )
            self.layer(
                f"block_{block}/add", "ADD", self.shape(), [skip], schema.AddOptionsT()
            )
        self.convolve(
            "head/logits", 12 * np.eye(4, CHANNELS, -1)[:, None, None], background=1.5
        )

    def shape(self) -> list[int]:
        return list(self.graph.tensors[self.last].shape)

    def floats(self, values: object) -> int:
        return self.constant(np.array(values, np.float32))

    def layer(
        self,
        name: str,
        kind: str,
        shape: list[int],
        inputs: list[int] | None = None,
        options: object = None,
    ) -> None:
        self.add(kind, shape, inputs, options, "FLOAT32")
        self.graph.tensors[self.last].name = name

    def convolve(
        self, name: str, weights: NDArray[np.float64], background: float = 0
    ) -> None:
        bias = background * np.eye(len(weights))[0]
        options = schema.Conv2DOptionsT(strideW=1, strideH=1)
        shape = [1, SIDE, SIDE, len(weights)]
        self.layer(
            name, "CONV_2D", shape, [self.floats(weights), self.floats(bias)], options
        )


def segmenter() -> bytes:
    return Network().finish()


def classifier() -> bytes:
    b = Network()
    b.layer("mean", "MEAN", [1, 4], [b.ints([1, 2])], schema.ReducerOptionsT())
    b.layer("scores", "SOFTMAX", [1, 4], options=schema.SoftmaxOptionsT(beta=1))
    return b.finish()


def detector() -> bytes:
    b, cells = Network(), SIDE // CELL
    pool = schema.Pool2DOptionsT(
        strideW=CELL, strideH=CELL, filterWidth=CELL, filterHeight=CELL
    )
    b.layer("cells", "AVERAGE_POOL_2D", [1, cells, cells, 4], options=pool)
    b.layer("rows", "RESHAPE", [1, cells**2, 4], [b.ints([1, cells**2, 4])])
    offsets = b.last
    b.layer("scores", "SOFTMAX", b.shape(), options=schema.SoftmaxOptionsT(beta=1))
    centres = (np.arange(cells) + 0.5) / cells
    anchors = b.floats([[y, x, 0.3, 0.3] for y in centres for x in centres])
    scores, b.last = b.last, offsets
    b.layer("boxes", "CUSTOM", [], [scores, anchors])
    b.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
    options = {f"{axis}_scale": 99.0 for axis in "yxhw"} | {
        "max_detections": 5,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": 0.2,
    }
    operator = b.graph.operators[-1]
    operator.customOptions = list(flexbuffers.Dumps(options))
    operator.outputs += [b.tensor([], "FLOAT32") for _ in range(3)]
    b.graph.outputs = operator.outputs
    return pack(b.model)


def prepare(folder: Path, name: str, file: bytes, pictures: int) -> str:
    """Quantizes a network, and gives the call that holds it against the float one."""
    random = np.random.default_rng(0)
    (folder / "discs").mkdir(exist_ok=True)
    for number in range(pictures):
        picture(random).save(folder / f"discs/discs_{number:03}.png")
    (folder / f"{name}.tflite").write_bytes(file)
    hexbridge(
        folder,
        f"quantize {name}.tflite --calibration discs --std 255 -o {name}_int8.tflite",
    )
    return f"evaluate {name}_int8.tflite --baseline {name}.tflite --samples discs --std 255 --chip v66"
