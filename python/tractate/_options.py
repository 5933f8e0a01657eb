"""Converts Python arguments to the inputs and option values of the C++ API.

Each option is declared once, in a C++ option table. scripts/generate_python_api.py copies the
tables into the signatures and docstrings that have a "Generated options" comment.
"""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays, _core
from ._messages import InputError
from ._report_base import Report


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OptionInfo(Report):
    """A row of an option table. See `Option` in base/options.hpp for its fields."""

    name: str
    type: str
    description: str
    default: Any
    default_text: str
    value_name: str
    choices: list[str]
    range: tuple[float, float] | None


def to_input(
    value: Any, name: str, convert: Callable[[Any, str], Any] = _arrays.to_exact_table
) -> "_core._Input":
    """Returns None, a path, or a model or `convert(value, ...)` with its name for messages."""
    if value is None or _arrays.is_path(value):
        return None if value is None else _arrays.to_path_string(value)
    label = f"<{name}>"
    if isinstance(value, _core.Table):
        return label, value
    return label, value._handle if hasattr(type(value), "_handle") else convert(value, label)


def to_flag(value: Any, name: str) -> bool:
    """Returns the argument `name` as a bool. Raises `InputError` for a value of another type."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be True or False, got {value!r}")
    return bool(value)


def _is_given(value: Any) -> bool:
    return value != "" if isinstance(value, str) else value is not None


def _convert_option(name: str, option_type: str, value: Any) -> Any:
    if option_type == "input":
        return to_input(value, name)
    if option_type == "flag":
        return to_flag(value, name)
    if option_type == "mapping" and isinstance(value, Mapping):
        return [f"{key}={entry}" for key, entry in value.items()]
    if option_type == "list":
        return value.split(",") if isinstance(value, str) else list(map(str, value))
    if option_type == "shape" and np.ndim(value) == 1:
        return "x".join(map(str, value))
    # The option table parses numbers from text, and checks their range.
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if "\0" in text:
        raise InputError(f"`{name}` cannot contain a null character, got {text!r}")
    return text


@functools.cache
def _get_option_types(operation: str) -> dict[str, str]:
    return {option.name: option.type for option in _core.describe_options()[operation]}


def select_options(operation: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the converted `arguments` that are options of `operation` and are not None or "".

    Args:
        operation: The name of a command, such as "train".
        arguments: A function's arguments, as `locals()` gives them.
    """
    return {
        name: _convert_option(name, option_type, arguments[name])
        for name, option_type in _get_option_types(operation).items()
        if _is_given(arguments.get(name))
    }
