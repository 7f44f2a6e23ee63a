"""The losses of every torch model. Each gives the sum over a batch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F  # noqa: N812

from pipeline.models.neural.devices import chunk_height, quick_dtype

# For a slice of a batch's rows: the rows within it, and the columns, of the logits to leave out.
Mask = Callable[[slice], tuple[Tensor, Tensor]]

# A GPU's matrix units need rows that start at aligned addresses.
_GPU_ALIGNMENT = 64


def pointwise(positive: Tensor, negatives: Tensor) -> Tensor:
    """Balanced binary cross-entropy. Here and below, a negative of -inf counts for nothing."""
    return F.softplus(-positive).sum() + F.softplus(negatives).mean(dim=1).sum()


def bpr(positive: Tensor, negatives: Tensor) -> Tensor:
    """Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009."""
    return F.softplus(negatives - positive[:, None]).mean(dim=1).sum()


def sampled_softmax(positive: Tensor, negatives: Tensor) -> Tensor:
    """Cross-entropy among the sample. The caller corrects the negatives for their frequency."""
    return (torch.cat([positive[:, None], negatives], dim=1).logsumexp(dim=1) - positive).sum()


def softmax(
    queries: Tensor, items: Tensor, bias: Tensor, targets: Tensor, mask: Mask | None
) -> Tensor:
    """Cross-entropy over all `items`, less those that `mask` gives. A target is never masked."""
    return _Softmax.apply(queries, items, bias, targets, mask)


def get_chunk_height(item_count: int, device: torch.device) -> int:
    """The number of rows in each slice that `softmax` passes to its mask."""
    return chunk_height(_get_padded_width(item_count, device), device)


def _get_padded_width(item_count: int, device: torch.device) -> int:
    return item_count if device.type == "cpu" else item_count + -item_count % _GPU_ALIGNMENT


class _Softmax(torch.autograd.Function):
    """Takes the gradient along with the loss, so that no batch-by-catalogue matrix is ever kept."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, items: Tensor, bias: Tensor, targets: Tensor, mask: Mask | None
    ) -> Tensor:
        item_count, device = len(items), queries.device
        width, height = _get_padded_width(item_count, device), get_chunk_height(item_count, device)
        if width > item_count:
            items = F.pad(items, (0, 0, 0, width - item_count))
            bias = F.pad(bias, (0, width - item_count), value=-torch.inf)
        to_queries, to_items, to_bias = map(torch.zeros_like, (queries, items, bias))
        loss, dtype = queries.new_zeros(()), quick_dtype(device)
        queries, items, bias = (tensor.to(dtype) for tensor in (queries, items, bias))
        for start in range(0, len(queries), height):
            chunk = slice(start, start + height)
            logits = torch.addmm(bias, queries[chunk], items.T)
            # By flat index, since `gather` and `scatter` would copy all of a bfloat16 matrix.
            own = torch.arange(0, logits.numel(), width, device=device) + targets[chunk]
            if mask is not None:
                own_logits = logits.take(own)
                rows, columns = mask(chunk)
                logits.view(-1).index_fill_(0, columns.add(rows, alpha=width), -torch.inf)
                logits.put_(own, own_logits)
            error = logits.softmax(dim=1)
            own_chance = error.take(own)
            loss -= own_chance.float().clamp_min(1e-30).log().sum()
            error.put_(own, own_chance - 1)
            to_queries[chunk] = error @ items
            to_items += error.T @ queries[chunk]
            to_bias += error.sum(dim=0)
        ctx.save_for_backward(to_queries, to_items[:item_count], to_bias[:item_count])
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *(upstream * gradient for gradient in ctx.saved_tensors), None, None
