"""Maps onto common constraints. Each takes any finite values, and leaves valid ones as they are."""

import torch


def unit(x: torch.Tensor) -> torch.Tensor:
    first = torch.arange(x.shape[-1]) == 0
    x = x + (x == 0).all(-1, keepdim=True) * first
    return x / x.square().sum(-1, keepdim=True).sqrt()


def probabilities(x: torch.Tensor) -> torch.Tensor:
    x = x + (x == 0).all(-1, keepdim=True)
    return x / x.sum(-1, keepdim=True)


def rotation(x: torch.Tensor) -> torch.Tensor:
    first, second, axes = unit(x[..., 0]), unit(x[..., 1]), torch.eye(3, dtype=x.dtype)
    is_parallel = (first * second).sum(-1, keepdim=True).abs() > 0.99
    second = torch.where(is_parallel, torch.where(first[..., :1].abs() < 0.9, axes[0], axes[1]), second)
    second = unit(second - (first * second).sum(-1, keepdim=True) * first)
    return torch.stack([first, second, torch.linalg.cross(first, second)], -1)
