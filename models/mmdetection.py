"""mmdetection's R-CNN family, exported by mmdeploy for onnxruntime.

Only wheels are needed. mmcv-lite lacks mmcv's compiled kernels; tracing executes two of them, and
torchvision serves those. They decide no node of the graph: mmdeploy's symbolic functions do.
"""

from __future__ import annotations

import importlib.machinery
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import _weights
import numpy as np
import torch
import torchvision

REQUIREMENTS = [
    "torch==2.1.2",
    "torchvision==0.16.2",
    "mmdet==3.3.0",
    "mmdeploy==1.3.1",
    "mmcv-lite==2.1.0",
    "mmengine",
    "numpy<2",
    "opencv-python-headless",
    # torch 2.1.2 imports these two without declaring them.
    "setuptools",
    "packaging",
]
EXCLUDES = ["opencv-python"]  # It needs libGL, which servers lack.
AS_OF = "2024-06-01"
MEMORY_GB = 2.5
OPTIONS = {"opset": 11, "size": [320, 320], "dynamic": False, "checkpoint": None, "seed": 0}
FILE_OPTIONS = ["checkpoint"]
MODELS = {
    "faster_rcnn_r50_fpn": {"config": "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"},
    "faster_rcnn_r50_pafpn": {"config": "pafpn/faster-rcnn_r50_pafpn_1x_coco.py"},
    "faster_rcnn_r101_fpn": {"config": "faster_rcnn/faster-rcnn_r101_fpn_1x_coco.py"},
    "mask_rcnn_r50_fpn": {"config": "mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"},
    "mask_rcnn_r101_fpn": {"config": "mask_rcnn/mask-rcnn_r101_fpn_1x_coco.py"},
    "dynamic_rcnn_r50_fpn": {"config": "dynamic_rcnn/dynamic-rcnn_r50_fpn_1x_coco.py"},
}


def _serve_mmcv_kernels() -> None:
    class Kernels(types.ModuleType):
        @staticmethod
        def nms(boxes: Any, scores: Any, iou_threshold: float, offset: int) -> Any:
            assert offset == 0, "torchvision's NMS has no offset"
            return torchvision.ops.nms(boxes, scores, iou_threshold)

        @staticmethod
        def roi_align_forward(features: Any, rois: Any, output: Any, *_: Any, **how: Any) -> None:
            assert how["pool_mode"] == 1, "torchvision's RoIAlign only averages"
            size = how["aligned_height"], how["aligned_width"]
            settings = {key: how[key] for key in ("spatial_scale", "sampling_ratio", "aligned")}
            output.copy_(torchvision.ops.roi_align(features, rois, size, **settings))

        def __getattr__(self, name: str) -> Callable[..., None]:
            if name.startswith("__"):
                raise AttributeError(name)

            # mmcv checks on import that every kernel exists, so only a call may fail.
            def absent(*_: Any, **__: Any) -> None:
                raise ImportError(f"this model needs mmcv's compiled kernel {name}")

            return absent

    kernels = sys.modules["mmcv._ext"] = Kernels("mmcv._ext")
    kernels.__spec__ = importlib.machinery.ModuleSpec("mmcv._ext", None)


_serve_mmcv_kernels()

import mmdet  # noqa: E402
from mmdeploy.apis import build_task_processor  # noqa: E402
from mmdeploy.apis.core.pipeline_manager import no_mp  # noqa: E402
from mmdeploy.apis.onnx import export as export_onnx  # noqa: E402
from mmdeploy.core import RewriterContext  # noqa: E402
from mmdeploy.utils import IR  # noqa: E402
from mmdet.structures import DetDataSample  # noqa: E402
from mmengine import Config  # noqa: E402


def export(
    path: str, config: str, opset: int, size: list[int], dynamic: bool, checkpoint: str | None, seed: int
) -> tuple[dict[str, Any], Callable[[dict[str, Any]], dict[str, Any]]]:
    height, width = size
    model_config = Config.fromfile(Path(mmdet.__file__).parent / ".mim" / "configs" / config)
    model_config.model.backbone.init_cfg = None  # It would download ImageNet weights.
    outputs = ["dets", "labels"] + (["masks"] if "mask_head" in model_config.model.roi_head else [])
    deploy = _deploy_config(outputs, opset, None if dynamic else [width, height])

    torch.manual_seed(seed)
    model = build_task_processor(model_config, deploy, "cpu").build_pytorch_model(checkpoint)
    image = _weights.picture(1, height, width) * 4 - 2  # The range of a normalised photograph.

    def arguments(images: Any) -> dict[str, Any]:
        shape = tuple(images.shape[2:])
        about = {"img_shape": shape, "ori_shape": shape, "pad_shape": shape, "scale_factor": (1.0, 1.0)}
        return {"data_samples": [DetDataSample(metainfo=about)], "mode": "predict"}

    if checkpoint is None:
        spreads = {"rpn_reg": 0.25, "fc_reg": 0.5, "fc_cls": 2.0}
        _weights.calibrate(model, lambda: model(image, **arguments(image)), spreads)

    with no_mp():
        export_onnx(
            model,
            image,
            output_path_prefix=str(Path(path).with_suffix("")),
            backend="onnxruntime",
            input_metas=arguments(image),
            context_info={"deploy_cfg": deploy},
            input_names=["input"],
            output_names=outputs,
            opset_version=opset,
            dynamic_axes=deploy.onnx_config.get("dynamic_axes"),
            keep_initializers_as_inputs=False,
            optimize=True,
        )

    def forward(inputs: dict[str, Any]) -> dict[str, Any]:
        """PyTorch's result, with mmdeploy's post-processing, which has the graph's output format."""
        images = torch.from_numpy(inputs["input"])
        vars(model).pop("forward", None)  # The export leaves one behind that is tied to its context.
        target = {"cfg": deploy, "backend": "onnxruntime", "ir": IR.ONNX}
        with RewriterContext(**target, opset=opset), torch.no_grad():
            results = model(images, **arguments(images))
        return {name: np.asarray(result) for name, result in zip(outputs, results)}

    return {"input": image.numpy()}, forward


def _deploy_config(outputs: list[str], opset: int, fixed_size: list[int] | None) -> Any:
    """mmdeploy's wheel carries no configs, so this stands for its detection_onnxruntime ones."""
    onnx_config: dict[str, Any] = {
        "type": "onnx",
        "opset_version": opset,
        "input_names": ["input"],
        "output_names": outputs,
        "input_shape": fixed_size,
    }
    if fixed_size is None:
        onnx_config["dynamic_axes"] = {
            "input": {0: "batch", 2: "height", 3: "width"},
            **{name: {0: "batch", 1: "num_dets"} for name in outputs},
        }
    post_processing = {
        "score_threshold": 0.05,
        "iou_threshold": 0.5,
        "max_output_boxes_per_class": 200,
        "pre_top_k": 5000,
        "keep_top_k": 100,
        "background_label_id": -1,
        "export_postprocess_mask": False,
    }
    codebase = {"type": "mmdet", "task": "ObjectDetection", "post_processing": post_processing}
    return Config(
        {"onnx_config": onnx_config, "backend_config": {"type": "onnxruntime"}, "codebase_config": codebase}
    )
