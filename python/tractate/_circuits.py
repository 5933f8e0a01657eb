"""Scalar circuits and their arithmetic operators."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._arrays import Path
from ._evaluation import Values, to_assignments, to_operand
from ._messages import InputError
from ._models import Model
from ._numbers import Result, Weight, is_number, to_exact
from ._query_reports import Perturbation
from ._verdicts import Verdict

_MAX_EXPANDED_EXPONENT = 64


def _to_draft(value: Any) -> _core.Draft:
    if isinstance(value, Circuit):
        return value._as_draft()
    if isinstance(value, Model):
        return _core.Draft.from_model(value._handle)
    return _core.Draft.constant(to_exact(value))


def _combine(operation: Callable[[list[_core.Draft]], _core.Draft], *operands: Any) -> "Circuit":
    if not all(isinstance(operand, Model) or is_number(operand) for operand in operands):
        return NotImplemented  # type: ignore[no-any-return]
    return Circuit(operation(list(map(_to_draft, operands))))


class Circuit(Model, kind="circuit"):
    """An arithmetic circuit, such as a sum-product network or a d-DNNF.

    The operators `+ - * / **` act pointwise. `+ - *` take constant time, since the circuit is built
    at its first query.
    """

    def __init__(self, source: _core.ModelHandle | _core.Draft) -> None:
        super().__init__(source if isinstance(source, _core.ModelHandle) else None)
        self._draft = source if isinstance(source, _core.Draft) else None

    @property
    def _handle(self) -> _core.ModelHandle:
        if self._built_handle is None:
            self._built_handle = self._as_draft().build()
        return self._built_handle

    def _as_draft(self) -> _core.Draft:
        if self._draft is None:
            self._draft = _core.Draft.from_model(self._handle)
        return self._draft

    def __add__(self, other: Model | Weight) -> "Circuit":
        return _combine(_core.Draft.sum, self, other)

    def __radd__(self, other: Model | Weight) -> "Circuit":
        # Python's `sum` starts from 0.
        return self if type(other) is int and other == 0 else _combine(_core.Draft.sum, other, self)

    def __mul__(self, other: Model | Weight) -> "Circuit":
        return _combine(_core.Draft.product, self, other)

    def __rmul__(self, other: Model | Weight) -> "Circuit":
        return _combine(_core.Draft.product, other, self)

    def __neg__(self) -> "Circuit":
        return -1 * self

    def __sub__(self, other: "Circuit | Weight") -> "Circuit":
        return self + Circuit(_core.Draft.product([_to_draft(-1), _to_draft(other)]))

    def __rsub__(self, other: Weight) -> "Circuit":
        return other + -self

    def __truediv__(self, other: "Circuit | Weight") -> "Circuit":
        if not isinstance(other, Circuit):
            return self * _core.calculate("/", 1, to_exact(other))
        quotient: Circuit = self._call("/", to_operand("q", other))
        return quotient

    def __pow__(self, exponent: Weight) -> "Circuit":
        if type(exponent) is int and 0 < exponent <= _MAX_EXPANDED_EXPONENT:
            return Circuit(_core.Draft.product([self._as_draft()] * exponent))
        power: Circuit = self._call("^", to_exact(exponent))
        return power

    def conj(self) -> "Circuit":
        """Returns the circuit with each weight replaced by its complex conjugate."""
        conjugate: Circuit = self._call("conj")
        return conjugate

    def robust(
        self,
        point: Values | Sequence[Any],
        radius: Weight | Values | Sequence[Weight],
        *,
        # Generated options: query only smt2, timeout
        smt2: Path | None = None,
        timeout: float | None = None,
    ) -> Verdict:
        """Decides whether the function keeps its sign near a point.

        Args:
            point: A value for each variable, by name or in the order of `variables`.
            radius: The maximum change of every coordinate, or of each one.
            smt2: Save the problem that Z3 was given.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The verdict. The witness of a refutation is a state with another sign.
        """
        is_scalar = is_number(radius) or isinstance(radius, str)
        radii = to_exact(radius) if is_scalar else self._to_point(radius, "radius")
        center = self._to_point(point, "point")
        verdict: Verdict = self._call("robust", center, radii, smt2=smt2, timeout=timeout)
        return verdict

    def flip_distances(
        self,
        point: Values | Sequence[Any],
        *,
        # Generated options: query only timeout
        timeout: float | None = None,
    ) -> dict[str, Result]:
        """Computes how far each variable alone must move from a point to change the sign.

        Args:
            point: A value for each variable, by name or in the order of `variables`.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The infimum of the distances for each variable, which is `math.inf` if none suffices.
        """
        center = self._to_point(point, "point")
        distances: dict[str, Result] = self._call("flip_distances", center, timeout=timeout)
        return distances

    def min_perturbation(
        self,
        point: Values | Sequence[Any],
        scales: Values | Sequence[Weight] | None = None,
        *,
        # Generated options: query only timeout
        timeout: float | None = None,
    ) -> Perturbation:
        """Finds the smallest perturbation of a point that changes the sign, in the maximum norm.

        Args:
            point: A value for each variable, by name or in the order of `variables`.
            scales: The unit in which the change of each coordinate is measured. The default is 1.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The `distance` with a `state` of another sign. After a timeout, it is the best found.
        """
        arguments = [self._to_point(point, "point")]
        if scales is not None:
            arguments.append(self._to_point(scales, "scales"))
        result: Perturbation = self._call("min_perturbation", *arguments, timeout=timeout)
        return result

    def _to_point(self, values: Any, name: str) -> dict[str, Any]:
        """Returns the argument `name`, a mapping or a sequence, as a value for each variable."""
        if hasattr(values, "keys"):
            return to_assignments(values)
        variables = self.variables
        if len(values) != len(variables):
            raise InputError(
                f"`{name}` needs {len(variables)} values, one for each variable, got {len(values)}"
            )
        return to_assignments(dict(zip(variables, values, strict=True)))

    def _format_size(self) -> str:
        return f", {self.info().edges} edges"

    def _is_drawn_in_notebook(self) -> bool:
        return True
