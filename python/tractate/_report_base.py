"""The base class of all results, and their display as text and as HTML."""

import dataclasses
import html
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._messages import Refusal
from ._numbers import Number, format_numbers

_MAX_DISPLAYED_ITEMS = 30
_MAX_DISPLAYED_CHARACTERS = 400
_MAX_INLINE_CHARACTERS = 40

ValueT = TypeVar("ValueT")


class Report(Mapping[str, Any]):
    """A result, whose fields are both attributes and the entries of a read-only mapping.

    The fields have the names of the keys in the corresponding command's JSON. An optional field
    that does not apply is None or empty, and is not a key.

    A report is true if its verdict holds or, if it has none, if all verdicts in it hold. Testing
    the truth of an undecided verdict raises `Refusal`.
    """

    _fields: dict[str, Any]

    def __post_init__(self) -> None:
        fields = vars(self)["_fields"] = {}
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            is_absent = value is None and field.default is None
            is_empty = field.default_factory is not dataclasses.MISSING and len(value) == 0
            if not is_absent and not is_empty:
                fields[field.metadata.get("key", field.name)] = value

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A pickle of an untyped report has only `_fields`.
        if dataclasses.is_dataclass(self) and state.keys() == {"_fields"}:
            vars(self).update(state["_fields"])

    def to_dict(self) -> dict[str, Any]:
        """Returns a deep copy of the entries that `json.dumps` accepts.

        An exact number becomes a string such as "3/5", and a number without a closed form becomes
        a string of 17 significant digits, or its "lower" and "upper" if only those are known. A
        non-finite float becomes "inf", "-inf" or "nan". The `model` of a `Fit` is omitted.
        """
        return {
            key: _to_json_value(value)
            for key, value in self.items()
            if not hasattr(type(value), "_handle")
        }

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    if not TYPE_CHECKING:  # A type checker then accepts only the declared fields.

        def __getattr__(self, key: str) -> Any:
            if key.startswith("_") or key not in self._fields:
                raise AttributeError(f"{type(self).__name__} has no field {key!r}")
            return self._fields[key]

    def __bool__(self) -> bool:
        if self.get("verdict") == "undecided":
            raise Refusal("the verdict is undecided: " + self.get("reason", "the bounds differ"))
        results = self.get("results")
        verdicts = [
            value
            for value in (results if isinstance(results, list) else self._fields.values())
            if isinstance(value, Report) and "verdict" in value
        ]
        # A refuted verdict decides the conjunction even if another one is undecided.
        if any(report.get("verdict") == "refuted" for report in (self, *verdicts)):
            return False
        return all(verdicts)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        entries = (
            f"{key!r}: {_format_text(value) if isinstance(value, Fraction) else repr(value)}"
            for key, value in self.items()
        )
        return "{" + ", ".join(entries) + "}"

    def _format_html_table(self, *hidden_keys: str) -> str:
        style = 'style="text-align: left; vertical-align: top"'
        rows = (
            f"<tr><th {style}>{html.escape(key)}</th><td {style}>{_format_html(value)}</td></tr>"
            for key, value in self.items()
            if key not in hidden_keys and value is not None and value != []
        )
        return f"<table>{''.join(rows)}</table>"

    def _repr_html_(self) -> str:
        return self._format_html_table()


class NamedValues(Report, Generic[ValueT]):
    """A read-only mapping whose keys are data, such as variable names, and also attributes."""

    def __init__(self, values: Mapping[str, ValueT] | None = None) -> None:
        self._fields = {} if values is None else dict(values)

    if TYPE_CHECKING:

        def __getitem__(self, key: str) -> ValueT: ...
        def __getattr__(self, key: str) -> ValueT: ...


def _to_json_value(value: Any) -> Any:
    if isinstance(value, Report):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: _to_json_value(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json_value, value))
    if isinstance(value, Fraction):
        _, (text,) = format_numbers([value])
        return text
    if isinstance(value, Number):
        decimal, lower, upper = value._core.describe(17)
        is_bounded = not value._core.is_refinable and lower is not None
        return {"lower": lower, "upper": upper} if is_bounded else value.exact or decimal
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _needs_block(value: Any) -> bool:
    is_long_text = isinstance(value, str) and len(value) > _MAX_INLINE_CHARACTERS
    return is_long_text or isinstance(value, Report | list)


def _format_html(value: Any) -> str:
    if isinstance(value, Report):
        if "verdict" in value or any(map(_needs_block, value._fields.values())):
            return value._repr_html_()
        return ", ".join(f"<i>{html.escape(key)}</i> {_format_html(value[key])}" for key in value)
    if isinstance(value, list) and any(map(_needs_block, value)):
        items = [_format_html(item) for item in value[:_MAX_DISPLAYED_ITEMS]]
        if len(value) > len(items):
            items.append(f"and {len(value) - len(items)} more")
        return "".join(f"<div>{item}</div>" for item in items)
    text = _format_text(value)
    is_short = len(text) < _MAX_DISPLAYED_CHARACTERS
    return html.escape(text if is_short else text[:_MAX_DISPLAYED_CHARACTERS] + "…")


def _format_text(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(_format_text, value)) + "]"
    if isinstance(value, Fraction) and max(abs(value.numerator), value.denominator) > 10**40:
        return f"{Decimal(value.numerator) / Decimal(value.denominator):.17g}…"
    return str(value)
