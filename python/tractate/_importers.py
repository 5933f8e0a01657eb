"""Circuits that cirkit and PyJuice trained, as exact circuits.

A weight is the float that the library computes with, after any softmax. No library is imported.
"""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import to_numpy
from ._circuits import Circuit
from ._layers import (
    Family,
    InputLayer,
    Layer,
    ProductLayer,
    SumLayer,
    build_scalar_circuit,
    make_hadamard_layer,
)
from ._messages import InputError, Refusal, logger
from ._models import wrap_model
from ._network_builder import build_network


def _get_class_name(value: Any, package: str) -> str:
    """Returns the name of a class of `package`, or the qualified name of any other class.

    A user's subclass may compute another function, even if it keeps its parent's name.
    """
    module, name = type(value).__module__, type(value).__name__
    return name if module.startswith(f"{package}.") else f"{module}.{name}"


def _to_weights(tensor: Any) -> NDArray[Any]:
    """Returns `tensor` as an array. Raises an InputError unless it is finite."""
    weights: NDArray[Any] = to_numpy(
        tensor.resolve_conj() if hasattr(tensor, "resolve_conj") else tensor
    )
    if not np.isfinite(weights).all():
        raise InputError(f"a weight must be finite, got {weights[~np.isfinite(weights)][0]}")
    return weights


def _resolve_output(output: int, output_count: int) -> int:
    if not -output_count <= operator.index(output) < output_count:
        raise InputError(f"`output`={output} is out of range: output_count={output_count}")
    return operator.index(output) % output_count


def _build_circuit(layers: list[Layer], root: int, unit: int, round_weights: bool) -> Circuit:
    """Returns `unit` of the layer `root`, as a layered circuit if it has that form."""
    try:
        circuit: Circuit = wrap_model(build_network(layers, root, unit, round_weights))
    except (InputError, Refusal) as error:
        logger.warning("importing a scalar circuit, since there is no layered form: %s", error)
        circuit = build_scalar_circuit(layers, root, unit)
    return circuit


def _append_layer(layers: list[Layer], layer: Layer) -> int:
    """Appends `layer` to `layers`, and returns its index."""
    layers.append(layer)
    return len(layers) - 1


def _read_cirkit_input_parameters(layer: Any, kind: str) -> tuple[Family, NDArray[Any], int]:
    """Returns the family, the weights of each fold, and the state count of an input layer."""
    if kind == "Gaussian":
        return "gaussian", np.stack([_to_weights(layer.mean()), _to_weights(layer.stddev())], 2), 0
    if kind == "Polynomial":
        return "polynomial", _to_weights(layer.coeff()), 0
    if kind == "Binomial":
        probabilities = layer.logits().double().sigmoid() if layer.probs is None else layer.probs()
        return "binomial", _to_weights(probabilities)[..., None], layer.total_count + 1
    parameter = layer.weight if kind == "Embedding" else layer.probs
    values = _to_weights(layer.logits().double().exp() if parameter is None else parameter())
    return "table", values, values.shape[2]


def _read_cirkit_input_layer(layer: Any, kind: str, layers: list[Layer]) -> Iterator[int]:
    """Appends each fold of an input layer of class `kind` to `layers`, and yields its index."""
    family, weights, state_count = _read_cirkit_input_parameters(layer, kind)
    is_scaled = kind == "Gaussian" and layer.log_partition is not None
    scales = _to_weights(layer.log_partition().double().exp()) if is_scaled else None
    for fold, (variable,) in enumerate(layer.scope_idx.tolist()):
        index = _append_layer(layers, InputLayer(family, variable, weights[fold], state_count))
        if scales is not None:
            index = _append_layer(layers, SumLayer([index], np.diag(scales[fold])))
        yield index


def _read_cirkit_inner_layer(
    layer: Any, kind: str, folds: list[list[int]], layers: list[Layer]
) -> Iterator[int]:
    """Like `_read_cirkit_input_layer`, for a sum or a product with the children `folds`."""
    weights = None if kind in ("Hadamard", "Kronecker") else _to_weights(layer.weight())
    for fold, children in enumerate(folds):
        inputs = children
        if kind in ("Hadamard", "CPT"):
            inputs = [_append_layer(layers, make_hadamard_layer(children, layer.num_input_units))]
        elif kind in ("Kronecker", "Tucker"):
            inputs = [_append_layer(layers, ProductLayer(children, None))]
        if weights is not None:
            stride = layer.num_input_units // weights.shape[2] if kind == "TensorDot" else 1
            layers.append(SumLayer(inputs, weights[fold], stride))
        yield len(layers) - 1


def from_cirkit(circuit: Any, output: int = 0, *, round_weights: bool = False) -> Circuit:
    """Converts a compiled cirkit circuit, folded or not, with real or complex weights.

    For the square of the result `c`, use `c * c.conj()`.

    Args:
        circuit: The result of `cirkit.pipeline.compile`.
        output: The index of the output unit.
        round_weights: Whether to round the weights of a layered result to float32, which changes
            the function slightly. Binomial inputs need that to stay layered.

    Returns:
        The circuit's function of the variables x0, x1, ... It is a `Network` if it has a layered
        form. Otherwise it is a scalar circuit, and a warning gives the cause.

    Raises:
        InputError: If `circuit` is not compiled or has a layer of an unsupported class.
    """
    if not hasattr(circuit, "address_book"):
        raise InputError(
            f"expected the result of cirkit.pipeline.compile, got {type(circuit).__name__}"
        )
    layers: list[Layer] = []
    # cirkit's address book routes the index of each fold as it would route the fold's values.
    routed_indices: list[Any] = []
    unit_counts: dict[int, int] = {}
    for layer, inputs in circuit.address_book.lookup(routed_indices):
        if layer is None:
            roots = inputs[0].flatten().tolist()
            outputs = [(root, unit) for root in roots for unit in range(unit_counts[root])]
            root, unit = outputs[_resolve_output(output, len(outputs))]
            return _build_circuit(layers, root, unit, round_weights)
        kind = _get_class_name(layer, "cirkit").removeprefix("Torch").removesuffix("Layer")
        if kind in ("Categorical", "Embedding", "Binomial", "Polynomial", "Gaussian"):
            indices = list(_read_cirkit_input_layer(layer, kind, layers))
        elif kind in ("Hadamard", "Kronecker", "Sum", "CPT", "Tucker", "TensorDot"):
            folds = inputs[0].flatten(1).tolist()
            indices = list(_read_cirkit_inner_layer(layer, kind, folds, layers))
        else:
            raise InputError(f"cirkit's {kind} layer is not imported")
        reference_tensor = inputs[0] if inputs else layer.scope_idx
        routed_indices.append(reference_tensor.new_tensor(indices).view(-1, 1, 1))
        unit_counts |= dict.fromkeys(indices, layer.num_output_units)
    raise InputError("the circuit has no output")


def _read_pyjuice_inputs(nodes: Any) -> InputLayer:
    kind, variable = _get_class_name(nodes.dist, "pyjuice"), nodes.scope.to_list()[0]
    if kind not in ("Categorical", "Gaussian"):
        raise InputError(f"PyJuice's {kind} input is not imported")
    weights = _to_weights(nodes.get_source_ns().get_params()).reshape(nodes.num_nodes, -1)
    if kind == "Gaussian":
        return InputLayer("gaussian", variable, weights)
    return InputLayer("table", variable, weights, weights.shape[1])


def _read_pyjuice_products(nodes: Any, children: list[int]) -> ProductLayer:
    blocks = to_numpy(nodes.edge_ids).T
    block_size = nodes.num_nodes // blocks.shape[1]
    indices = blocks[:, :, None] * block_size + np.arange(block_size)
    return ProductLayer(children, indices.reshape(len(children), -1))


def _read_pyjuice_sums(nodes: Any, children: list[int]) -> SumLayer:
    """Adds the weights of duplicate edges. PyJuice's own dense matrix keeps only one of them."""
    blocks = _to_weights(nodes.get_source_ns().get_params())
    _, row_count, column_count = blocks.shape
    input_count = sum(child.num_nodes for child in nodes.chs)
    edges = to_numpy(nodes.edge_ids)
    has_duplicates = np.unique(edges, axis=1).size < edges.size
    weights = np.zeros((nodes.num_nodes, input_count), float if has_duplicates else blocks.dtype)
    grid = weights.reshape(-1, row_count, input_count // column_count, column_count)
    for parent, child, block in zip(*edges.tolist(), blocks, strict=True):
        grid[parent, :, child] += block
    return SumLayer(children, weights)


def from_pyjuice(circuit: Any, output: int | None = None) -> Circuit:
    """Converts a PyJuice circuit with categorical or Gaussian inputs.

    Args:
        circuit: A compiled circuit, or its root nodes.
        output: The index of a root node. It is required if there are several.

    Returns:
        The circuit's function of the variables x0, x1, ... It is a `Network` if it has a layered
        form. Otherwise it is a scalar circuit, and a warning gives the cause.

    Raises:
        InputError: If `circuit` has no parameters, or has nodes of an unsupported class.
    """
    if hasattr(circuit, "root_ns"):
        circuit.update_parameters()
        circuit = circuit.root_ns
    if not hasattr(circuit, "chs"):
        raise InputError(f"expected a PyJuice circuit or nodes, got {type(circuit).__name__}")
    if output is None and circuit.num_nodes > 1:
        raise InputError(f"the circuit has {circuit.num_nodes} root nodes; choose one with output")
    unit = _resolve_output(output or 0, circuit.num_nodes)
    layers: list[Layer] = []
    index_by_nodes: dict[Any, int] = {}
    for nodes in circuit:
        kind = _get_class_name(nodes, "pyjuice")
        children = [index_by_nodes[child] for child in nodes.chs]
        if kind == "ProdNodes":
            layers.append(_read_pyjuice_products(nodes, children))
        elif kind not in ("InputNodes", "SumNodes"):
            raise InputError(f"PyJuice's {kind} are not imported")
        elif nodes.get_source_ns().get_params() is None:
            raise InputError("the circuit has no parameters yet")
        elif kind == "InputNodes":
            layers.append(_read_pyjuice_inputs(nodes))
        else:
            layers.append(_read_pyjuice_sums(nodes, children))
        index_by_nodes[nodes] = len(layers) - 1
    return _build_circuit(layers, index_by_nodes[circuit], unit, round_weights=False)
