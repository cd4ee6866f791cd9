"""torchvision's R-CNN family, exported by torch's tracing exporter."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import _weights
import torch
import torchvision

# torch 2.1.2 imports the last two without declaring them.
REQUIREMENTS = ["torch", "torchvision", "setuptools", "packaging"]
MEMORY_GB = 4
OPTIONS = {"opset": 11, "size": [320, 320], "batch": 1, "dynamic": False, "checkpoint": None, "seed": 0}
FILE_OPTIONS = ["checkpoint"]
MODELS = {
    "fasterrcnn_resnet50_fpn": {"builder": "fasterrcnn_resnet50_fpn"},
    "fasterrcnn_resnet50_fpn_v2": {"builder": "fasterrcnn_resnet50_fpn_v2"},
    "maskrcnn_resnet50_fpn": {"builder": "maskrcnn_resnet50_fpn"},
    "keypointrcnn_resnet50_fpn": {"builder": "keypointrcnn_resnet50_fpn"},
}


def export(
    path: str,
    builder: str,
    opset: int,
    size: list[int],
    batch: int,
    dynamic: bool,
    checkpoint: str | None,
    seed: int,
) -> tuple[dict[str, Any], Callable[[dict[str, Any]], dict[str, Any]]]:
    torch.manual_seed(seed)
    settings: dict[str, Any] = {"weights": None, "weights_backbone": None}
    if checkpoint is None:
        # Scaling every image up to 800 pixels, and following 1000 proposals, only serves real
        # weights. The operators are the same without, and a run takes seconds, not minutes.
        settings.update(min_size=min(size), max_size=2 * max(size), rpn_post_nms_top_n_test=100)
        settings.update(box_detections_per_img=20)
    model = getattr(torchvision.models.detection, builder)(**settings).eval()
    images = _weights.picture(batch, *size)
    if checkpoint is None:
        spreads = {"rpn.head.bbox_pred": 0.25, "box_predictor.bbox_pred": 0.5, "cls_score": 2.0}
        _weights.calibrate(model, lambda: model(images), spreads)
    else:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        model.load_state_dict(state.get("model", state))

    def forward(inputs: dict[str, Any]) -> dict[str, Any]:
        with torch.no_grad():
            results = model(torch.from_numpy(inputs["images"]))
        return {
            name if number == 0 else f"{name}_{number}": value.numpy()
            for number, result in enumerate(results)
            for name, value in result.items()
        }

    example = {"images": images.numpy()}
    outputs = list(forward(example))
    axes = {name: {0: f"{name}_count"} for name in outputs}
    if dynamic:
        axes["images"] = {0: "batch", 2: "height", 3: "width"}
    # From 2.9 the default is the dynamo exporter, which cannot capture these models.
    tracing = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    torch.onnx.export(
        model,
        images,
        path,
        opset_version=opset,
        input_names=["images"],
        output_names=outputs,
        dynamic_axes=axes,
        **tracing,
    )
    return example, forward
