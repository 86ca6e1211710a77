"""The Muon optimiser (Jordan et al. 2024), which needs several times fewer steps than Adam here.

torch's own works in bfloat16, which many CPUs emulate so slowly that it costs more than the rest of a step.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9
WEIGHT_DECAY = 0.1


class Muon:
    """Momentum descent in which each matrix's update is orthogonalised."""

    def __init__(self, matrices: list[Tensor]) -> None:
        self._velocities = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for matrix, velocity in self._velocities:
            assert matrix.grad is not None
            direction = _orthogonalise(matrix.grad.lerp(velocity.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM))
            size = 0.2 * max(matrix.shape) ** 0.5  # that of Adam's steps, so the two share a learning rate
            matrix -= learning_rate * (size * direction + WEIGHT_DECAY * matrix)
            matrix.grad = None


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by Newton–Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
