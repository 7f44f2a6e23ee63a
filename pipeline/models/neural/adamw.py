"""torch's fused AdamW, by its function: its class takes seconds to load the compiler."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, weights: list[Tensor], learning_rate: float, decay: float) -> None:
        self._rate, self._decay = learning_rate, decay
        # Each weight, its gradients' mean and mean square, and its count of steps.
        self._states = [
            (w, torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())) for w in weights
        ]

    @torch.no_grad()
    def step(self) -> None:
        """Uses up the gradients. A weight with none stays as it is."""
        moving = [(*state, state[0].grad) for state in self._states if state[0].grad is not None]
        if not moving:
            return
        weights, means, squares, steps, gradients = map(list, zip(*moving, strict=True))
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            capturable=weights[0].is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        for weight in weights:
            weight.grad = None
