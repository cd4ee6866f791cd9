"""Check options against the function of the release that is installed."""

import inspect
from typing import Any, Callable, Dict

from ..protocol import Untestable

QUANTISER_ENUMS = {
    "weight_type": "QuantType",
    "activation_type": "QuantType",
    "quant_format": "QuantFormat",
    "calibrate_method": "CalibrationMethod",
}
"""The options of onnxruntime's quantisers whose value names a member of one of its enums."""


def accepted(function: Callable[..., Any], options: Dict[str, Any], tool: str) -> Dict[str, Any]:
    """The options, if the function has them all."""
    parameters = inspect.signature(function).parameters
    for name in options:
        if name not in parameters and not any(x.kind is x.VAR_KEYWORD for x in parameters.values()):
            raise lacks(tool, "option " + name)
    return dict(options)


def lacks(tool: str, what: str) -> Untestable:
    return Untestable(f"this {tool} has no {what}; leave it out, or take another release")
