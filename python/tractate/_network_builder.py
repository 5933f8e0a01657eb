"""Converts the layers of another library's circuit to those of a network, without any rounding.

A network has float32 weights, and five operations: input, sum, hadamard, tucker and mixing. Its
products are binary, and its weight matrices have a row for each input and a column for each unit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._layers import InputLayer, Layer, ProductLayer, SumLayer, format_variable_name
from ._messages import Refusal

_FLOAT32_SIGNIFICAND_BITS = 24
_MAX_SPLIT_COUNT = 3  # That many float32 significands hold one of a float64.
_MAX_UNIT_COUNT = 2**14  # Network::max_unit_count.
# A network may have this many weights, plus a multiple of the size of the scalar circuit. A scalar
# edge with its exact weight takes about as much memory as that many floats.
_BASE_WEIGHT_LIMIT = 2**20
_MAX_WEIGHTS_PER_EDGE = 32


@dataclass(frozen=True, eq=False)
class _NetworkLayer:
    """A layer of the network. Instances are compared by identity."""

    operation: str
    children: tuple["_NetworkLayer", ...]
    unit_count: int
    weights: NDArray[Any] | None
    variable_count: int
    min_variable: int

    def get_sort_key(self) -> tuple[int, int]:
        """Orders layers by scope, larger ones first, so that equal products associate equally."""
        return -self.variable_count, self.min_variable


def _is_float32(values: NDArray[Any]) -> bool:
    single = values.astype(np.complex64 if np.iscomplexobj(values) else np.float32, copy=False)
    return single is values or np.array_equal(single, values)


def _split_into_float32(weights: NDArray[Any]) -> list[NDArray[Any]]:
    """Returns float32 matrices W_i with the signs of `weights`, whose sum of W_i / 2^(24 i) it is.

    Each W_i holds the next 24 bits of the significands, so every step is exact.
    """
    remainder = np.ascontiguousarray(weights).view(np.float64)
    parts: list[NDArray[Any]] = []
    while not parts or (remainder.any() and len(parts) < _MAX_SPLIT_COUNT):
        significands, exponents = np.frexp(remainder)
        leading_bits = np.trunc(np.ldexp(significands, _FLOAT32_SIGNIFICAND_BITS))
        part = np.ldexp(leading_bits, exponents - _FLOAT32_SIGNIFICAND_BITS)
        if not _is_float32(part):
            raise Refusal("a float64 weight is outside the range of float32")
        remainder = np.ldexp(remainder - part, _FLOAT32_SIGNIFICAND_BITS)
        parts.append(part.view(weights.dtype))
    return parts


def _select_field(layers: Sequence[Layer]) -> str:
    """Returns the smallest set that contains all weights of sums and tables."""
    arrays = [
        layer.weights
        for layer in layers
        if isinstance(layer, SumLayer)
        or (isinstance(layer, InputLayer) and layer.family == "table")
    ]
    if any(np.iscomplexobj(array) and array.imag.any() for array in arrays):
        return "complex"
    return "real" if any(array.real.min() < 0 for array in arrays) else "nonnegative"


def _estimate_scalar_size(layer: Layer) -> int:
    """Returns a lower bound on the edges and table entries of the scalar nodes of `layer`."""
    if isinstance(layer, InputLayer):
        return layer.weights.size
    if isinstance(layer, SumLayer):
        return int(np.count_nonzero(layer.weights)) * layer.stride
    return 0 if layer.indices is None else layer.indices.size


def _sort_topologically(root: _NetworkLayer) -> Iterator[_NetworkLayer]:
    """Yields the descendants of `root` in depth-first postorder, which keeps few values live."""
    visited = {root}
    stack = [(root, iter(root.children))]
    while stack:
        child = next(stack[-1][1], None)
        if child is None:
            yield stack.pop()[0]
        elif child not in visited:
            visited.add(child)
            stack.append((child, iter(child.children)))


class _NetworkBuilder:
    """Converts each layer in turn. A method raises a Refusal if there is no exact layered form."""

    def __init__(self, layers: Sequence[Layer], round_weights: bool) -> None:
        self._round_weights = round_weights
        self._field = _select_field(layers)
        self._weight_count = 0
        self._max_weight_count = _BASE_WEIGHT_LIMIT + _MAX_WEIGHTS_PER_EDGE * sum(
            map(_estimate_scalar_size, layers)
        )
        self._inputs: dict[int, tuple[str, int]] = {}
        # Each layer is the Kronecker product of its entry, which a sum can fuse as a Tucker layer.
        self._factors: list[list[_NetworkLayer]] = []
        for layer in layers:
            if isinstance(layer, InputLayer):
                self._factors.append([self._convert_input(layer)])
            elif isinstance(layer, SumLayer):
                self._factors.append([self._convert_sum(layer)])
            else:
                self._factors.append(self._convert_product(layer))

    def build(self, unit: int) -> _core.ModelHandle:
        """Returns the function of `unit` of the last layer."""
        factors = self._factors[-1]
        root = factors[0]
        if len(factors) > 1 or root.unit_count > 1 or root.operation not in ("sum", "tucker"):
            selection = np.zeros((math.prod(factor.unit_count for factor in factors), 1))
            selection[unit] = 1
            root = self._make_linear_map(factors, selection)
        index_by_layer = {layer: index for index, layer in enumerate(_sort_topologically(root))}
        variables = sorted({layer.min_variable for layer in index_by_layer if not layer.children})
        index_by_variable = {variable: index for index, variable in enumerate(variables)}
        layer_specs = [
            (
                layer.operation,
                [index_by_layer[child] for child in layer.children],
                None if layer.children else index_by_variable[layer.min_variable],
                layer.unit_count,
                np.empty((0, 0), np.float32) if layer.weights is None else layer.weights,
            )
            for layer in index_by_layer
        ]
        input_specs = [(format_variable_name(v), *self._inputs[v]) for v in variables]
        return _core.build_layered_circuit(input_specs, layer_specs, self._field)

    def _check_shape(self, row_count: int, unit_count: int) -> None:
        """Raises a Refusal if one more weight matrix of this shape would exceed a limit."""
        if unit_count > _MAX_UNIT_COUNT:
            raise Refusal(f"unit_count={unit_count:,} exceeds the limit of {_MAX_UNIT_COUNT:,}")
        if self._weight_count + row_count * unit_count > self._max_weight_count:
            raise Refusal(f"its sparse edges need over {self._max_weight_count:,} dense weights")

    def _make_layer(
        self,
        operation: str,
        children: Sequence[_NetworkLayer],
        weights: NDArray[Any],
        variable: int = 0,
    ) -> _NetworkLayer:
        """Returns a layer with real or complex `weights`, or two layers if they are float64."""
        row_count, unit_count = weights.shape
        self._check_shape(row_count, unit_count)
        is_complex = self._field == "complex"
        weights = weights if is_complex else weights.real
        if not self._round_weights and not _is_float32(weights):
            parts = _split_into_float32(weights)
            scales = 0.5 ** (_FLOAT32_SIGNIFICAND_BITS * np.arange(len(parts)))
            wide_layer = self._make_layer(operation, children, np.hstack(parts), variable)
            self._check_shape(wide_layer.unit_count, unit_count)
            recombination = np.kron(scales[:, None], np.eye(unit_count))
            return self._make_layer("sum", [wide_layer], recombination)
        self._weight_count += weights.size
        stored = np.ascontiguousarray(weights, np.complex64 if is_complex else np.float32)
        scopes = children if operation == "tucker" else children[:1]
        return _NetworkLayer(
            operation,
            tuple(children),
            unit_count,
            stored.view(np.float32),
            max(1, sum(child.variable_count for child in scopes)),
            min((child.min_variable for child in scopes), default=variable),
        )

    def _convert_input(self, layer: InputLayer) -> _NetworkLayer:
        name, family = format_variable_name(layer.variable), str(layer.family)
        if family == "polynomial":
            raise Refusal(f"{name} has polynomial inputs")
        if family == "table":
            family = "categorical" if self._field == "nonnegative" else "embedding"
        entry = family, layer.state_count
        if self._inputs.setdefault(layer.variable, entry) != entry:
            raise Refusal(f"the input layers of {name} differ in family or in state count")
        weights = layer.weights.T
        if layer.family == "table":
            return self._make_layer("input", [], weights, layer.variable)
        is_exact = _is_float32(weights)
        if family == "binomial":
            p = weights.astype(np.float64)
            weights = np.vstack([1 - p, p])
            is_exact = is_exact and _is_float32(weights) and np.array_equal(1 - weights[:1], p)
            if self._round_weights:  # A sigmoid can saturate, and both weights must be positive.
                weights[weights == 0] = np.finfo(np.float32).tiny
        if not is_exact and not self._round_weights:
            raise Refusal(
                f"the {family} inputs of {name} have a parameter that is not a float32; "
                "`round_weights` rounds it"
            )
        stored = np.ascontiguousarray(weights, np.float32)
        return _NetworkLayer("input", (), stored.shape[1], stored, 1, layer.variable)

    def _select_units(self, layer: _NetworkLayer, indices: NDArray[Any]) -> _NetworkLayer:
        if np.array_equal(indices, np.arange(layer.unit_count)):
            return layer
        self._check_shape(layer.unit_count, len(indices))
        selection = np.arange(layer.unit_count)[:, None] == indices
        return self._make_layer("sum", [layer], selection.astype(np.float32))

    def _multiply(self, children: Sequence[_NetworkLayer], indices: NDArray[Any]) -> _NetworkLayer:
        """Returns the layer whose unit k multiplies unit `indices[j, k]` of each child j."""
        product, *factors = sorted(
            map(self._select_units, children, indices), key=_NetworkLayer.get_sort_key
        )
        for factor in factors:
            product = _NetworkLayer(
                "hadamard",
                (product, factor),
                product.unit_count,
                None,
                product.variable_count + factor.variable_count,
                min(product.min_variable, factor.min_variable),
            )
        return product

    def _expand_kronecker(self, factors: Sequence[_NetworkLayer]) -> _NetworkLayer:
        shape = [factor.unit_count for factor in factors]
        self._check_shape(0, math.prod(shape))
        return self._multiply(factors, np.indices(shape).reshape(len(shape), -1))

    def _convert_product(self, layer: ProductLayer) -> list[_NetworkLayer]:
        factors = [self._factors[child] for child in layer.children]
        children = list(map(self._expand_kronecker, factors))
        return children if layer.indices is None else [self._multiply(children, layer.indices)]

    def _make_linear_map(
        self, factors: Sequence[_NetworkLayer], weights: NDArray[Any]
    ) -> _NetworkLayer:
        """Returns the Kronecker product of `factors` times the matrix `weights`."""
        if len(factors) == 1:
            return self._make_layer("sum", factors, weights)
        middle = (len(factors) + 1) // 2
        halves = [self._expand_kronecker(half) for half in (factors[:middle], factors[middle:])]
        return self._make_layer("tucker", halves, weights)

    def _convert_sum(self, layer: SumLayer) -> _NetworkLayer:
        weights = layer.weights.T
        if layer.stride > 1:
            self._check_shape(len(weights) * layer.stride, weights.shape[1] * layer.stride)
            identity = np.eye(layer.stride, dtype=weights.dtype)
            weights = np.einsum("jk,pq->jpqk", weights, identity)
            weights = weights.reshape(len(weights) * layer.stride, -1)
        inputs = [self._factors[child] for child in layer.children]
        ends = np.cumsum([math.prod(factor.unit_count for factor in term) for term in inputs])
        terms = list(zip(inputs, np.split(weights, ends[:-1]), strict=True))
        terms = [(factors, block) for factors, block in terms if block.any()] or terms[:1]
        if len(terms) == 1:
            return self._make_linear_map(*terms[0])
        children, rows = zip(*(self._make_mixing_term(*term) for term in terms), strict=True)
        return self._make_layer("mixing", children, np.stack(rows))

    def _make_mixing_term(
        self, factors: Sequence[_NetworkLayer], weights: NDArray[Any]
    ) -> tuple[_NetworkLayer, NDArray[Any]]:
        """Returns a layer and a vector, whose elementwise product is `_make_linear_map`."""
        diagonal = weights.diagonal()
        is_diagonal = weights.shape[0] == weights.shape[1] and np.count_nonzero(
            weights
        ) == np.count_nonzero(diagonal)
        if len(factors) == 1 and is_diagonal and (self._round_weights or _is_float32(diagonal)):
            return factors[0], diagonal
        return self._make_linear_map(factors, weights), np.ones(weights.shape[1], np.float32)


def build_network(
    layers: Sequence[Layer], root: int, unit: int, round_weights: bool
) -> _core.ModelHandle:
    """Returns the function of `unit` of the layer `root` as a layered circuit.

    Args:
        layers: The circuit, whose weights must be finite.
        root: The index of the output layer.
        unit: The index of the output unit.
        round_weights: Whether to round each weight to the nearest float32.

    Raises:
        Refusal: If the circuit has no layered form.
        InputError: If it is not smooth and decomposable, or exceeds a limit of networks.
    """
    with np.errstate(over="ignore", under="ignore"):
        return _NetworkBuilder(layers[: root + 1], round_weights).build(unit)
