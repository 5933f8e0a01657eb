"""Enclosed queries on trained MNIST models, against their targets, NumPy and cirkit."""

import gzip
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy_side
import tractate as tt
from formatting import format_mebibytes, format_number, format_table
from section import Results, Section
from tensor_engine import get_image_directory, make_rows
from timing import (
    ROOT,
    SINGLE_THREAD,
    call_in_subprocess,
    get_program,
    make_peer_environment,
    measure_best_seconds,
    run_command,
    time_command,
)

TRAINING_OPTIONS = {"mnist0": "--seed 0", "mnist1": "--seed 1", "square": "--kind squared"}
CIRKIT_UNIT_COUNT, SMOKE_UNIT_COUNT = 16, 2
TARGET_FACTOR_BY_DIGITS = {9: 1, 17: 10}
MAX_MEMORY_RATIO = 3
MAX_RUN_COUNT, BUDGET_SECONDS = 5, 1.0
OBSERVED_COUNT, QUERIED_PIXEL = 392, 406
# The largest differences from a peer's answer that pass as rounding errors.
NUMPY_RELATIVE_TOLERANCE, CIRKIT_TOLERANCE = 1e-7, 0.01


@dataclass(frozen=True)
class Query:
    """An expression in the models p and q, and the same query as a function of numpy_side."""

    model_names: tuple[str, ...]
    expression: str
    compute_with_numpy: Callable[..., list[float]]
    target_seconds: float | None = None
    target_numpy_ratio: float | None = None


def make_queries(data_directory: Path) -> dict[str, Query]:
    """Returns the queries by name. Their evidence is the top half of the first test image."""
    path = get_image_directory("mnist", data_directory) / "t10k-images-idx3-ubyte.gz"
    with gzip.open(path) as file:
        image = file.read(16 + 784)[16:]
    given, event = dict(enumerate(image[:OBSERVED_COUNT])), {QUERIED_PIXEL: image[QUERIED_PIXEL]}
    given_text, event_text = (
        ", ".join(f"x{v}={state}" for v, state in values.items()) for values in (given, event)
    )
    probability = numpy_side.compute_probability
    scalar_queries: dict[str, tuple[str, Callable[..., list[float]]]] = {
        "marginal": (f"prob(p, {given_text})", partial(probability, event=given, given={})),
        "conditional": (
            f"prob(p, {event_text} | {given_text})",
            partial(probability, event=event, given=given),
        ),
        "mean": (
            f"expect(p, x{QUERIED_PIXEL})",
            partial(numpy_side.compute_mean, variable=QUERIED_PIXEL),
        ),
    }
    means = f"means(p | {given_text})", partial(numpy_side.compute_conditional_means, given=given)
    queries = {}
    for kind, model_name, target, means_target in (
        ("Monotone", "mnist0", 0.1, 0.3),
        ("Square", "square", 1, None),
    ):
        for name, query in scalar_queries.items():
            queries[f"{kind}, {name}"] = Query((model_name,), *query, target)
        queries[f"{kind}, all conditional means"] = Query((model_name,), *means, means_target)
    queries["Two monotone, `cauchy_schwarz`"] = Query(
        ("mnist0", "mnist1"),
        "cauchy_schwarz(p, q)",
        numpy_side.compute_cauchy_schwarz,
        target_numpy_ratio=2,
    )
    return queries


def provide_model(section: Section, name: str, unit_count: int | None = None) -> Path:
    """Returns the file of a model, which has the default width unless `unit_count` is given.

    A model that is not taken from the model directory is trained for one epoch on a subset.
    """
    if section.options.model_directory and unit_count is None:
        return section.options.model_directory / f"{name}.safetensors"
    unit_count = SMOKE_UNIT_COUNT if section.options.smoke else unit_count
    path = Path(f"{name}-{unit_count or 'default'}.safetensors").resolve()
    if not path.exists():
        np.save("rows.npy", make_rows("mnist", section.options.data_directory).reshape(-1, 28, 28))
        options = f"--epochs 1 --states 256 {TRAINING_OPTIONS[name]}".split()
        options += ["--units", str(unit_count)] if unit_count else []
        run_command(get_program(), "train", "rows.npy", "-o", path, *options)
    return path


def time_numpy(query: Query, paths: list[Path], run_count: int) -> dict[str, Any]:
    job = partial(query.compute_with_numpy, *map(numpy_side.load_model, paths))
    return {"values": job(), "seconds": measure_best_seconds(lambda: job, run_count)}


def time_python(expression: str, paths: list[Path], digits: int, run_count: int) -> float:
    """Returns the seconds from freshly loaded models, which have no cached result, to decimals."""

    def evaluate(models: dict[str, Any]) -> list[str]:
        answer = tt.query(expression, **models)
        numbers = answer.values() if hasattr(answer, "values") else [answer]
        return [number.decimal(digits) for number in numbers]

    tt.set_threads(1)
    return measure_best_seconds(
        lambda: partial(evaluate, dict(zip("pq", map(tt.load, paths), strict=False))),
        run_count,
        BUDGET_SECONDS,
    )


def time_query(expression: str, paths: list[Path], digits: int, run_count: int) -> dict[str, Any]:
    """Returns the answer, its time through each interface, and the command's peak memory."""
    seconds, *values = run_command(
        get_program("query-side"), expression, digits, run_count, BUDGET_SECONDS, *paths
    ).split()
    operands = (f"{name}={path}" for name, path in zip("pq", paths, strict=False))
    command = (get_program(), "query", expression, *operands, "--digits", digits, "--threads", 1)
    runs = [time_command(*command)]
    while len(runs) < run_count and sum(run.seconds for run in runs) < BUDGET_SECONDS:
        runs.append(time_command(*command))
    return {
        "values": list(map(float, values)),
        "library_seconds": float(seconds),
        "python_seconds": call_in_subprocess(
            partial(time_python, expression, paths, digits, run_count), os.environ | SINGLE_THREAD
        ),
        "command_seconds": min(run.seconds for run in runs),
        "peak_bytes": max(run.peak_bytes for run in runs),
    }


def measure_query(section: Section, query: Query) -> dict[str, Any]:
    """Returns the times at each number of digits. Raises an error if NumPy's answer differs."""
    paths = [provide_model(section, name) for name in query.model_names]
    run_count = section.limit_run_count(MAX_RUN_COUNT)
    result: dict[str, Any] = {
        "target_seconds": query.target_seconds,
        "weight_bytes": sum(4 * tt.load(path).info().parameters for path in paths),
    }
    if section.options.with_peers:
        peer = call_in_subprocess(
            partial(time_numpy, query, paths, run_count), make_peer_environment(SINGLE_THREAD)
        )
        result["numpy_seconds"] = peer["seconds"]
        if query.target_numpy_ratio:
            result["target_seconds"] = query.target_numpy_ratio * peer["seconds"]
    for digits in TARGET_FACTOR_BY_DIGITS:
        times = result[str(digits)] = time_query(query.expression, paths, digits, run_count)
        values = times.pop("values")
        if section.options.with_peers:
            np.testing.assert_allclose(values, peer["values"], rtol=NUMPY_RELATIVE_TOLERANCE)
            times["relative_difference"] = np.abs(np.divide(peer["values"], values) - 1).max()
    return result


def compare_with_cirkit(section: Section) -> dict[str, Any]:
    """Returns the times from two model files to their divergence, and the difference in nats."""
    paths = [provide_model(section, name, CIRKIT_UNIT_COUNT) for name in ("mnist0", "mnist1")]
    run_count = section.limit_run_count(MAX_RUN_COUNT)
    result: dict[str, Any] = {
        str(digits): time_query("cauchy_schwarz(p, q)", paths, digits, run_count)
        for digits in TARGET_FACTOR_BY_DIGITS
    }
    if section.options.with_peers:
        script = ROOT / "benchmarks" / "cirkit_divergence.py"
        environment = make_peer_environment(SINGLE_THREAD)
        peer = json.loads(run_command(sys.executable, script, *paths, environment=environment))
        (value,) = result["17"]["values"]
        np.testing.assert_allclose(peer["value"], value, atol=CIRKIT_TOLERANCE)
        result |= {"cirkit_seconds": peer["seconds"], "difference": abs(peer["value"] - value)}
    return result


def measure(section: Section) -> None:
    for name, query in make_queries(section.options.data_directory).items():
        section.record("queries", name, partial(measure_query, section, query))
    section.record("cirkit", "cauchy_schwarz", partial(compare_with_cirkit, section))


def format_against_target(value: float, is_met: bool) -> str:
    return format_number(value) + ("" if is_met else ", **missed**")


def format_row(name: str, result: dict[str, Any], digits: int) -> list[str]:
    times, target = result[str(digits)], ""
    if result["target_seconds"]:
        target_seconds = TARGET_FACTOR_BY_DIGITS[digits] * result["target_seconds"]
        is_met = max(times["library_seconds"], times["python_seconds"]) <= target_seconds
        target = format_against_target(target_seconds, is_met)
    memory_ratio = times["peak_bytes"] / result["weight_bytes"]
    return [
        name,
        target,
        *(format_number(times[f"{key}_seconds"]) for key in ("library", "python", "command")),
        format_number(result["numpy_seconds"]),
        format_mebibytes(times["peak_bytes"]),
        format_against_target(memory_ratio, memory_ratio < MAX_MEMORY_RATIO),
    ]


def summarize(results: Results) -> dict[str, str]:
    header = ["Query", "Target, s", "Library, s", "Python, s", "Command, s", "NumPy, s"]
    header += ["Memory, MiB", "Over weights"]
    queries, cirkit = results["queries"], results["cirkit"]["cauchy_schwarz"]
    max_difference = max(result["17"]["relative_difference"] for result in queries.values())
    figures = {
        "max_relative_difference": f"{max_difference:.0e}",
        "cirkit_seconds": format_number(cirkit["cirkit_seconds"]),
        "cirkit_difference": f"{cirkit['difference']:.0e}",
    }
    for digits in TARGET_FACTOR_BY_DIGITS:
        rows = (format_row(name, result, digits) for name, result in queries.items())
        seconds = cirkit[str(digits)]["command_seconds"]
        figures[f"table_{digits}"] = format_table(header, rows)
        figures[f"command_seconds_{digits}"] = format_number(seconds)
        figures[f"speedup_{digits}"] = format_number(cirkit["cirkit_seconds"] / seconds)
    return figures
