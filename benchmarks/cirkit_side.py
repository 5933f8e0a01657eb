"""Times cirkit for tensor_engine.py, on a tractate model that it rebuilds with the same weights.

cirkit gets its best single-precision settings: folding, layer optimisation, fused Adam (on real
views of complex weights), log-softmax tables, flushed subnormals, and a heap that is never trimmed.
On a GPU its steps may use TF32, and its data stays in device memory.

python cirkit_side.py MODEL ROWS.npy THREADS SECONDS STEPS [DEVICE]
"""

# mypy: disable-error-code="import-not-found"

import ctypes
import itertools
import json
import sys
from collections.abc import Callable
from typing import Any

import cirkit.symbolic.functional as sf
import numpy as np
import torch
from cirkit.backend.torch import semiring as torch_semiring
from cirkit.backend.torch import utils as torch_utils
from cirkit.pipeline import PipelineContext
from cirkit.symbolic import layers as sl
from cirkit.symbolic import parameters as sp
from cirkit.symbolic.circuit import Circuit
from cirkit.symbolic.dtypes import DataType
from cirkit.symbolic.initializers import ConstantTensorInitializer
from cirkit.utils.scope import Scope
from safetensors import safe_open
from timing import hold_timing_lock, measure_median_seconds, read_peak_bytes

BATCH_SIZE = 256


def make_parameter(values: Any, *activations: Any) -> Any:
    values = np.ascontiguousarray(values)
    dtype = DataType.COMPLEX if np.iscomplexobj(values) else DataType.REAL
    initializer = ConstantTensorInitializer(values)
    result = sp.Parameter.from_input(
        sp.TensorParameter(*values.shape, initializer=initializer, dtype=dtype)
    )
    for activation in activations:
        result = sp.Parameter.from_unary(activation(values.shape), result)
    return result


def make_input_layer(variable: dict[str, Any], scope: Any, weights: Any) -> Any:
    units, states = weights.shape
    if variable["input"] == "embedding":
        return sl.EmbeddingLayer(scope, units, num_states=states, weight=make_parameter(weights))
    if variable["input"] == "categorical":
        logits = make_parameter(np.log(weights), sp.LogSoftmaxParameter)
        return sl.CategoricalLayer(scope, units, num_categories=states, logits=logits)
    if variable["input"] != "gaussian":
        raise SystemExit(f"input layers of type {variable['input']} have no counterpart here")
    deviations = make_parameter(np.log(weights[:, 1]), sp.ExpParameter)
    return sl.GaussianLayer(scope, units, mean=make_parameter(weights[:, 0]), stddev=deviations)


def make_symbolic_circuit(file: Any, model: dict[str, Any], index: int) -> Any:
    is_monotone = model["circuits"][index] == "nonnegative"
    layers: list[Any] = []
    inputs: dict[Any, list[Any]] = {}
    for layer_index, entry in enumerate(model["layers"]):
        children = [layers[child] for child in entry.get("of", [])]
        if entry["type"] == "hadamard":
            layer = sl.HadamardLayer(children[0].num_output_units)
        else:
            stored = file.get_tensor(f"circuit{index}.layer{layer_index}")
            weights = (stored.view(np.complex64)[..., 0] if stored.ndim == 3 else stored).T
            if entry["type"] == "tucker":
                product = sl.KroneckerLayer(children[0].num_output_units)
                inputs[product], children = children, [product]
            if entry["type"] == "input":
                variable = entry["variable"]
                layer = make_input_layer(model["variables"][variable], Scope([variable]), weights)
            else:
                mixing = [sp.MixingWeightParameter] if entry["type"] == "mixing" else []
                softmax = [sp.SoftmaxParameter, *mixing]
                weight = (
                    make_parameter(np.log(weights), *softmax)
                    if is_monotone
                    else make_parameter(weights)
                )
                width = children[0].num_output_units
                layer = sl.SumLayer(width, len(weights), arity=len(children), weight=weight)
        layers.append(layer)
        if children:
            inputs[layer] = children
    return Circuit(list(dict.fromkeys([*layers, *inputs])), inputs, [layers[-1]])


def compile_model(path: str, device: str) -> tuple[Any, Callable[[Any], Any], Callable[[], Any]]:
    """Returns the circuit, its unnormalized log-likelihood and its log-partition function."""
    with safe_open(path, "numpy") as file:
        model = json.loads(file.metadata()["model"])
        components = [make_symbolic_circuit(file, model, i) for i in range(len(model["circuits"]))]
    field = model["circuits"][0]
    semiring = "lse-sum" if field == "nonnegative" else "complex-lse-sum"
    context = PipelineContext(backend="torch", semiring=semiring, fold=True, optimize=True)
    if field == "nonnegative":
        circuit = context.compile(components[0]).to(device)
        return circuit, lambda rows: circuit(rows).flatten(), lambda: 0.0

    def compile_concatenated(group: list[Any]) -> Any:
        return context.compile(sf.concatenate(group) if len(group) > 1 else group[0]).to(device)

    circuit = compile_concatenated(components)
    mass = compile_concatenated(
        [
            sf.integrate(sf.multiply(sf.conjugate(c) if field == "complex" else c, c))
            for c in components
        ]
    )
    return (
        circuit,
        lambda rows: (2 * circuit(rows).real).flatten(1).logsumexp(1),
        lambda: mass().real.flatten().logsumexp(0),
    )


def configure_libraries(thread_count: int) -> None:
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)
    # cirkit 0.3.1 clamps logarithms at -708.4, which exceeds most images' log-likelihoods.
    torch_semiring.LOG_CLAMP_MIN = torch_utils.LOG_CLAMP_MIN = -1e30
    m_trim_threshold, m_mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(m_mmap_max, 0)
    ctypes.CDLL(None).mallopt(m_trim_threshold, -1)


def main() -> None:
    model, rows, thread_count, seconds, step_count, device = [*sys.argv[1:], "cpu"][:6]
    configure_libraries(int(thread_count))
    data = torch.from_numpy(np.load(rows)).to(device)
    batches = (data if data.is_floating_point() else data.long()).split(BATCH_SIZE)
    with hold_timing_lock(exclusive=False):
        compiled = compile_model(model, device)
        if data.is_cuda:  # A warm-up pass loads the kernels.
            circuit, log_score, log_mass = compiled
            (log_mass() - log_score(batches[0]).mean()).backward()
            circuit.zero_grad()
            torch.cuda.empty_cache()
    with hold_timing_lock():
        report = time_circuit(compiled, batches, float(seconds), int(step_count))
    print(json.dumps(report))


def time_circuit(compiled: Any, batches: Any, seconds: float, step_count: int) -> dict[str, object]:
    """Times likelihoods and training steps, and returns a report with tensor-side's keys."""
    circuit, log_score, log_mass = compiled
    report: dict[str, object] = {}
    with torch.no_grad():
        mass = log_mass()  # The weights are fixed, so this is not timed.
        report["likelihoods"] = (log_score(batches[0]) - mass).tolist()
        for name, size in (("batch_seconds", BATCH_SIZE), ("row_seconds", 1)):
            slices = itertools.cycle(batch[:size] for batch in batches)

            def evaluate(slices: Any = slices) -> float:
                return float(log_score(next(slices)).mean() - mass)

            report[name] = measure_median_seconds(
                evaluate, 0 if batches[0].is_cuda else seconds / 2
            )

    def view_as_real(tensor: Any) -> Any:
        return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor

    weights = [weight for weight in circuit.parameters() if weight.requires_grad]
    views = [view_as_real(weight.detach()) for weight in weights]
    adam = torch.optim.Adam(views, lr=0.01, fused=True)
    cycle = itertools.cycle(batches)
    history: list[float] = []

    def run_step() -> None:
        loss = log_mass() - log_score(next(cycle)).mean()
        loss.backward()
        for view, weight in zip(views, weights, strict=True):
            view.grad, weight.grad = view_as_real(weight.grad), None
        adam.step()
        adam.zero_grad()
        history.append(-loss.item())

    torch.backends.cuda.matmul.allow_tf32 = True
    report["step_seconds"] = measure_median_seconds(run_step, seconds, step_count)
    report["after_steps"] = history[step_count]
    report["peak_bytes"] = read_peak_bytes()
    return report


if __name__ == "__main__":
    main()
