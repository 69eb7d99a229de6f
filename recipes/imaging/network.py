"""ConvNeXt in PyTorch, which trains it on a processor several times as fast as TensorFlow does."""

import numba
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.autograd.function import FunctionCtx
from torch.nn import functional

from astro_morphnet.backends.convnext.network import DEPTHS

PRETRAINED = "timm/convnext_atto.d2_in1k"
#: GELU(x) is close to SiLU(1.702 x) / 1.702, which is quicker in NumPy.
_GELU = 1.702
Weights = dict[str, torch.Tensor]


def pretrained(others: int, outputs: int) -> Weights:
    """Give ImageNet's weights, with new ones for the other inputs and the outputs."""
    timm, weights = load_file(hf_hub_download(PRETRAINED, "model.safetensors")), {}

    def take(name: str, theirs: str, factor: float = 1) -> None:
        kernel = timm[f"{theirs}.weight"]
        if kernel.ndim == 4:
            kernel = kernel.permute(2, 3, 1, 0).flatten(0, 2)
        weights[f"{name}.w"], weights[f"{name}.b"] = (
            kernel * factor,
            timm[f"{theirs}.bias"] * factor,
        )

    for stage, depth in enumerate(DEPTHS):
        take(f"{stage}.patch", f"stages.{stage}.downsample.1" if stage else "stem.0")
        take(f"{stage}.norm", f"stages.{stage}.downsample.0" if stage else "stem.1")
        width = len(weights[f"{stage}.patch.b"])
        weights[f"{stage}.others.w"] = torch.zeros(2 * others, width)
        for block in range(depth):
            name, theirs = f"{stage}.{block}", f"stages.{stage}.blocks.{block}"
            take(f"{name}.depthwise", f"{theirs}.conv_dw")
            take(f"{name}.norm", f"{theirs}.norm")
            take(f"{name}.expand", f"{theirs}.mlp.fc1", _GELU)
            take(f"{name}.project", f"{theirs}.mlp.fc2")
            weights[f"{name}.project.w"] /= _GELU
            weights[f"{name}.gain"] = timm[f"{theirs}.gamma"]
    # Photographs were scaled to zero mean and unit spread; our pixels run from 0 to about 2.
    weights["0.patch.w"] *= 1.5
    weights["0.patch.b"] -= 0.8 * weights["0.patch.w"].sum(0)
    take("norm", "head.norm")
    weights["head.w"], weights["head.b"] = torch.zeros(width, outputs), torch.zeros(outputs)
    return {name: array.contiguous() for name, array in weights.items()}


@numba.njit(fastmath=True)
def _kernel_gradient(x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    rows, side, _, channels = x.shape
    total = np.zeros((7, 7, side * channels), np.float32)
    x, gradient = x.reshape(rows, side, -1), gradient.reshape(rows, side, -1)
    for row in range(rows):
        for down in range(-3, 4):
            for across in range(-3, 4):
                start, stop = max(-across, 0) * channels, (side - max(across, 0)) * channels
                if stop <= start:
                    continue
                sums, shift = total[down + 3, across + 3, start:stop], across * channels
                for y in range(max(-down, 0), side - max(down, 0)):
                    a, b = (
                        gradient[row, y, start:stop],
                        x[row, y + down, start + shift : stop + shift],
                    )
                    for at in range(stop - start):
                        sums[at] += a[at] * b[at]
    return total.reshape(49, side, channels)


def _convolve(x: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    kernel = kernel.T.reshape(-1, 1, 7, 7).to(x.dtype)
    y = functional.conv2d(x.permute(0, 3, 1, 2), kernel, padding=3, groups=len(kernel))
    return y.permute(0, 2, 3, 1)


class _Depthwise(torch.autograd.Function):
    """PyTorch's own gradient of this takes a third of a whole training step."""

    @staticmethod
    def forward(context: FunctionCtx, x: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x, kernel)
        return _convolve(x, kernel)

    @staticmethod
    def backward(context: FunctionCtx, gradient: torch.Tensor) -> tuple[torch.Tensor, ...]:
        (x, kernel), gradient = context.saved_tensors, gradient.contiguous()
        of_kernel = _kernel_gradient(x.detach().float().numpy(), gradient.float().numpy())
        return _convolve(gradient, kernel.flip(0)), torch.from_numpy(of_kernel).sum(1)


def forward(
    weights: Weights,
    pixels: np.ndarray,
    others: np.ndarray,
    drop_path: float = 0,
    dtype: torch.dtype = torch.bfloat16,
) -> torch.Tensor:
    """Give the outputs' logits."""

    def pair(name: str, x: torch.Tensor) -> list[torch.Tensor]:
        return [weights[f"{name}.{part}"].to(x.dtype) for part in "wb"]

    def norm(name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], *pair(name, x), 1e-6)

    def dense(name: str, x: torch.Tensor) -> torch.Tensor:
        kernel, bias = pair(name, x)
        return functional.linear(x, kernel.T, bias)

    def patches(x: torch.Tensor, size: int) -> torch.Tensor:
        rows, side = len(x), x.shape[1] // size
        return x.reshape(rows, side, size, side, -1).transpose(2, 3).reshape(rows, side, side, -1)

    facts = torch.from_numpy(np.hstack([np.nan_to_num(others), np.isnan(others)]))
    x = torch.from_numpy(pixels)
    for stage, depth in enumerate(DEPTHS):
        if stage:
            x = dense(f"{stage}.patch", patches(norm(f"{stage}.norm", x), 2))
        else:
            x = norm("0.norm", dense("0.patch", patches(x, 4))).to(dtype)
        x = x + (facts @ weights[f"{stage}.others.w"]).to(dtype)[:, None, None]
        for block in range(depth):
            name, dropped = f"{stage}.{block}", drop_path * (sum(DEPTHS[:stage]) + block) / 11
            y = _Depthwise.apply(x, weights[f"{name}.depthwise.w"])
            y = norm(f"{name}.norm", y + weights[f"{name}.depthwise.b"].to(dtype))
            y = dense(f"{name}.project", functional.silu(dense(f"{name}.expand", y)))
            kept = (torch.rand(len(x), 1, 1, 1) >= dropped) / (1 - dropped)
            x = torch.addcmul(x, y, (weights[f"{name}.gain"] * kept).to(dtype))
    return dense("head", norm("norm", x.float().mean((1, 2))))


def folded(trained: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give the weights of the package's ``convnext`` back end, which computes the same."""
    weights = dict(trained)

    def fold_norm(norm: str, layer: str, copies: int = 1) -> None:
        scale, shift = (np.tile(weights.pop(f"{norm}.{part}"), copies) for part in "wb")
        weights[f"{layer}.b"] = weights[f"{layer}.b"] + shift @ weights[f"{layer}.w"]
        weights[f"{layer}.w"] = scale[:, None] * weights[f"{layer}.w"]

    weights["0.gain"], weights["0.others.b"] = weights.pop("0.norm.w"), weights.pop("0.norm.b")
    for stage, depth in enumerate(DEPTHS):
        if stage:
            fold_norm(f"{stage}.norm", f"{stage}.patch", copies=4)
            weights[f"{stage}.others.b"] = np.zeros_like(weights[f"{stage}.patch.b"])
        for name in (f"{stage}.{block}" for block in range(depth)):
            fold_norm(f"{name}.norm", f"{name}.expand")
            gain = weights.pop(f"{name}.gain")
            for part in "wb":
                weights[f"{name}.project.{part}"] = weights[f"{name}.project.{part}"] * gain
    fold_norm("norm", "head")
    return weights
