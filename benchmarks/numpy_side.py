"""The queries of layered_queries.py as float64 recursions in NumPy, without error bounds.

A model is a tree of table, sum and Hadamard layers. The value of a layer is a vector for one
circuit, and a Gram matrix for the product of two. It is rescaled after each Hadamard layer.
"""

# mypy: disable-error-code="import-not-found"

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

Evidence = Mapping[int, int]


@dataclass(frozen=True)
class Model:
    """The layers of a product of one or two circuits, and each layer's matrix in each circuit."""

    layers: list[dict[str, Any]]
    weights: list[list[Any]]


def load_model(path: Path) -> Model:
    """Returns a monotone circuit or a real square, with its weights converted to float64."""
    with safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["model"])
        factor_count = {("nonnegative",): 1, ("real",): 2}[tuple(description["circuits"])]
        weights = [
            []
            if layer["type"] == "hadamard"
            else [file.get_tensor(f"circuit0.layer{index}").astype(np.float64)] * factor_count
            for index, layer in enumerate(description["layers"])
        ]
    return Model(description["layers"], weights)


def sum_input_layer(tables: Sequence[Any], state: int | None, is_weighted: bool) -> Any:
    """Returns the value at `state`, or the sum over the states, times each if `is_weighted`."""
    if state is not None:
        rows = [table[state] for table in tables]
        return rows[0] if len(tables) == 1 else np.outer(*rows)
    first = tables[0].T * np.arange(len(tables[0])) if is_weighted else tables[0].T
    return first @ (np.ones(len(tables[0])) if len(tables) == 1 else tables[1])


def run_upward_pass(
    model: Model, evidence: Evidence, weighted_variable: int | None = None, keep: bool = False
) -> tuple[float, list[Any]]:
    """Returns the logarithm of the sum over all completions, and each layer's value if `keep`."""
    values: list[Any] = []
    log_scale = 0.0
    for layer, matrices in zip(model.layers, model.weights, strict=True):
        if layer["type"] == "input":
            v = layer["variable"]
            values.append(sum_input_layer(matrices, evidence.get(v), v == weighted_variable))
            continue
        inputs = [values[child] for child in layer["of"]]
        if layer["type"] == "sum":
            value = matrices[0].T @ inputs[0]
            values.append(value if len(matrices) == 1 else value @ matrices[1])
        else:
            value = inputs[0] * inputs[1]
            scale = value.max()  # The largest entry of a signed Gram matrix is on its diagonal.
            value *= 1 / scale
            log_scale += math.log(scale)
            values.append(value)
        for child in () if keep else layer["of"]:
            values[child] = None
    return log_scale + math.log(values[-1].item()), values


def compute_log_sum(
    model: Model, evidence: Evidence, weighted_variable: int | None = None
) -> float:
    return run_upward_pass(model, evidence, weighted_variable)[0]


def compute_probability(model: Model, event: Evidence, given: Evidence) -> list[float]:
    return [math.exp(compute_log_sum(model, {**given, **event}) - compute_log_sum(model, given))]


def compute_mean(model: Model, variable: int) -> list[float]:
    return [math.exp(compute_log_sum(model, {}, variable) - compute_log_sum(model, {}))]


def compute_conditional_means(model: Model, given: Evidence) -> list[float]:
    """Returns the mean of each unobserved variable, by one upward and one downward pass."""
    _, values = run_upward_pass(model, given, keep=True)
    adjoints = {len(values) - 1: np.ones_like(values[-1])}
    means = {}
    for index in reversed(range(len(values))):
        layer, matrices, adjoint = model.layers[index], model.weights[index], adjoints.pop(index)
        if layer["type"] == "hadamard":
            first, second = layer["of"]
            adjoint = adjoint / adjoint.max()
            adjoints[first], adjoints[second] = adjoint * values[second], adjoint * values[first]
        elif layer["type"] == "sum":
            adjoint = matrices[0] @ adjoint
            adjoints[layer["of"][0]] = adjoint if len(matrices) == 1 else adjoint @ matrices[1].T
        elif layer["variable"] not in given:
            masses = matrices[0] @ adjoint
            if len(matrices) == 2:
                masses = np.einsum("sk,sk->s", masses, matrices[1])
            means[layer["variable"]] = float(masses @ np.arange(len(masses)) / masses.sum())
    return [means[variable] for variable in sorted(means)]


def compute_cauchy_schwarz(p: Model, q: Model) -> list[float]:
    """Returns the divergence of two monotone models with the same layers."""
    pq, pp, qq = (
        compute_log_sum(Model(a.layers, list(map(list.__add__, a.weights, b.weights))), {})
        for a, b in ((p, q), (p, p), (q, q))
    )
    return [(pp + qq) / 2 - pq]
