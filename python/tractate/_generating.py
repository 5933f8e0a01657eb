"""Generating circuits and determinantal point processes (DPPs), with their constructors."""

from collections.abc import Iterable, Mapping
from typing import Any

from . import _arrays, _core
from ._arrays import Data
from ._circuits import Circuit
from ._evaluation import Values, call_function, to_name_list, to_operand
from ._language import query
from ._models import Model
from ._numbers import Result, Weight, is_number, to_exact


class Generating(Model, kind="generating"):
    """A probabilistic generating circuit, a DPP, or a model composed of those.

    The operators `+ - * /` act on the generating polynomials.
    """

    def _apply_operator(self, symbol: str, other: Any) -> Any:
        is_operand = isinstance(other, Model) or is_number(other)
        return self._call(symbol, to_operand("q", other)) if is_operand else NotImplemented

    def __add__(self, other: Model | Weight) -> Any:
        # Python's `sum` starts from 0.
        return self if type(other) is int and other == 0 else self._apply_operator("+", other)

    def __sub__(self, other: Model | Weight) -> Any:
        return self._apply_operator("-", other)

    def __mul__(self, other: Model | Weight) -> Any:
        return self._apply_operator("*", other)

    def __truediv__(self, other: Weight) -> Any:
        return self._apply_operator("/", other)

    __radd__, __rmul__ = __add__, __mul__

    def sizes(self, *, given: Values | None = None) -> list[Result]:
        """Returns the probability of each set size from 0, conditioned on the values `given`."""
        distribution: Circuit = self._call("size", given=given)
        return [distribution.mass(size=size) for size in range(len(self.variables) + 1)]

    def compose(
        self, inner: Mapping[str, "Generating"] | None = None, /, **more: "Generating"
    ) -> "Generating":
        """Substitutes generating polynomials for some variables.

        Args:
            inner: For each replaced variable, a model on variables that occur nowhere else.
            **more: Further entries of `inner`.

        Returns:
            The composition.
        """
        arguments: list[_core._Argument] = []
        for index, (name, model) in enumerate({**(inner or {}), **more}.items()):
            arguments += [name, to_operand(f"q{index}", model)]
        composition: Generating = self._call("compose", *arguments)
        return composition

    def rename(self, variables: Iterable[str]) -> "Generating":
        """Returns the model with the names `variables`, one for each of its variables in order."""
        renamed: Generating = self._call("rename", to_name_list(variables))
        return renamed

    def _is_drawn_in_notebook(self) -> bool:
        return len(self.variables) <= 8


def _build(function: str, *arguments: "_core._Argument", assume_valid: bool) -> Generating:
    model: Generating = call_function(function, *arguments, assume_valid=assume_valid)
    return model


def generating(polynomial: str | Circuit, *, assume_valid: bool = False) -> Generating:
    """Makes a generating circuit from its polynomial.

    Args:
        polynomial: An expression in x0, x1, ..., or a circuit built from `variable`s.
        assume_valid: Whether the model answers queries even if its validity is undecided.

    Returns:
        The model in which a set's weight is the coefficient of its monomial.
    """
    if isinstance(polynomial, str):
        model: Generating = query(f"generating({polynomial})", assume_valid=assume_valid)
        return model
    model = Generating(_core.make_generating_circuit(polynomial._handle))
    return to_generating(model, assume_valid=True) if assume_valid else model


def to_generating(model: Model, *, assume_valid: bool = False) -> Generating:
    """Converts a model on binary variables to a generating circuit.

    Args:
        model: The model to convert.
        assume_valid: Whether the result answers queries even if its validity is undecided.

    Returns:
        The polynomial whose coefficients are the values of `model`.
    """
    return _build("to_generating", to_operand("p", model), assume_valid=assume_valid)


def dpp(
    kernel: Data,
    *,
    size: int | None = None,
    marginal: bool = False,
    features: bool = False,
    assume_valid: bool = False,
) -> Generating:
    """Makes a determinantal point process.

    Args:
        kernel: The L-ensemble's matrix, or the path of a table.
        size: The fixed set size of a k-DPP.
        marginal: Whether `kernel` is the marginal kernel K instead.
        features: Whether `kernel` is a matrix B with a row for each item, which stands for B times
            its transpose.
        assume_valid: Whether the model answers queries even if its validity is undecided.

    Returns:
        The process on the variables x0, x1, ...

    Raises:
        InputError: If the kernel is not square.
    """
    matrix = _arrays.to_matrix(kernel)
    operand = ("kernel", _core.make_gram_matrix(matrix) if features else matrix)
    process = _build("dpp_marginal" if marginal else "dpp", operand, assume_valid=assume_valid)
    if size is None:
        return process
    return _build("fix_size", to_operand("p", process), to_exact(size), assume_valid=assume_valid)


def spanning_trees(edges: Data, *, assume_valid: bool = False) -> Generating:
    """Makes the distribution of a graph's weighted spanning trees.

    Args:
        edges: A row for each edge, with two vertex indices from 0 and an optional weight.
        assume_valid: Whether the model answers queries even if its validity is undecided.

    Returns:
        A model with one variable for each edge.
    """
    operand = ("edges", _arrays.to_matrix(edges))
    return _build("spanning_trees", operand, assume_valid=assume_valid)
