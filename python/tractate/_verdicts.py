"""Verdicts, and the witnesses that are their evidence."""

import html
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias

from ._report_base import NamedValues, Report

Outcome: TypeAlias = Literal["holds", "refuted", "undecided"]
Grade: TypeAlias = Literal["certificate", "solver", "exact", "tested", "cited", "none"]

_COLOUR_BY_OUTCOME = {"holds": "#009e73", "refuted": "#d55e00", "undecided": "#8a94a3"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WitnessNode(Report):
    """A node of a circuit.

    Attributes:
        id: The node's index.
        kind: Its kind, such as "sum".
        line: The line of the file that defines it.
    """

    id: int
    kind: str
    line: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Witness(Report):
    """The evidence for a verdict or a refusal. An exact value is a number, and any other a string.

    Attributes:
        nodes: The nodes that violate a property.
        variables: The variables involved.
        state: A value for each of some variables.
        quantities: Named quantities at `state`, or of the entire model. Its key is "values", since
            `values` is a method of every mapping.
        vtree: A vtree as nested pairs, such as "((x0 x1) x2)".
        input: An input for which a layer predicts the label set.
        conflict: Labels whose signs no input gives together.
        multipliers: Positive integers under which the rows of `conflict` cancel.
    """

    nodes: list[WitnessNode] | None = None
    variables: list[str] | None = None
    state: NamedValues[int | Fraction | str] | None = None
    quantities: NamedValues[int | Fraction | str] | None = field(
        default=None, metadata={"key": "values"}
    )
    vtree: str | None = None
    input: list[Fraction] | None = None
    conflict: list[int] | None = None
    multipliers: list[Fraction] | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Verdict(Report):
    """The decision on a claim. It is true if it holds; testing an undecided one raises `Refusal`.

    Attributes:
        verdict: Whether the claim holds, is refuted or is undecided.
        grade: The kind of evidence, or None if it is undecided.
        reason: An explanation.
        witness: The evidence, if there is any.
    """

    verdict: Outcome
    grade: Grade | None
    reason: str
    witness: Witness | None

    def __repr__(self) -> str:
        grade = f" ({self.grade})" if self.grade else ""
        return f"{self.verdict}{grade}: {self.reason}"

    def _repr_html_(self) -> str:
        outcome, reason = html.escape(repr(self)).split(":", 1)
        heading = f'<b style="color: {_COLOUR_BY_OUTCOME[self.verdict]}">{outcome}</b>:{reason}'
        return heading + self._format_html_table("verdict", "grade", "reason")
