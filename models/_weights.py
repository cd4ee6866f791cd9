"""Seeded random weights under which a detector really detects something.

Left as initialised, a detector's activations die out or explode, and it returns no detection or a
hundred equal ones. Any two such models agree, so a comparison would prove nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import torch


def calibrate(model: torch.nn.Module, run: Callable[[], object], spreads: Mapping[str, float]) -> None:
    """Scale each layer, during one `run`, so that its output spreads by about 1.

    `spreads` gives other values for the layers whose names end in its keys. Scales are powers of
    two, so that rounding on another machine does not change the weights.
    """
    hooks: dict[str, torch.utils.hooks.RemovableHandle] = {}

    def scale_once(name: str) -> Callable[..., torch.Tensor]:
        spread = next((value for ending, value in spreads.items() if name.endswith(ending)), 1.0)

        def hook(layer: torch.nn.Module, _inputs: object, output: torch.Tensor) -> torch.Tensor:
            hooks[name].remove()
            measured = float(output.std()) if output.numel() > 1 else 0.0
            factor = 2.0 ** round(math.log2(spread / measured)) if measured > 0 else 1.0
            for parameter in layer.parameters():
                parameter.mul_(factor)
            return output * factor

        return hook

    for name, layer in model.named_modules():
        if isinstance(layer, (torch.nn.Conv2d, torch.nn.ConvTranspose2d, torch.nn.Linear)):
            hooks[name] = layer.register_forward_hook(scale_once(name))
    with torch.no_grad():
        run()
    for hook in hooks.values():
        hook.remove()


def picture(batch: int, height: int, width: int) -> torch.Tensor:
    """Seeded blotches in [0, 1]. Plain noise looks the same everywhere, so its scores would tie."""
    random = torch.Generator().manual_seed(0)
    image = torch.zeros(batch, 3, height, width)
    for cell in (64, 16, 1):
        coarse = torch.randint(0, 86, (batch, 3, height // cell + 1, width // cell + 1), generator=random)
        image += coarse.repeat_interleave(cell, 2).repeat_interleave(cell, 3)[..., :height, :width]
    return image / 256
