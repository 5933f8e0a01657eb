"""Training, with its results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _arrays, _core, _frames
from ._arrays import Data, Path
from ._models import Model
from ._options import select_options, to_input
from ._report_base import NamedValues, Report


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Epoch(Report):
    """The scores of one epoch of training, as mean log-likelihoods in nats.

    Attributes:
        epoch: Its number, from 1.
        training: The mean score of the batches, each taken before its step.
        validation: The score of the validation rows, if there are any.
    """

    epoch: int
    training: float
    validation: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Report):
    """The result of `fit`.

    Attributes:
        model: The model of the best epoch by validation, or else of the last epoch.
        output: The path of the saved model, or None.
        parameters: The number of parameters.
        rows_per_second: The throughput of the training steps.
        mean_log_likelihood: The model's score on the training rows, in nats.
        bits_per_dimension: The same in bits per observed value, unless a variable is real.
        validation_log_likelihood: The model's score on the validation rows, if there are any.
        best_epoch: The number of the epoch with that score, from 1.
        epochs: The number of epochs that were run.
        curve: The learning curve as an SVG document.
        columns: The type of each variable.
        settings: The hyperparameters with their defaults filled in, by hyphenated option name.
        history: The scores of each epoch.
    """

    model: Model
    output: str | None
    parameters: int
    rows_per_second: float
    mean_log_likelihood: float
    bits_per_dimension: float | None = None
    validation_log_likelihood: float | None = None
    best_epoch: int | None = None
    epochs: int
    curve: str
    columns: NamedValues[Literal["categorical", "integer", "real"]]
    settings: NamedValues[Any]
    history: list[Epoch]

    def __repr__(self) -> str:
        return f"{self.model}, of mean log-likelihood {self.mean_log_likelihood:.6g}"

    def _repr_html_(self) -> str:
        return self.curve + self._format_html_table("curve", "history", "settings")


def fit(
    data: Data,
    *,
    valid: Data = None,
    callback: Callable[[Epoch], bool | None] | None = None,
    # Generated options: train
    output: Path | None = None,
    columns: Mapping[Any, Literal["categorical", "integer", "real", "ignore"]] | None = None,
    header: bool | None = None,
    tensor_cores: bool = True,
    resume: bool = False,
    curve: Path | None = None,
    kind: Literal[
        "monotone", "squared", "complex", "sos", "product", "qpc", "dpp", "pgc", "simplepgc"
    ]
    | None = None,
    vtree: Path | None = None,
    epochs: int | None = None,
    structure: Literal[
        "quad-tree",
        "quad-graph",
        "poon-domingos",
        "random-binary",
        "balanced",
        "linear",
        "chow-liu",
        "vtree",
    ]
    | None = None,
    layer: Literal["cp", "cp-t", "cp-shared", "tucker"] | None = None,
    input: Literal["categorical", "embedding", "binomial", "gaussian", "spline"] | None = None,
    units: int | None = None,
    squares: int | None = None,
    monotone_units: int | None = None,
    repetitions: int | None = None,
    hidden_units: int | None = None,
    growths: int | None = None,
    states: int | None = None,
    intervals: int | None = None,
    shape: Sequence[int] | str | None = None,
    batch: int | None = None,
    rate: float | None = None,
    holdout: float | None = None,
    patience: int | None = None,
    optimizer: Literal["adam", "em"] | None = None,
    anneal: int | None = None,
    pseudocount: float | None = None,
    variance_floor: float | None = None,
    group_size: int | None = None,
    components: int | None = None,
    rank: int | None = None,
    decay: float | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
) -> Fit:
    """Learns a circuit or a mixture of DPPs by maximum likelihood, as `tractate train` does.

    The data choose every hyperparameter that is None. Progress is logged at the level INFO.

    Args:
        data: The training rows. One-dimensional data is one column.
        valid: The validation rows, for early stopping.
        callback: Called after each epoch with its scores. If it returns True, training ends
            normally. An exception from it propagates.
        output: The model file, beside which the checkpoint is written.
        columns: A column's type, in place of the inferred one.
        header: Whether a table's first row names its columns. Default: detected.
        tensor_cores: Multiply matrices in TF32 on a GPU.
        resume: Continue from the checkpoint beside the model file.
        curve: The file for the learning curve. Default: beside the model file.
        kind: The model class. Default: monotone.
        vtree: A vtree to use as the region graph.
        epochs: The maximum number of epochs. Range: 0 to 1,000,000,000. Default: until early
            stopping.
        structure: The region graph. Default: quad-tree for images, else chow-liu.
        layer: The factorization of each sum-product layer. Default: cp-t for hidden-state trees on
            categorical inputs, else cp.
        input: The family of the input distributions. Default: by each column's type.
        units: The number of units for each region. Range: 1 to 16,384. Default: 16 to 64, by the
            number of rows.
        squares: The number of squared circuits that are summed. Range: 1 to 256. Default: 4 for
            sos, else 1.
        monotone_units: The number of units in the monotone factor of the kind product. Range: 1 to
            16,384. Default: 4.
        repetitions: The number of random binary trees, as in a RAT-SPN. Range: 1 to 1,000. Default:
            1.
        hidden_units: The hidden width of the neural networks of a QPC. Range: 2 to 4,096. Default:
            64.
        growths: The number of times that the circuit is pruned and doubled, one annealing period
            apart, to reach its units. Range: 0 to 14. Default: 0.
        states: The number of states of each discrete variable, if the data lack the highest. Range:
            1 to 32,767.
        intervals: The number of intervals of each spline. Range: 1 to 256. Default: 32.
        shape: The shape of an image, if the file does not give it.
        batch: The batch size; 0 for full-batch training. Range: 0 to 4,294,967,294. Default: by the
            number of rows.
        rate: The learning rate of Adam, or the step size of EM. Range: 1e-30 to 1e+38. Default: by
            the kind and the optimizer.
        holdout: The fraction of the rows that is held out for validation. Range: 0 to 1. Default:
            0.05 to 0.1 if early stopping needs it.
        patience: Early stopping ends the run after this many epochs without improvement. Range: 1
            to 1,000,000,000. Default: 5; 6 for dpp and pgc.
        optimizer: The optimizer: Adam, or expectation-maximization for a monotone model. Default:
            adam; em with growths.
        anneal: The period in epochs of the learning rate's cosine annealing; 0 for none. Range: 0
            to 1,000,000,000. Default: 0; 4 with growths.
        pseudocount: The count that EM adds to each unit's expected counts over all rows, divided
            among its weights. Range: 0 to 1e+38. Default: 1.
        variance_floor: The minimum variance of a Gaussian. Range: 1e-60 to 1e+38. Default: 0.0001
            of the column's variance.
        group_size: The maximum number of variables in a group. Range: 1 to 12. Default: chosen by
            validation.
        components: The number of mixture components. Range: 1 to 10,000. Default: chosen by
            validation.
        rank: The rank of each kernel. Range: 1 to 1,000,000. Default: the number of groups.
        decay: The weight decay, as the precision of a Gaussian prior on each parameter. Range: 0 to
            1e+38. Default: 0.02.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.
        device: The device for layered circuits. Default: cpu.

    Returns:
        The `model`, with its scores and learning curve.

    Raises:
        InputError: If an option is out of range or has no effect on `kind`, or if a column that is
            not ignored holds identifiers or free text.
        Refusal: If training diverges or exceeds `timeout`.
    """
    options = select_options("train", {**locals(), "valid": None})
    options["valid"] = to_input(valid, "valid", _arrays.to_table)
    result = _core.train(to_input(data, "data", _arrays.to_table), callback, options)
    frame = data.to_frame() if _frames.is_series(data) else data
    if _frames.is_frame(frame):
        result.model._template = _frames.make_template(frame, result.columns)
    return result
