"""PyTorch modules: a trained network with autograd, the DFT output layer, and constraints."""

import functools
from typing import Any

import torch

from . import _arrays, _core
from ._messages import InputError
from ._networks import Network
from ._output_layers import dft
from ._semantic import ConstrainedEntropy, SemanticLayer, SemanticLoss

__all__ = ["ConstrainedEntropy", "DftLayer", "NetworkModule", "SemanticLayer", "SemanticLoss"]


def _to_arrays(weights: Any) -> list[Any]:
    return [block.detach().cpu().float().contiguous().numpy() for block in weights]


class _LogProb(torch.autograd.Function):
    """The log-probabilities of rows, as a differentiable function of a network's weights."""

    @staticmethod
    def forward(context: Any, layout: _core.WeightLayout, rows: _core.Table, *weights: Any) -> Any:
        context.layout, context.rows = layout, rows
        context.save_for_backward(*weights)
        return torch.from_numpy(layout.compute_log_probabilities(_to_arrays(weights), rows)).to(
            weights[0]
        )

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, output_gradient: Any) -> Any:
        weights = context.saved_tensors
        factors = output_gradient.cpu().double().contiguous().numpy()
        gradients = context.layout.compute_gradient(_to_arrays(weights), context.rows, factors)
        return None, None, *(torch.from_numpy(gradient).to(weights[0]) for gradient in gradients)


class NetworkModule(torch.nn.Module):
    """A layered circuit as a module that returns log-probabilities. It computes on the CPU.

    Its parameters are unconstrained: logits for weights that sum to 1, and logarithms for standard
    deviations.

    Args:
        network: The model that gives the structure and the initial weights.
            `fit(rows, epochs=0).model` is an untrained one.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        if not isinstance(network, Network):
            raise InputError(
                "network must be a trained layered circuit, such as fit(rows, epochs=0).model, "
                f"got {type(network).__name__}"
            )
        self._network = network
        self._constraints = self._layout.list_constraints()
        blocks = list(map(torch.from_numpy, self._layout.get_initial_weights()))
        for block, constraint in zip(blocks, self._constraints, strict=True):
            if constraint != "none":
                (block if constraint == "simplex" else block[:, 1]).clamp_(min=1e-30).log_()
        self.blocks = torch.nn.ParameterList(blocks)

    @functools.cached_property
    def _layout(self) -> _core.WeightLayout:
        return _core.WeightLayout(self._network._handle)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_layout"}

    def weights(self) -> list[Any]:
        """Returns the weight blocks, with the softmax or exponential applied."""
        return [
            block.softmax(1)
            if constraint == "simplex"
            else torch.stack([block[:, 0], block[:, 1].exp()], 1)
            if constraint == "gaussian"
            else block
            for block, constraint in zip(self.blocks, self._constraints, strict=True)
        ]

    def forward(self, rows: Any) -> Any:
        """Returns the log-probability of each row.

        Args:
            rows: The data, with rows along the first axis and NaN for missing values.

        Raises:
            InputError: If `rows` requires a gradient. The module is not differentiable in them.
        """
        if torch.is_grad_enabled() and isinstance(rows, torch.Tensor) and rows.requires_grad:
            raise InputError(
                "NetworkModule has no gradient with respect to its input, but rows.requires_grad "
                "is True; pass rows.detach() to train only the module's parameters"
            )
        return _LogProb.apply(
            self._layout, _arrays.to_table(rows, model=self._network._handle), *self.weights()
        )

    def to_network(self) -> Network:
        """Returns a model with the current weights, for exact queries and for saving."""
        return Network(self._layout.build_model(_to_arrays(self.weights())))


class DftLayer(torch.nn.Module):
    """A linear output layer made of a fixed DFT matrix and learned slack columns.

    In exact arithmetic, every set of up to `active` labels is argmaxable.

    Args:
        labels: The number of labels.
        active: The maximum number of labels in a set.
        slack: The number of learned columns.
        seed: The seed of their initial values.

    Attributes:
        in_features: The number of inputs, `2 * active + 1 + slack`.
    """

    def __init__(self, labels: int, active: int, slack: int = 0, *, seed: int = 0) -> None:
        super().__init__()
        matrix = torch.from_numpy(dft(labels, active, slack, seed=seed))
        self.in_features = matrix.shape[1]
        self.fixed: Any
        self.register_buffer("fixed", matrix[:, : 2 * active + 1].clone())
        self.slack = torch.nn.Parameter(matrix[:, 2 * active + 1 :].clone())

    @property
    def weight(self) -> Any:
        """The matrix of shape (labels, in_features), which `tractate.argmax` takes."""
        return torch.cat([self.fixed, self.slack], 1)

    def forward(self, features: Any) -> Any:
        """Returns the logits of the labels. The last axis of `features` has the inputs."""
        return torch.nn.functional.linear(features, self.weight)
