"""The text interfaces: queries, the text of `.circuit` files, and model files."""

import re
from typing import Any, Literal

from . import _arrays, _core
from ._arrays import Data, Path
from ._messages import InputError
from ._models import Model, wrap_model
from ._numbers import is_number, to_exact
from ._options import select_options, to_flag


def _convert_operand(value: Any) -> Any:
    if isinstance(value, Model):
        return value._handle
    return to_exact(value) if is_number(value) else _arrays.to_matrix(value)


def query(
    expression: str,
    /,
    *,
    data: Data = None,
    # Generated options: query except output, vtree, variables, weights, trees, missing, dialect, digits  # noqa: E501
    bounds: bool = False,
    estimate: int | None = None,
    explain: bool = False,
    smt2: Path | None = None,
    enumerate: bool = True,
    arithmetic: Literal["auto", "exact", "ball"] = "auto",
    header: bool | None = None,
    assume_valid: bool = False,
    timeout: float | None = None,
    seed: int | None = None,
    **operands: Any,
) -> Any:
    """Evaluates an expression of the query language, as in `query("kl(p, q)", p=a, q=b)`.

    Args:
        expression: The query. Declarations may precede it, each ending in a semicolon.
        data: Rows with missing values, on the variables of the operand `p` or else of the first
            model. The query is answered for each row, whose observed values are further evidence.
        bounds: Give rigorous bounds on an intractable value, instead of refusing.
        estimate: Estimate an intractable value from this many samples. Range: 2 to 1,000,000,000.
        explain: Report the steps, with their requirements, sizes and costs.
        smt2: Save the problem that Z3 was given.
        enumerate: Enumerate a small model when a query is intractable, instead of refusing.
        arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
        header: Whether a table's first row names its columns. Default: detected.
        assume_valid: Accept a generating model whose validity is undecided.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.
        **operands: The model, number or matrix that each name in `expression` stands for. An
            operand cannot have the name of another keyword, except that a model may be `data`.

    Returns:
        A number, a `Model`, a `Verdict`, a `MapResult`, a `Perturbation`, an `Estimate`, or a dict
        with a number for each variable. With `data`, it is a list with a number for each row, which
        is NaN if the row has probability 0. With `explain`, an `Explanation` holds the result.

    Raises:
        InputError: If `expression` is malformed or does not use an operand.
        Refusal: If the query is intractable or exceeds a limit.
    """
    options = select_options("query", {**locals(), "data": None})
    if isinstance(data, Model):
        operands["data"], data = data, None
    if unused := operands.keys() - re.findall(r"\w+", expression):
        raise InputError(f"the expression does not use {min(unused)}")
    values = {name: _convert_operand(value) for name, value in operands.items()}
    if data is not None:
        models = (
            x._handle for x in (operands.get("p"), *operands.values()) if isinstance(x, Model)
        )
        options["data"] = "<data>", _arrays.to_table(data, model=next(models, None), header=header)
    return _core.evaluate_expression(expression, values, options)


def parse(text: str, *, assume_valid: bool = False) -> Any:
    """Reads a model from the text of a `.circuit` file.

    Args:
        text: Definitions, of which the last is the model.
        assume_valid: Whether a generating model answers queries even if its validity is undecided.

    Returns:
        A `Circuit` or a `Generating` model.

    Raises:
        InputError: If `text` is malformed.
    """
    return wrap_model(_core.parse_model(text, to_flag(assume_valid, "assume_valid")))


def load(
    path: Path,
    *,
    output: int | str | None = None,
    missing: float | str | None = None,
    # Generated options: load
    assume_valid: bool = False,
    vtree: Path | None = None,
    variables: int | None = None,
    weights: Path | None = None,
    trees: int | None = None,
    dialect: Literal["c2d", "d4", "cachet", "competition", "pyagrum", "pgmpy"] | None = None,
    device: Literal["cpu", "cuda"] | None = None,
) -> Any:
    """Reads a model from a file of any supported format.

    Args:
        path: The file. Its extension or else its content determines the format.
        output: The index of a predictor's class or output.
        missing: For an XGBoost model, the number or category label that takes the default branches.
        assume_valid: Accept a generating model whose validity is undecided.
        vtree: The circuit's vtree.
        variables: The number of variables, which a d4 file needs. Range: 0 to 16,777,216.
        weights: Literal weights, in lines such as "-3 0.25".
        trees: The number of XGBoost boosting rounds to use. Minimum: 1. Default: all.
        dialect: The dialect of an NNF, weights or UAI file.
        device: The device for layered circuits. Default: cpu.

    Returns:
        A `Circuit`, a `Generating` model or a `Network`.

    Raises:
        InputError: If the file is malformed, or if its format ignores an option that is set.
    """
    # The library calls the option `class`, which Python reserves.
    options = select_options("load", {**locals(), "class": output})
    try:
        return wrap_model(_core.load(_arrays.to_path_string(path), options))
    except InputError as error:
        raise InputError(str(error).replace("`class`", "`output`")) from None
