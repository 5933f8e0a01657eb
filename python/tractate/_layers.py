"""A description of another library's circuit as layers, and its conversion to scalar nodes.

A circuit is a list of layers in topological order, and a child is an index into that list. Each
weight is the real or complex floating-point number that the library computes with.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._circuits import Circuit
from ._leaves import binomial, gaussian, polynomial

Family = Literal["table", "binomial", "gaussian", "polynomial"]


@dataclass(frozen=True)
class InputLayer:
    """Functions of one variable.

    Attributes:
        family: The parametric family.
        variable: The number in the variable's name.
        weights: A row for each unit. It holds the value at each state, the success probability, the
            mean and the standard deviation, or the coefficients with the constant term first.
        state_count: The number of states, or 0 for a real variable.
    """

    family: Family
    variable: int
    weights: NDArray[Any]
    state_count: int = 0


@dataclass(frozen=True)
class ProductLayer:
    """Products of one unit of each child.

    Attributes:
        children: The factors.
        indices: Unit k multiplies unit `indices[j, k]` of each child j. None stands for the
            Kronecker product, in which the index of the last child varies fastest.
    """

    children: Sequence[int]
    indices: NDArray[Any] | None


@dataclass(frozen=True)
class SumLayer:
    """Weighted sums of the concatenated units x of the children.

    Attributes:
        children: The inputs.
        weights: A matrix W with a row for each sum.
        stride: The layer's units are the concatenation of W x[i::stride] for each i below `stride`.
    """

    children: Sequence[int]
    weights: NDArray[Any]
    stride: int = 1


Layer = InputLayer | ProductLayer | SumLayer


def make_hadamard_layer(children: Sequence[int], unit_count: int) -> ProductLayer:
    """Returns the elementwise product of `children`, which have `unit_count` units each."""
    return ProductLayer(
        children, np.broadcast_to(np.arange(unit_count), (len(children), unit_count))
    )


def format_variable_name(variable: int) -> str:
    return f"x{variable}"


def _build_input_units(layer: InputLayer) -> list[_core.Draft]:
    name = format_variable_name(layer.variable)
    if layer.family == "table":
        return _core.make_table_leaves(name, np.ascontiguousarray(layer.weights, dtype=complex))
    rows = layer.weights.tolist()
    if layer.family == "binomial":
        leaves = [binomial(name, layer.state_count - 1, p) for (p,) in rows]
    elif layer.family == "gaussian":
        leaves = [gaussian(name, mean, Fraction(deviation) ** 2) for mean, deviation in rows]
    else:
        leaves = [polynomial(name, coefficients) for coefficients in rows]
    return [leaf._as_draft() for leaf in leaves]


def _build_product_units(layer: ProductLayer, inputs: list[list[_core.Draft]]) -> list[_core.Draft]:
    if layer.indices is None:
        return [_core.Draft.product(factors) for factors in itertools.product(*inputs)]
    return [
        _core.Draft.product([units[i] for units, i in zip(inputs, indices, strict=True)])
        for indices in layer.indices.T.tolist()
    ]


def _build_sum_units(layer: SumLayer, inputs: list[list[_core.Draft]]) -> list[_core.Draft]:
    terms = list(itertools.chain(*inputs))
    weights = np.ascontiguousarray(layer.weights, dtype=complex)
    return [
        unit
        for first in range(layer.stride)
        for unit in _core.make_weighted_sums(terms[first :: layer.stride], weights)
    ]


def build_scalar_circuit(layers: Sequence[Layer], root: int, unit: int) -> Circuit:
    """Returns the function of `unit` of the layer `root`, with a node for each unit."""
    units: list[list[_core.Draft]] = []
    for layer in layers[: root + 1]:
        if isinstance(layer, InputLayer):
            units.append(_build_input_units(layer))
        elif isinstance(layer, ProductLayer):
            units.append(_build_product_units(layer, [units[child] for child in layer.children]))
        else:
            units.append(_build_sum_units(layer, [units[child] for child in layer.children]))
    return Circuit(units[root][unit])
