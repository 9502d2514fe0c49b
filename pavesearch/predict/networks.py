"""torch modules as plain values: which of our architectures, its sizes, and its weights."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from pavesearch.features.weights import Weights
from pavesearch.models.networks.blocks import BlockNetwork
from pavesearch.models.networks.transfer import FrozenBody
from pavesearch.models.ridgelet.network import RidgeletNetwork


def blueprint(network: Any) -> list[Any]:
    if isinstance(network, FrozenBody):
        # Published weights are known by name. A user's own travel with the model.
        weights = network.weights
        kept = weights.fetched() if weights.file else replace(weights, content=b"")
        return ["frozen", kept, network.features.shape[1], network.size, network.threads]
    architecture = _architecture(network)
    state = {name: tensor.cpu().contiguous().numpy() for name, tensor in network.state_dict().items()}
    return ["module", architecture, state]


def _architecture(network: Any) -> list[Any]:
    if type(network) is BlockNetwork:
        return ["blocks", *network.built_from]
    if type(network) is RidgeletNetwork:
        return ["ridgelet", network.layout]
    if type(network) is nn.Linear:
        return ["linear", network.in_features, network.out_features]
    if type(network) is nn.GELU:
        return ["gelu"]
    if type(network) is nn.Sequential:
        return ["sequence", *map(_architecture, network)]
    if hasattr(network, "pretrained_cfg"):
        return ["backbone", *network.built_from]
    raise TypeError(f"a {type(network).__name__} cannot be stored")


def build(plan: list[Any]) -> Any:
    """The inverse of `blueprint`, on the CPU."""
    match plan:
        case ["frozen", weights, width, size, threads]:
            Weights.of(weights.backbone)  # refuses anything but a timm name
            return FrozenBody.without_pictures(replace(weights, file="").fetched(), width, size, threads)
        case ["module", architecture, state]:
            with torch.random.fork_rng(devices=[]):
                network = _untrained(architecture)
            network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
            return network.eval()
    raise ValueError("it holds an unknown kind of network")


def _untrained(architecture: list[Any]) -> nn.Module:
    match architecture:
        case ["blocks", *sizes]:
            return BlockNetwork(*sizes)
        case ["ridgelet", layout]:
            return RidgeletNetwork(layout, np.zeros(len(layout.bounds())))
        case ["linear", inputs, outputs]:
            return nn.Linear(inputs, outputs)
        case ["gelu"]:
            return nn.GELU()
        case ["sequence", *parts]:
            return nn.Sequential(*map(_untrained, parts))
        case ["backbone", name, side]:
            import timm

            config = timm.models.get_pretrained_cfg(Weights.of(name).backbone)
            options: dict[str, Any] = {"img_size": side} if config and config.fixed_input_size else {}
            body: Any = timm.create_model(name, pretrained=False, num_classes=0, **options)
            return body.to(memory_format=torch.channels_last)
    raise ValueError("it holds an unknown kind of network")
