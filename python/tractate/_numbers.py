"""Exact and enclosed numbers, and their conversion to and from the library."""

import math
import numbers
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from . import _core
from ._messages import InputError

Exact: TypeAlias = int | Fraction | _core.Number

_PICKLED_DIGITS = 100
# A layered circuit is evaluated in doubles for 9 digits, in double-double for about 20, and far
# more slowly for more. A conversion therefore asks for no more digits than it needs.
_FLOAT_DIGITS = 20
_FORMAT_DIGITS = (9, 17, 40)


def _make_operator(symbol: str, *, reflected: bool = False) -> Callable[["Number", Any], Any]:
    def apply(self: "Number", other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        operands = (to_exact(other), self._core) if reflected else (self._core, to_exact(other))
        return _core.calculate(symbol, *operands)

    return apply


class Number:
    """A result or a weight that is not rational: complex, symbolic, or a real `Interval`."""

    def __init__(self, core: _core.Number) -> None:
        self._core = core

    __add__, __radd__ = _make_operator("+"), _make_operator("+", reflected=True)
    __sub__, __rsub__ = _make_operator("-"), _make_operator("-", reflected=True)
    __mul__, __rmul__ = _make_operator("*"), _make_operator("*", reflected=True)
    __truediv__, __rtruediv__ = _make_operator("/"), _make_operator("/", reflected=True)
    __pow__, __rpow__ = _make_operator("^"), _make_operator("^", reflected=True)

    def __neg__(self) -> Any:
        return 0 - self

    def __eq__(self, other: object) -> bool:
        """Returns whether both numbers have the same closed form."""
        return isinstance(other, Number) and self.exact is not None and self.exact == other.exact

    def __reduce__(self) -> tuple[Any, ...]:
        declarations, (text,) = format_numbers([self])
        return _restore, (declarations + text,)

    def __deepcopy__(self, _: Any) -> "Number":
        return self

    def __hash__(self) -> int:
        return hash(self.exact)

    @property
    def exact(self) -> str | None:
        """The closed form in the query language, or None if none is known."""
        return self._core.format_closed_form()

    def decimal(self, digits: int = 17) -> str:
        """Returns the value, correctly rounded to `digits` significant digits.

        Near a rounding boundary, a number without a closed form has one more digit. A number that
        is known only by bounds has the digits that they determine, or is "nan" if there are none.
        """
        text = self._core.describe(digits)[0]
        if text is None:
            raise TypeError(f"{self} has parameters")
        return text

    def __float__(self) -> float:
        if not self._core.is_real:
            raise TypeError(f"{self} is complex")
        return float(self.decimal(_FLOAT_DIGITS))

    def __complex__(self) -> complex:
        return complex(self.decimal().replace("*I", "j").replace("I", "j"))

    def to_sympy(self) -> Any:
        """Returns the closed form as a SymPy expression, with a real symbol for each parameter."""
        import sympy  # noqa: PLC0415

        if self.exact is None:
            raise TypeError("this number has an enclosure, but no closed form")
        # Placeholders keep SymPy from misreading a parameter called lambda or gamma.
        placeholders = {name: f"_{i}" for i, name in enumerate(self._core.list_parameters())}
        text = re.sub(
            r"[^\W\d]\w*(?![\w(])", lambda name: placeholders.get(name[0], name[0]), self.exact
        )
        symbols = {key: sympy.Symbol(name, real=True) for name, key in placeholders.items()}
        return sympy.sympify(text, symbols)

    _sympy_ = to_sympy

    def __repr__(self) -> str:
        return self.exact or self.decimal()


def _make_comparison(predicate: Callable[[Any], bool]) -> Callable[["Interval", Any], bool]:
    def compare(self: "Interval", other: Any) -> bool:
        lower: Any
        upper: Any
        if isinstance(other, float) and math.isinf(other):
            lower, upper = (0 if end == other else -other for end in self.bounds(1))
        elif isinstance(difference := self - other, Interval):
            lower, upper = difference.bounds(1)
        else:
            return predicate(difference)
        if predicate(lower) != predicate(upper):
            raise ArithmeticError(f"cannot order {self} and {other}: their enclosures overlap")
        return predicate(lower)

    return compare


def _parse_bound(text: str | None) -> Any:
    bound = Decimal(str(text))
    return Fraction(bound) if bound.is_finite() else float(bound)


class Interval(Number):
    """A real number with rigorous bounds.

    The bounds reach any number of digits, unless the query asked for `bounds` on an intractable
    value. Those are fixed, and one of them may be infinite. A comparison is rigorous, and raises
    `ArithmeticError` if it cannot separate the two sides. So does a conversion to `float` if fixed
    bounds do not determine one.

    Attributes:
        method: For the direct result of a query, how its fixed bounds were derived. Otherwise None.
    """

    method: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without a closed form, a pickle keeps only an enclosure of the number."""
        if self.exact is not None:
            return super().__reduce__()
        state = {"method": self.method} if self.method else None
        return _restore_interval, self.bounds(_PICKLED_DIGITS), state

    def bounds(self, digits: int = 17) -> tuple[Fraction, Fraction]:
        """Returns a lower and an upper bound that are accurate to `digits` significant digits.

        An infinite bound is a `float`.
        """
        _, lower, upper = self._core.describe(digits)
        return _parse_bound(lower), _parse_bound(upper)

    @property
    def lower(self) -> Fraction:
        """A lower bound that is accurate to 17 digits, or `-math.inf`."""
        return self.bounds()[0]

    @property
    def upper(self) -> Fraction:
        """An upper bound that is accurate to 17 digits, or `math.inf`."""
        return self.bounds()[1]

    __lt__, __le__ = (
        _make_comparison(lambda difference: difference < 0),
        _make_comparison(lambda difference: difference <= 0),
    )
    __gt__, __ge__ = (
        _make_comparison(lambda difference: difference > 0),
        _make_comparison(lambda difference: difference >= 0),
    )

    def __abs__(self) -> Any:
        lower, upper = self.bounds(1)
        if upper <= 0:
            return -self
        if lower >= 0 or self._core.is_refinable:
            return self
        return _restore_interval(Fraction(0), max(-self.lower, self.upper))

    def __float__(self) -> float:
        if self._core.is_refinable:
            return super().__float__()
        lower, upper = self.bounds(_FLOAT_DIGITS)
        if not math.isclose(lower, upper, rel_tol=2**-52, abs_tol=math.ulp(0)):
            raise ArithmeticError(f"{self} determines no float; use its `lower` and `upper`")
        return float((lower + upper) / 2)

    def __complex__(self) -> complex:
        return complex(float(self))

    def __round__(self, digits: int | None = None) -> Any:
        return round(float(self), digits)

    def __format__(self, specification: str) -> str:
        if not specification:
            return repr(self)
        for digits in _FORMAT_DIGITS:
            _, *ends = self._core.describe(digits)
            lower, upper = (format(Decimal(str(end)), specification) for end in ends)
            if lower == upper:
                return lower
        if not self._core.is_refinable:
            return repr(self)
        return format(Decimal(self.decimal(_FORMAT_DIGITS[-1])), specification)

    def __repr__(self) -> str:
        _, lower, upper = self._core.describe(17)
        return f"Interval({lower}, {upper})"


Result: TypeAlias = Fraction | Number | float
"""An exact or enclosed result. A float is infinite or NaN, unless it is from floating point."""
Weight: TypeAlias = int | Fraction | float | complex | Decimal | Number
"""A number as an argument. A float stands for the fraction that it stores."""


def is_number(value: object) -> bool:
    """Returns whether `value` is a Python, NumPy or tractate number."""
    return isinstance(value, numbers.Number | Number)


def _evaluate(expression: str) -> Any:
    return _core.evaluate_expression(expression, {}, {})


def to_exact(value: Any) -> Exact:
    """Converts a float to the fraction that it stores, and a string to its expression's value."""
    if isinstance(value, int | Fraction):
        return value
    if isinstance(value, Number):
        return value._core
    number = value.item() if hasattr(value, "item") else value
    if isinstance(number, str):
        try:
            number = _evaluate(number)
        except InputError as error:
            raise InputError(f"expected a finite number, got {value!r}") from error
    if isinstance(number, complex):
        return to_exact(to_exact(number.real) + _evaluate("I") * to_exact(number.imag))
    if isinstance(number, float | Decimal) and math.isfinite(number):
        return Fraction(number)
    if isinstance(number, int | Fraction | Number):
        return to_exact(number)
    raise InputError(f"expected a finite number, got {value!r}")


def wrap_number(value: _core.Number) -> Number:
    """Returns an `Interval` for a real number without parameters, and otherwise a `Number`."""
    return Interval(value) if value.is_real and not value.list_parameters() else Number(value)


@numbers.Rational.register
class _ReducedTerms:
    """A `Rational` from which `Fraction` copies the terms, without its quadratic-time gcd."""

    __slots__ = ("denominator", "numerator")
    numerator: int
    denominator: int


def make_reduced_fraction(numerator: int, denominator: int) -> Fraction:
    """Returns the fraction of two coprime integers, of which `denominator` is positive."""
    terms: Any = _ReducedTerms()
    terms.numerator, terms.denominator = numerator, denominator
    return Fraction(terms)


# Pickles refer to these two functions by their module and name.
def _restore(text: str) -> Any:
    return _evaluate(text)


def _restore_interval(lower: Fraction, upper: Fraction) -> Any:
    return _core.make_interval(*(None if isinstance(end, float) else end for end in (lower, upper)))


def format_numbers(values: list[Any]) -> tuple[str, list[str]]:
    """Returns the declarations of the parameters of `values`, and each value's expression."""
    declarations: dict[str, str] = {}
    texts = []
    for value in values:
        if isinstance(value, Number):
            declarations |= value._core.list_parameters()
            if value.exact is None:
                raise InputError(f"expected a number with a closed form, got {value}")
            texts.append(value.exact)
        else:
            # Decimal avoids Python's limit on the digits of an int that is converted to text.
            numerator, denominator = Decimal(value.numerator), Decimal(value.denominator)
            texts.append(f"{numerator}/{denominator}".removesuffix("/1"))
    return "".join(f"parameter {text}; " for text in declarations.values()), texts


def parameter(name: str, lower: Weight | None = None, upper: Weight | None = None) -> Number:
    """Makes a symbolic weight.

    Args:
        name: An identifier. Parameters are matched by name.
        lower: The inclusive lower end of its range, or None for no limit.
        upper: The inclusive upper end of its range, or None for no limit.

    Returns:
        The parameter, which supports arithmetic with numbers and circuits.

    Raises:
        InputError: If `name` is not an identifier, or the range is empty.
    """
    low, high = (None if end is None else to_exact(end) for end in (lower, upper))
    return _core.make_parameter(name, low, high)
