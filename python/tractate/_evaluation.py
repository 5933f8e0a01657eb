"""Calls the functions of the query language with values in place of text."""

from collections.abc import Iterable, Mapping, Set
from datetime import date
from typing import Any, TypeAlias

import numpy as np

from . import _core, _labels
from ._messages import InputError
from ._numbers import to_exact
from ._options import select_options

Values: TypeAlias = Mapping[str, Any]
"""A number or a state label for each of some variables, by name."""
Event: TypeAlias = Mapping[str, Any]
"""A condition on each of some variables, by name.

A condition is one value; a set, list or tuple of values; `slice(a, b)` or `range(a, b)` for
a <= x < b; or a mapping such as `{">": 3, "!=": 5}`, whose keys are among `=`, `!=`, `<`, `<=`,
`>`, `>=`, `in` and `not in`.
"""

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


def _to_state(value: Any) -> Any:
    """Returns a label as a string, and a number as an exact number."""
    if type(value) is int or isinstance(value, str):
        return value
    # A pandas Interval has the attribute `closed`.
    is_label = isinstance(value, bool | np.bool_ | date) or hasattr(value, "closed")
    return str(_labels.to_label(value)) if is_label else to_exact(value)


def _to_states(name: str, relation: Any, operand: Any) -> list[Any]:
    """Returns the values with which `relation` compares the variable `name`."""
    if relation in _COMPARISONS:
        return [_to_state(operand)]
    if relation not in ("in", "not in"):
        raise InputError(
            f"the relation on {name} must be {', '.join(_COMPARISONS)}, in or not in, "
            f"got {relation!r}"
        )
    if isinstance(operand, str) or not isinstance(operand, Iterable):
        raise InputError(f"{name} {relation} needs a collection of values, got {operand!r}")
    return list(map(_to_state, operand))


def _to_condition(name: str, condition: Any) -> Any:
    """Returns one value, or a dict from relations to lists of values."""
    if type(condition) is int:
        return condition
    if isinstance(condition, slice | range) and condition.step in (None, 1):
        ends = {">=": condition.start, "<": condition.stop}
        condition = {relation: end for relation, end in ends.items() if end is not None}
    elif isinstance(condition, Set | list | tuple | range):
        condition = {"in": condition}
    if not isinstance(condition, Mapping):
        return _to_state(condition)
    return {relation: _to_states(name, relation, value) for relation, value in condition.items()}


def to_assignments(values: Values | None) -> dict[str, Any]:
    """Returns the entries of `values`, with labels as strings and exact numbers."""
    return {} if values is None else {name: _to_state(x) for name, x in dict(values).items()}


def to_event(event: Event | None, keywords: Event | None = None) -> dict[str, Any]:
    """Returns the conditions of both mappings. One that is not a single value is a dict."""
    conditions = {} if event is None else dict(event)
    if keywords:
        if conditions and (repeated := conditions.keys() & keywords):
            raise InputError(f"{min(repeated)} is given two values")
        conditions.update(keywords)
    return {name: _to_condition(name, condition) for name, condition in conditions.items()}


def to_operand(name: str, value: Any) -> "_core._Argument":
    """Returns a model, which is called `name`, or a number as an argument of `call_function`."""
    return (name, value._handle) if hasattr(type(value), "_handle") else to_exact(value)


def to_name_list(variables: Iterable[str]) -> list[str]:
    """Returns the names as a list. A single string is one name."""
    return [variables] if isinstance(variables, str) else list(variables)


def call_function(
    function: str, *arguments: "_core._Argument", given: Event | None = None, **options: Any
) -> Any:
    """Returns the value of a function or an operator of the language.

    Args:
        function: Its name, such as "entropy" or "+".
        *arguments: Each is a result of `to_operand` or `to_event`, a variable name, or a list of
            variable names.
        given: The evidence, which follows `|` in the language.
        **options: The options of `query`. Other entries are ignored.
    """
    selected = select_options("query", options) if options else {}
    return _core.call_function(function, list(arguments), to_event(given), selected)
