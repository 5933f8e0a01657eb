"""Helpers for the tests that compare an importer with the library that writes its format."""

import subprocess
import tempfile
import unittest
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tractate as tt
from numpy.typing import NDArray


class ImporterTest(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_file(self, name: str, content: str | bytes) -> Path:
        path = self.directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load_with_command_line(self, path: Path, *options: object) -> tt.Circuit:
        """Converts `path` with the command line's `options`, and loads the result."""
        output = self.directory / "converted.circuit"
        command = ["tractate", "convert", *map(str, (path, output, *options))]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 2:
            raise tt.InputError(result.stderr)
        self.assertEqual(result.returncode, 0, result.stderr)
        return tt.load(output)


def evaluate_rows(function: tt.Circuit, rows: pd.DataFrame) -> NDArray[np.float64]:
    """Returns the value of `function` at each row. Columns that it lacks are ignored."""
    records = rows[list(function.variables)].to_dict("records")
    return np.array([float(function.mass(**record)) for record in records])


def list_boundary_inputs(threshold: float) -> list[float]:
    """Returns the float32 neighbours of `threshold`, their midpoints, and adjacent doubles."""
    nearest = np.float32(threshold)
    below, above = (float(np.nextafter(nearest, np.float32(end))) for end in (-np.inf, np.inf))
    centres = [threshold, (below + float(nearest)) / 2, (float(nearest) + above) / 2]
    adjacent = [float(np.nextafter(x, end)) for x in centres for end in (-np.inf, np.inf)]
    return [below, float(nearest), above, *centres, *adjacent]


def make_boundary_rows(
    rows: pd.DataFrame, splits: Iterable[tuple[str, float]], rng: np.random.Generator
) -> pd.DataFrame:
    """Returns random `rows`, each with a feature moved to a boundary input of one of `splits`."""
    changes = [(name, x) for name, threshold in splits for x in list_boundary_inputs(threshold)]
    result = rows.iloc[rng.integers(len(rows), size=len(changes))].reset_index(drop=True)
    for index, (name, value) in enumerate(changes):
        result.loc[index, name] = value
    return result


def make_distribution(labels: Mapping[str, Sequence[Any]]) -> tt.Circuit:
    """Returns independent variables with `labels`, whose weights are 1, 2, 3, ... in that order."""
    declarations, tables = [], []
    for name, states in labels.items():
        quoted_labels = ", ".join(f'"{label}"' for label in states)
        declarations.append(f"variable {name} in {{{quoted_labels}}}")
        tables.append(f"table({name}, {', '.join(map(str, range(1, len(states) + 1)))})")
    return tt.parse("\n".join([*declarations, " * ".join(tables)]))


def enumerate_distribution(
    labels: Mapping[str, Sequence[Any]],
) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Returns every state of `make_distribution(labels)`, and its probability."""
    rows = pd.MultiIndex.from_product(list(labels.values()), names=list(labels)).to_frame(False)
    weights = np.ones(1)
    for states in labels.values():
        weights = np.outer(weights, np.arange(1, len(states) + 1)).ravel()
    return rows, weights / weights.sum()


def compute_expectation(distribution: tt.Circuit, function: tt.Circuit) -> float:
    return float(tt.query("expect(p, f)", p=distribution, f=function))


def parse_witness(verdict: tt.Verdict) -> dict[str, Fraction]:
    return {name: Fraction(value) for name, value in verdict["witness"]["state"].items()}
