"""The typed results of queries, and of the other methods of a model."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from ._numbers import Result
from ._report_base import NamedValues, Report


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapResult(Report):
    """A most probable explanation (MPE).

    Attributes:
        value: The probability of `state` given the evidence.
        state: The label or real value of each variable.
        optimal: Whether `state` is proved optimal.
        upper_bound: If it is not, a bound on the probability of every state.
        density: Whether `value` is a density.
        unnormalized: Whether `value` is a weight, since the model is too large to normalise.
    """

    value: Result
    state: NamedValues[int | bool | str | float | Fraction]
    optimal: bool
    upper_bound: Result | None = None
    density: bool = False
    unnormalized: bool = False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(Report):
    """A Monte Carlo estimate of an intractable value. It is not rigorous, and `float` converts it.

    Attributes:
        estimate: The estimated value.
        interval: A confidence interval, which need not contain the true value.
        grade: Always "tested".
        method: The estimator and the confidence level.
        samples: The number of samples.
    """

    estimate: float
    interval: tuple[float, float]
    grade: Literal["tested"]
    method: str
    samples: int

    def __float__(self) -> float:
        return self.estimate


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Perturbation(Report):
    """The smallest perturbation of a point that changes the sign of a function.

    Attributes:
        distance: The infimum of the distances of the states with another sign, if `optimal`, and
            otherwise an upper bound on it. It is `math.inf` if no such state is known.
        optimal: Whether `distance` is proved to be the infimum.
        lower_bound: If it is not, a lower bound on the infimum.
        attained: Whether the sign changes at exactly `distance`, and not only beyond it.
        state: A state with another sign. An exact value is a number, and any other a string.
        value: The value of the function at `state`.
    """

    distance: Result
    optimal: bool
    lower_bound: Result | None = None
    attained: bool | None = None
    state: NamedValues[int | Fraction | str] | None = None
    value: Result | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PlanStep(Report):
    """One operation that a query executed.

    Attributes:
        operation: What it computed.
        inputs: The indices of the earlier steps that it used.
        needs: The structural properties that it requires.
        size: The size of its result or its work, in `unit`.
        unit: A unit such as "edges" or "multiplications".
        cost: Its complexity, in terms of the sizes of its inputs.
        seconds: Its running time.
    """

    operation: str
    inputs: list[int]
    needs: str
    size: int
    unit: str
    cost: str
    seconds: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Report):
    """The result of `query` with `explain`.

    Attributes:
        value: What `query` returns without `explain`.
        plan: The steps, in the order of their execution.
    """

    value: Any
    plan: list[PlanStep]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelInfo(Report):
    """The kind and the size of a model.

    Attributes:
        format: Always "memory", where the command gives the format of its file.
        kind: The model class, such as "monotone", "sos" or "generating".
        variables: The number of variables.
        nodes: The number of nodes. A layered circuit is counted before squaring.
        edges: The number of edges.
        sums: For a scalar circuit, the number of sum nodes.
        products: For a scalar circuit, the number of product nodes.
        leaves: For a scalar circuit, the number of leaves.
        depth: For a scalar circuit, the length of its longest path.
        parameters: For a layered circuit, the number of weights.
        layers: For a layered circuit, the number of layers.
        squares: For a layered circuit, the number of squared components.
        shape: For a layered circuit, the image shape, which is empty for other data.
        parts: For a generating model, the number of component models that each function has made.
        matrix_entries: For a generating model, the total size of its matrices.
        networks: For a derived layered circuit, the number of trained networks that it stores.
        factors: For a derived layered circuit, the number of networks in its product.
        masks: For a derived layered circuit, the number of its functions of one variable.
        hidden_variables: For a derived layered circuit, the number of variables summed out.
        names: The name of each variable.
        domains: The domain of each variable.
    """

    format: str
    kind: str
    variables: int
    nodes: int
    edges: int
    sums: int | None = None
    products: int | None = None
    leaves: int | None = None
    depth: int | None = None
    parameters: int | None = None
    layers: int | None = None
    squares: int | None = None
    shape: list[int] | None = None
    parts: NamedValues[int] | None = None
    matrix_entries: int | None = None
    networks: int | None = None
    factors: int | None = None
    masks: int | None = None
    hidden_variables: int | None = None
    names: list[str]
    domains: list[str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(Report):
    """A comparison of floating-point log-probabilities with rigorous enclosures.

    Attributes:
        rows: The number of leading rows that were compared.
        largest_error: A bound on their error, in nats.
        row: The index of the row that has this bound.
    """

    rows: int
    largest_error: float
    row: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Likelihood(Report):
    """The result of `Model.evaluate`.

    Attributes:
        mean_log_likelihood: The mean over the rows, in nats.
        count: The number of rows.
        arithmetic: How the values were computed.
        density: Whether a variable is real, which makes the probabilities densities.
        rows: Each row's log-probability or, in exact arithmetic, its probability.
        zero_probability_rows: The number of rows of probability 0.
        mean_of_other_rows: The mean without those rows, if there are any.
        bits_per_dimension: For discrete data in floating point, the bits per observed value.
        audit: The comparison with enclosures, if it was requested.
    """

    mean_log_likelihood: Result
    count: int
    arithmetic: Literal["exact", "floating point"]
    density: bool
    rows: list[Result]
    zero_probability_rows: int
    mean_of_other_rows: float | None = None
    bits_per_dimension: float | None = None
    audit: Audit | None = None
