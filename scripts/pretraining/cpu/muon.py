"""Muon (Jordan et al. 2024) for matrices and convolutions, and AdamW for the other parameters.

`torch.optim.Muon` takes no convolutions, and orthogonalizes in bfloat16, which most CPUs emulate.
"""

import torch
from torch import Tensor, nn

MIN_MATRIX_SIZE = 32
MOMENTUM = 0.9
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 5.0
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4
ADAMW_UPDATE_RMS = 0.2  # scales Muon's update, so that both optimizers take the same rate


def orthogonalize(gradient: Tensor) -> Tensor:
    """Return `gradient` with its singular values near 1, scaled to `ADAMW_UPDATE_RMS`."""
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrix = gradient.flatten(1)
    is_tall = matrix.shape[0] > matrix.shape[1]
    matrix = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    scale = ADAMW_UPDATE_RMS * matrix.shape[1] ** 0.5
    return scale * (matrix.T if is_tall else matrix).reshape(gradient.shape)


class MuonOptimizer:
    """Trains a backbone at a lower rate than the layers after it."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._matrices: list[tuple[Tensor, Tensor, float]] = []
        groups = []
        for name, parameter in module.named_parameters():
            if not parameter.requires_grad:
                continue
            is_backbone, size = "backbone" in name, min(len(parameter), parameter[0].numel())
            if size >= MIN_MATRIX_SIZE and "positions" not in name:
                momentum = torch.zeros_like(parameter)
                self._matrices.append((parameter, momentum, 0.4 if is_backbone else 1.0))
            else:
                groups.append({"params": [parameter], "rate_factor": 0.5 if is_backbone else 1.0})
        self._adamw = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)

    @torch.no_grad()
    def apply_gradients(self, rate: float) -> None:
        nn.utils.clip_grad_norm_(self._module.parameters(), MAX_GRADIENT_NORM)
        for parameter, momentum, factor in self._matrices:
            if (gradient := parameter.grad) is not None:
                momentum.lerp_(gradient, 1 - MOMENTUM)
                parameter.mul_(1 - rate * factor * WEIGHT_DECAY)
                parameter.sub_(
                    orthogonalize(gradient.lerp(momentum, MOMENTUM)), alpha=rate * factor
                )
        for group in self._adamw.param_groups:
            group["lr"] = rate * group["rate_factor"]
        self._adamw.step()
        self._module.zero_grad()
