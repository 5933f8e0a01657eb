"""The label sets that a linear output layer can predict, and the DFT layer."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from numpy.typing import NDArray

from . import _arrays, _core
from ._arrays import Data, Path
from ._numbers import Result
from ._options import select_options, to_input
from ._report_base import Report
from ._verdicts import Verdict


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LabelSetVerdict(Verdict):
    """Whether a label set is argmaxable, that is, predicted for some input.

    Attributes:
        labels: The set.
        radius: Its Chebyshev radius, if that was requested.
        ideal: From `run_dft`, the verdict for the unrounded matrix without slack columns.
    """

    labels: list[int]
    radius: Result | None = None
    ideal: "LabelSetVerdict | None" = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ArgmaxSummary(Report):
    """The number of label sets with each outcome.

    Attributes:
        argmaxable: The number of argmaxable sets.
        unargmaxable: The number of unargmaxable sets.
        undecided: The number of sets that timed out.
        interval: For sampled sets, a 95% confidence interval for the argmaxable fraction.
        general_position: For enumerated sets, their number for a layer in general position.
    """

    argmaxable: int
    unargmaxable: int
    undecided: int
    interval: tuple[float, float] | None = None
    general_position: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Argmaxability(Report):
    """The result of `argmax` or `run_dft`. It is true if all sets are argmaxable.

    Attributes:
        labels: The layer's number of labels.
        features: Its number of inputs.
        summary: The counts of `results`.
        results: The verdict for each label set.
        box_of_radii: With radii, the bound on each coordinate of a ball's centre.
        type: From `run_dft`, the floating-point type that the matrix was rounded to.
        ideal_summary: From `run_dft`, the counts for the unrounded matrix.
    """

    labels: int
    features: int
    summary: ArgmaxSummary
    results: list[LabelSetVerdict]
    box_of_radii: Fraction | None = None
    type: Literal["float32", "float64"] | None = None
    ideal_summary: ArgmaxSummary | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DftClassifier(Report):
    """A classifier that `run_dft` trained, scored on the held-out tenth of its examples.

    Attributes:
        output: The path of its checkpoint.
        parameters: The number of learned weights.
        f1: The F1 score.
        f1_at_3: The F1 score of the three highest logits.
    """

    output: str
    parameters: int
    f1: float
    f1_at_3: float


def _format_label_sets(sets: Iterable[Iterable[int]], _: str) -> bytes:
    lines = (" ".join(str(operator.index(label)) for label in labels) + "\n" for labels in sets)
    return "".join(lines).encode()


def _to_label_input(sets: Data, is_matrix: bool) -> "_core._Input":
    return to_input(sets, "sets", _arrays.to_table if is_matrix else _format_label_sets)


def argmax(
    weights: Data,
    sets: Iterable[Iterable[int]] | Data = None,
    *,
    box: int | Fraction | float | str | None = None,
    # Generated options: argmax
    label_matrix: bool = False,
    at_most: int | None = None,
    samples: int | None = None,
    radius: bool = False,
    tensor: str | None = None,
    bias: Data = None,
    bias_tensor: str | None = None,
    no_bias: bool = False,
    softmax: bool = False,
    resume: Path | None = None,
    plot: Path | None = None,
    certificate: Path | None = None,
    header: bool | None = None,
    digits: int | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Argmaxability:
    """Decides which label sets a linear sigmoid or softmax layer can predict.

    Args:
        weights: The matrix of shape (labels, features), or the path of a table or a checkpoint.
        sets: The label sets, each as label indices or, with `label_matrix`, as a row of 0 and 1.
            Without it and `at_most`, all classes or all argmaxable sets are listed.
        box: A bound on the absolute value of each input coordinate.
        label_matrix: The label sets are rows with a 0 or 1 for each label.
        at_most: Decide all sets of at most this many labels. Range: 0 to 10,000.
        samples: Decide only this many of those sets, drawn at random. Range: 1 to 1,000,000.
        radius: Enclose each Chebyshev radius.
        tensor: The name of the weight tensor in a .safetensors file.
        bias: The bias, with one value for each label.
        bias_tensor: The name of the bias tensor in a .safetensors file. Default: X.bias for
            X.weight.
        no_bias: The layer has no bias, even if the checkpoint has one.
        softmax: The layer is a softmax, in which one class wins.
        resume: A journal that records the results, and from which a run resumes.
        plot: Draw the decision regions of a layer with two features.
        certificate: Save the proof, for tractate verify.
        header: Whether a table's first row names its columns. Default: detected.
        digits: The number of significant digits of a decimal. Range: 1 to 100,000. Default: 17.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.

    Returns:
        A verdict for each set in `results`, with a witness.

    Raises:
        InputError: If a label is out of range, or options conflict.
    """
    options = select_options("argmax", locals())
    return _core.argmax(to_input(weights, "weights"), _to_label_input(sets, label_matrix), options)


def dft(
    labels: int, active: int, slack: int = 0, *, single: bool = True, seed: int = 0
) -> NDArray[Any]:
    """Builds the DFT output layer, whose ideal matrix can predict every sparse label set.

    Args:
        labels: The number of labels.
        active: The maximum number of labels in a set.
        slack: The number of additional random columns.
        single: Whether to round to float32 instead of float64.
        seed: The seed of the random columns.

    Returns:
        The matrix, of shape (labels, 2 * active + 1 + slack).
    """
    dtype = "float32" if single else "float64"
    options = select_options("dft", {**locals(), "type": dtype, "seed": seed if slack else None})
    return _core.make_dft_matrix(options).astype(dtype, copy=False)


def run_dft(
    labels: int,
    active: int,
    sets: Iterable[Iterable[int]] | Data = None,
    *,
    # Generated options: dft
    slack: int = 0,
    type: Literal["float32", "float64"] | None = None,
    label_matrix: bool = False,
    at_most: int | None = None,
    samples: int | None = None,
    radius: bool = False,
    train: Data = None,
    epochs: int | None = None,
    output: Path | None = None,
    header: bool | None = None,
    digits: int | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Argmaxability | DftClassifier:
    """Checks label sets against the DFT layer, or trains a classifier, as `tractate dft` does.

    Args:
        labels: The number of labels.
        active: The maximum number of labels in a set.
        sets: The label sets, as for `argmax`.
        slack: The number of additional random columns. Range: 0 to 16,777,216.
        type: The floating-point type of the matrix. Default: float32.
        label_matrix: The label sets are rows with a 0 or 1 for each label.
        at_most: Decide all sets of at most this many labels. Range: 0 to 10,000.
        samples: Decide only this many of those sets, drawn at random. Range: 1 to 1,000,000.
        radius: Enclose each Chebyshev radius.
        train: Train a classifier on this table, with a row for each label set.
        epochs: The maximum number of epochs. Range: 0 to 1,000,000,000. Default: 200.
        output: The matrix as .npy, or the classifier as .safetensors.
        header: Whether a table's first row names its columns. Default: detected.
        digits: The number of significant digits of a decimal. Range: 1 to 100,000. Default: 17.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.

    Returns:
        The verdicts for the rounded and the ideal matrix or, with `train`, the classifier's scores.

    Raises:
        InputError: If a label is out of range, or options conflict.
    """
    return _core.run_dft(_to_label_input(sets, label_matrix), select_options("dft", locals()))
