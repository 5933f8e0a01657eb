"""Bounds on matrix ranks and circuit sizes, and the checker of their certificates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from . import _arrays, _core
from ._arrays import Data, Path
from ._models import Model
from ._numbers import Result
from ._options import select_options, to_input
from ._report_base import NamedValues, Report
from ._verdicts import Grade, Outcome, Verdict


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RankBounds(Report):
    """The result of `rank`.

    Attributes:
        lower: A lower bound on the rank.
        upper: An upper bound on the rank.
        grade: The kind of evidence for the bounds.
        verdict: "holds" if the bounds are equal, and otherwise "undecided".
        rows: The number of rows of the matrix.
        columns: Its number of columns.
        lower_reason: The argument for `lower`.
        upper_reason: The argument for `upper`.
    """

    lower: int
    upper: int
    grade: Grade
    verdict: Outcome
    rows: int
    columns: int
    lower_reason: str
    upper_reason: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClassBounds(Report):
    """Bounds on the number of products that a function's circuits need in one model class.

    Attributes:
        lower: The lower bound. It is `math.inf` if the class has no such circuit.
        upper: The size of the smallest circuit found, or None.
        grade: The kind of evidence for the bounds.
        width: Over all vtrees, a number of products that some vtree node needs.
        balanced: Over all vtrees, the minimum rank of a balanced partition.
        upper_at_cut: With a cut, the number of products at the root.
        vertices: For spanning trees, the number of vertices of the subgraph that gives `lower`.
        trees: The number of its spanning trees.
        rectangle: The maximum number of those that one product can hold.
    """

    lower: int | float | None
    upper: int | None
    grade: Grade
    width: int | None = None
    balanced: int | None = None
    upper_at_cut: int | None = None
    vertices: int | None = None
    trees: int | None = None
    rectangle: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CutBounds(ClassBounds):
    """The bounds at a cut, which have the key "upper_at_cut" even if no circuit was found."""

    upper_at_cut: int | None = field()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Gap(Report):
    """A proof that one model class has a smaller circuit than any circuit of another.

    Attributes:
        small: The class with the smaller circuit.
        large: The other class.
        only_at_cut: Whether the gap is only in the number of products at the cut.
    """

    small: str
    large: str
    only_at_cut: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelVerdict(Verdict):
    """Whether a distribution is a DPP with a kernel of one class.

    Attributes:
        solver: Z3's answer, whatever decided the verdict.
        kernel: The rows of such a kernel, if one was found.
        rounded: Whether its entries approximate algebraic numbers of a degree above 2.
    """

    solver: Outcome
    kernel: list[list[Result]] | None = None
    rounded: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Separation(Verdict):
    """The result of `separate` or `search`. It holds if there is a gap, or with `dpp` a kernel.

    Attributes:
        function: The name of the function or, after a search, its expression.
        variables: Its number of variables.
        trials: After a search, the number of functions tried.
        vtrees: Whether the bounds hold for all vtrees, or for those with `cut`.
        cut: The variables on one side of the root.
        bounds: The bounds of each model class.
        gaps: The gaps between all pairs of classes.
        lemmas: What the checker trusts.
        limit: The limit that ended the search early.
        generating_products: With `dpp`, the number of products in the generating circuit.
        matrix: With `dpp`, whether the kernels are L-ensembles or marginal kernels.
        kernels: With `dpp`, a verdict for "symmetric", "hermitian", "real" and "complex".
    """

    function: str
    variables: int
    trials: int | None = None
    vtrees: Literal["all", "cut"] | None = None
    cut: list[str] | None = None
    bounds: NamedValues[ClassBounds] = field(default_factory=NamedValues)
    gaps: list[Gap] | None = None
    lemmas: list[str] | None = None
    limit: str | None = None
    generating_products: int | None = None
    matrix: Literal["L", "K"] | None = None
    kernels: NamedValues[KernelVerdict] = field(default_factory=NamedValues)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Verification(Verdict):
    """The result of `verify`.

    Attributes:
        statements: What the certificate proves.
        lemmas: What the checker trusts.
    """

    statements: list[str]
    lemmas: list[str]


def rank(
    matrix: Data,
    kind: Literal["rational", "nonnegative", "sqrt"] = "rational",
    *,
    # Generated options: rank
    certificate: Path | None = None,
    header: bool | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> RankBounds:
    """Bounds the rank, the non-negative rank or the square-root rank of a matrix.

    Args:
        matrix: The entries, as exact numbers, or the path of a table.
        kind: Which rank to bound.
        certificate: Save the proof, for tractate verify.
        header: Whether a table's first row names its columns. Default: detected.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.

    Returns:
        The `lower` and `upper` bounds. After a timeout they are the best so far.

    Raises:
        InputError: If an entry is missing or irrational, or negative unless `kind` is "rational".
        Refusal: If the matrix exceeds the size limit.
    """
    return _core.rank(to_input(matrix, "matrix"), select_options("rank", locals()))


def separate(
    function: str | Model | Data,
    *,
    # Generated options: separate
    size: int | None = None,
    graph: Data = None,
    cut: Sequence[str] | str | None = None,
    dpp: bool = False,
    smt2: Path | None = None,
    output: Path | None = None,
    certificate: Path | None = None,
    header: bool | None = None,
    assume_valid: bool = False,
    vtree: Path | None = None,
    variables: int | None = None,
    weights: Path | None = None,
    trees: int | None = None,
    missing: str | None = None,
    dialect: Literal["c2d", "d4", "cachet", "competition", "pyagrum", "pgmpy"] | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Separation:
    """Bounds the size of a function's circuits in each model class, or searches for a DPP kernel.

    Args:
        function: The name of a family, a model, a table of 2^n values, or the path of either.
        size: The size of the family, or of its graph. Range: 1 to 16,777,216.
        graph: matching, cycle, cubic, expander, petersen, or a table of edges.
        cut: Consider only vtrees whose root separates these variables from the others.
        dpp: Search for a DPP kernel instead.
        smt2: Save the problems that Z3 was given in the search for a kernel.
        output: The directory for the smallest circuit of each class.
        certificate: Save the proof, for tractate verify.
        header: Whether a table's first row names its columns. Default: detected.
        assume_valid: Accept a generating model whose validity is undecided.
        vtree: The circuit's vtree.
        variables: The number of variables, which a d4 file needs. Range: 0 to 16,777,216.
        weights: Literal weights, in lines such as "-3 0.25".
        trees: The number of XGBoost boosting rounds to use. Minimum: 1. Default: all.
        missing: The input value that takes an XGBoost model's default branches.
        dialect: The dialect of an NNF, weights or UAI file.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.

    Returns:
        The `bounds` of each class or, with `dpp`, the verdicts on the `kernels`.

    Raises:
        InputError: If an option does not apply to `function`.
        Refusal: If `function` exceeds a size limit.
    """
    return _core.separate(to_input(function, "function"), select_options("separate", locals()))


def search(
    *,
    # Generated options: search
    small: Literal["monotone", "signed", "squared", "complex", "sos"] = "monotone",
    large: Literal["monotone", "signed", "squared", "complex", "sos"] = "squared",
    size: int = 6,
    trials: int = 2000,
    output: Path | None = None,
    certificate: Path | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Separation:
    """Searches for a function with a large gap in circuit size between two model classes.

    Args:
        small: The class with the small circuit.
        large: The class that needs a large circuit.
        size: The number of binary variables. Range: 2 to 16,777,216.
        trials: The number of functions to try. Range: 1 to 1,000,000,000.
        output: Save the best function.
        certificate: Save the proof, for tractate verify.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.

    Returns:
        The best `function` found, with its `bounds`.

    Raises:
        InputError: If an option is out of range.
    """
    return _core.search(select_options("search", locals()))


def verify(
    certificate: Path,
    about: Model | Data = None,
    *,
    # Generated options: verify
    tensor: str | None = None,
    bias: Data = None,
    bias_tensor: str | None = None,
    no_bias: bool = False,
    header: bool | None = None,
    assume_valid: bool = False,
    vtree: Path | None = None,
    variables: int | None = None,
    weights: Path | None = None,
    trees: int | None = None,
    missing: str | None = None,
    dialect: Literal["c2d", "d4", "cachet", "competition", "pyagrum", "pgmpy"] | None = None,
    timeout: float | None = None,
) -> Verification:
    """Checks a certificate with the independent checker.

    Args:
        certificate: The path of a certificate from `rank`, `separate`, `search` or `argmax`.
        about: The matrix, graph, model or layer that the certificate must be about.
        tensor: The name of the weight tensor in a .safetensors file.
        bias: The bias, with one value for each label.
        bias_tensor: The name of the bias tensor in a .safetensors file. Default: X.bias for
            X.weight.
        no_bias: The layer has no bias, even if the checkpoint has one.
        header: Whether a table's first row names its columns. Default: detected.
        assume_valid: Accept a generating model whose validity is undecided.
        vtree: The circuit's vtree.
        variables: The number of variables, which a d4 file needs. Range: 0 to 16,777,216.
        weights: Literal weights, in lines such as "-3 0.25".
        trees: The number of XGBoost boosting rounds to use. Minimum: 1. Default: all.
        missing: The input value that takes an XGBoost model's default branches.
        dialect: The dialect of an NNF, weights or UAI file.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.

    Returns:
        The verdict, with the `statements` that are proved.

    Raises:
        InputError: If the file is not a certificate.
    """
    options = select_options("verify", locals())
    return _core.verify(_arrays.to_path_string(certificate), to_input(about, "about"), options)
