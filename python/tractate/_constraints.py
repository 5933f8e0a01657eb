"""Knowledge compilation of formulas, and independent labels under a constraint."""

import os
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core
from ._arrays import Data, Path
from ._circuits import Circuit
from ._messages import InputError, Refusal, logger
from ._options import select_options


def compile(
    formula: str | os.PathLike[str],
    *,
    # Generated options: compile except digits
    output: Path | None = None,
    check: bool = False,
    unweighted: bool = False,
    vtree: Path | None = None,
    dialect: Literal["cachet", "competition"] | None = None,
    memory: int = 4096,
    timeout: float | None = None,
) -> Circuit:
    """Compiles a formula into a deterministic, structured-decomposable circuit (an SDD).

    Args:
        formula: The text of a formula or of a DIMACS file, or the `pathlib.Path` of a file.
        output: An .sdd, .circuit, .psdd, .jpc, .nnf, .dot or .vtree file.
        check: Prove with Z3 that the circuit is equivalent to the formula.
        unweighted: Ignore the file's literal weights.
        vtree: The vtree to use, instead of searching for one.
        dialect: The convention for weights on lines that start with w.
        memory: The memory limit in MiB. Range: 1 to 16,777,216.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.

    Returns:
        The circuit, with the formula's literal weights. Its `mass` is the (weighted) model count.

    Raises:
        InputError: If the formula is malformed.
        Refusal: If compilation exceeds `timeout` or `memory`, or if `check` finds no proof.
    """
    options = select_options("compile", locals())
    if isinstance(formula, os.PathLike):
        return Circuit(_core.compile(_arrays.to_path_string(formula), options))
    return Circuit(_core.compile(("the formula", formula.encode()), options))


def to_float_rows(data: Data, width: int, name: str) -> NDArray[Any]:
    """Returns the argument `name` as contiguous doubles whose last axis has `width` entries."""
    array = np.ascontiguousarray(_arrays.to_numpy(data), float)
    if array.shape[-1] != width:
        raise InputError(f"the last axis needs {width} {name}, but the shape is {array.shape}")
    return array


class Constraint:
    """Independent binary labels under a logical constraint.

    The last axis of each method's argument has one entry for each of `variables`. An infinite logit
    fixes its label.

    Args:
        formula: The text of a formula, the `pathlib.Path` of a file, or a deterministic circuit
            whose values are 0 and 1.

    Attributes:
        circuit: The compiled constraint.
        variables: The names of the labels, in column order.
    """

    def __init__(self, formula: "str | os.PathLike[str] | Circuit | Constraint") -> None:
        if isinstance(formula, Constraint):
            formula = formula.circuit
        self.circuit: Circuit = formula if isinstance(formula, Circuit) else compile(formula)
        self.variables = list(self.circuit.variables)
        self._core = _core.Constraint(self.circuit._handle)
        self._device_constraints: dict[int, _core.DeviceConstraint | None] = {}

    def __reduce__(self) -> Any:
        return Constraint, (self.circuit,)

    def _get_device_constraint(self, device_index: int) -> _core.DeviceConstraint | None:
        """Returns the constraint on a GPU, or None without CUDA support or enough memory."""
        if device_index not in self._device_constraints:
            try:
                self._device_constraints[device_index] = _core.DeviceConstraint(
                    self._core, device_index
                )
            except (InputError, Refusal) as error:
                logger.warning("the constraint runs on the CPU: %s", error)
                self._device_constraints[device_index] = None
        return self._device_constraints[device_index]

    def _to_logit_rows(self, logits: Data) -> NDArray[Any]:
        return to_float_rows(logits, len(self.variables), "logits")

    def log_mass(self, logits: Data) -> NDArray[Any]:
        """Returns each row's log-probability that the labels satisfy the constraint."""
        rows = self._to_logit_rows(logits)
        return self._core.log_masses(rows, False)[0].reshape(rows.shape[:-1])

    def entropy(self, logits: Data) -> NDArray[Any]:
        """Returns each row's entropy of the labels in nats, given that the constraint holds."""
        rows = self._to_logit_rows(logits)
        return self._core.entropies(rows)[0].reshape(rows.shape[:-1])

    def map(self, logits: Data) -> NDArray[Any]:
        """Returns each row's most probable labels among those that satisfy the constraint."""
        rows = self._to_logit_rows(logits)
        return self._core.most_probable(rows).reshape(rows.shape)

    def sample(self, logits: Data, seed: int = 0) -> NDArray[Any]:
        """Returns one sample of the labels for each row, given that the constraint holds."""
        rows = self._to_logit_rows(logits)
        return self._core.sample(rows, seed % 2**64).reshape(rows.shape)

    def satisfied(self, labels: Data) -> NDArray[Any]:
        """Returns whether each row of zeros and ones satisfies the constraint."""
        rows = to_float_rows(labels, len(self.variables), "labels")
        if not np.isin(rows, (0, 1)).all():
            raise InputError(f"each label must be 0 or 1, got {rows[~np.isin(rows, (0, 1))][0]}")
        is_satisfied: NDArray[Any] = self.log_mass(np.where(rows == 1, np.inf, -np.inf)) == 0
        return is_satisfied
