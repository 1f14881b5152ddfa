"""A torch model made ready for export."""

import copy
from collections.abc import Iterator

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from arcforge.errors import InputError


class ChannelsFirst(nn.Module):
    """From the device's layout to torch's."""

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return windows.transpose(1, 2)


def inference_copy(model: nn.Sequential, windows: torch.Tensor) -> nn.Sequential:
    """A copy in evaluation mode, known to accept `windows` (channels last). The model keeps its own mode."""
    network = copy.deepcopy(model).cpu().float().eval()
    if not all(values.isfinite().all() for values in network.state_dict().values()):
        raise InputError("the model's weights hold NaN or infinity")
    try:
        with torch.no_grad():
            network(windows[:1].transpose(1, 2))
    except (RuntimeError, ValueError) as error:
        shape = tuple(windows.shape[1:])
        raise InputError(f"the model does not take (length, channels) = {shape}: {error}") from error
    return network


def folded_layers(model: nn.Sequential) -> list[nn.Module]:
    """The layers in order, less dropout. Batch norm joins the weights before it, if there are any."""
    layers: list[nn.Module] = []
    for layer in _leaves(model):
        previous = layers[-1] if layers else None
        if isinstance(layer, nn.BatchNorm1d) and layer.running_mean is None:
            raise InputError("cannot export a BatchNorm1d that keeps no running statistics")
        if isinstance(layer, nn.BatchNorm1d) and isinstance(previous, nn.Conv1d):
            layers[-1] = fuse_conv_bn_eval(previous, layer)
        elif isinstance(layer, nn.BatchNorm1d) and isinstance(previous, nn.Linear):
            layers[-1] = fuse_linear_bn_eval(previous, _affine(layer))
        elif not isinstance(layer, nn.Dropout | nn.Dropout1d | nn.Identity):
            layers.append(layer)
    return layers


def _leaves(module: nn.Module) -> Iterator[nn.Module]:
    if isinstance(module, nn.Sequential):
        for child in module:
            yield from _leaves(child)
    else:
        yield module


def _affine(norm: nn.BatchNorm1d) -> nn.BatchNorm1d:
    if not norm.affine:
        norm.weight = nn.Parameter(torch.ones(norm.num_features))
        norm.bias = nn.Parameter(torch.zeros(norm.num_features))
    return norm


def as_depthwise(norm: nn.BatchNorm1d) -> nn.Conv1d:
    """The convolution of size 1 that does what `norm` does."""
    channels = norm.num_features
    # Made without random weights, so that exporting leaves torch's generator where it was.
    identity = nn.Conv1d(channels, channels, 1, groups=channels, bias=False, device="meta")
    identity.weight = nn.Parameter(torch.ones(channels, 1, 1))
    return fuse_conv_bn_eval(identity.eval(), norm)
