"""The base class of all models, with the queries and row operations that they share."""

import html
import operator
import pathlib
import tempfile
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core, _frames, _labels
from ._arrays import Data, Path
from ._evaluation import Event, Values, to_assignments, to_event, to_name_list, to_operand
from ._messages import InputError, Refusal
from ._numbers import Result
from ._options import select_options, to_input
from ._query_reports import Likelihood, MapResult, ModelInfo
from ._report_base import NamedValues
from ._statistics import Statistics
from ._verdicts import Verdict

if TYPE_CHECKING:
    from ._circuits import Circuit

_CLASS_BY_KIND: dict[str, type["Model"]] = {}


def _check_natural(value: int, name: str) -> int:
    if not 0 <= operator.index(value) < 2**63:
        raise InputError(f"`{name}` must be a natural number below 2^63, got {value}")
    return value


class Model(Statistics):
    """An immutable model of any kind. Probabilities are those of the normalised model.

    A query raises `InputError` for an unknown variable, a value outside its domain, or evidence of
    probability 0. It raises `Refusal` if it is intractable for the model or exceeds a limit.
    """

    __array_ufunc__ = None  # A NumPy scalar then defers an operator to the model.
    _PICKLE_FILE_NAME: ClassVar[str] = "model.circuit"
    _template: Any = None  # An empty frame with the columns and dtypes of the training data.

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """Registers the class of the models whose handle has `kind`."""
        if kind is not None:
            _CLASS_BY_KIND[kind] = cls

    def __init__(self, handle: _core.ModelHandle | None) -> None:
        self._built_handle = handle
        self._needs_planner: bool | None = None

    @property
    def _handle(self) -> _core.ModelHandle:
        assert self._built_handle is not None
        return self._built_handle

    @property
    def variables(self) -> dict[str, str]:
        """The name and the domain of each variable, in column order."""
        return self._handle.list_variables()

    def info(self) -> ModelInfo:
        """Returns the model's kind and size, as `tractate info` does."""
        return self._handle.describe()

    def prob(
        self,
        event: Event | None = None,
        /,
        *,
        given: Event | None = None,
        # Generated options: query only arithmetic
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        **values: Any,
    ) -> Result:
        """Computes a marginal or conditional probability, as in `p.prob(x0=1, x1={2, 3})`.

        Args:
            event: A value, a set or a range for each queried variable.
            given: The event to condition on.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            **values: Further entries of `event`.

        Returns:
            The probability, which is a density if `event` has one value of a real variable.
        """
        handle, conditions, evidence = self._handle, to_event(event, values), to_event(given)
        if self._needs_planner is None:
            # The planner sums layers in doubles, and checks that a formula holds on the
            # parameters' entire ranges. For other models, the cached distribution is faster.
            self._needs_planner = handle.get_kind() == "network" or handle.is_symbolic()
        has_constraint = dict in map(type, (*conditions.values(), *evidence.values()))
        if arithmetic == "auto" and not has_constraint and not self._needs_planner:
            return handle.compute_probability(conditions, evidence)
        probability: Result = self._call("prob", conditions, given=given, arithmetic=arithmetic)
        return probability

    def mass(
        self,
        event: Event | None = None,
        /,
        *,
        # Generated options: query only arithmetic
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        **values: Any,
    ) -> Result:
        """Sums the unnormalised model over the states of an event.

        Args:
            event: A value, a set or a range for each of some variables.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            **values: Further entries of `event`.

        Returns:
            The sum. Without values it is the partition function, or the model count of a formula.
        """
        mass: Result = self._call("mass", to_event(event, values), arithmetic=arithmetic)
        return mass

    def log_prob(self, data: Data, *, header: bool | None = None) -> NDArray[Any]:
        """Computes each row's log-probability in floating point. Missing values are marginalised.

        Args:
            data: The rows.
            header: Whether the first row of a text file names its columns, if that is ambiguous.

        Returns:
            One value for each row. Under a trained model, it is minus infinity for a row with a
            value that training did not see.
        """
        return self._handle.compute_log_probabilities(self._to_table(data, header))

    def probabilities(self, data: Data, *, header: bool | None = None) -> list[Result]:
        """Returns each row's exact probability. The arguments are those of `log_prob`."""
        return self._handle.compute_probabilities(self._to_table(data, header))

    def evaluate(
        self,
        data: Data,
        *,
        header: bool | None = None,
        # Generated options: eval only exact, audit, timeout
        exact: bool = False,
        audit: bool = False,
        timeout: float | None = None,
    ) -> Likelihood:
        """Computes the mean log-likelihood of a data set, as `tractate eval` does.

        Args:
            data: The rows. Missing values are marginalised.
            header: Whether the first row of a text file names its columns, if that is ambiguous.
            exact: Compute exact probabilities, and an enclosed mean.
            audit: Report the largest error against enclosures, for the rows that the timeout
                allows.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The mean, with each row's value and the bits per dimension.
        """
        options = select_options("eval", {**locals(), "header": None})
        return _core.evaluate(self._handle, self._to_table(data, header), options)

    def conditionals(self, data: Data, *, header: bool | None = None) -> dict[str, NDArray[Any]]:
        """Computes each discrete variable's distribution given the other values of its row.

        Args:
            data: The rows. For a missing value, the distribution is its posterior.
            header: Whether the first row of a text file names its columns, if that is ambiguous.

        Returns:
            For each discrete variable, a floating-point array of shape (rows, states). A row is NaN
            if the other values have probability 0.
        """
        values, state_counts = _core.conditionals(self._handle, self._to_table(data, header))
        arrays = np.split(values, np.cumsum(state_counts)[:-1], axis=1)
        return {
            name: array
            for name, array in zip(self.variables, arrays, strict=False)
            if array.shape[1] > 0
        }

    def sample(
        self,
        n: int = 1,
        *,
        given: Values | None = None,
        seed: int = 0,
        exact: bool | None = None,
        as_frame: bool | None = None,
    ) -> Any:
        """Draws independent samples. Row i depends only on the seed and i.

        Args:
            n: The number of rows.
            given: The values to condition on.
            seed: The seed of the random stream.
            exact: For a DPP, whether to sample exactly or in floating point.
            as_frame: Whether to return a pandas data frame instead of an array. By default, a
                model that `fit` has learned from a frame returns one, with the same dtypes.

        Returns:
            Rows of labels and real values, with the columns in the order of `variables`.
        """
        rows = self._handle.sample(
            _check_natural(n, "n"), to_assignments(given), _check_natural(seed, "seed"), exact
        )
        if self._template is not None if as_frame is None else as_frame:
            columns = (
                _labels.decode_columns(rows) if isinstance(rows, _core.Table) else list(rows.T)
            )
            return _frames.make_frame(columns, self.variables, self._template)
        return self._to_array(rows) if isinstance(rows, _core.Table) else rows

    def complete(self, data: Data, *, seed: int = 0, header: bool | None = None) -> Any:
        """Imputes each missing value by a sample given the observed values of its row.

        Args:
            data: Rows with NaN or None for missing values.
            seed: The seed of the random stream.
            header: Whether the first row of a text file names its columns, if that is ambiguous.

        Returns:
            For a data frame or a series, a copy with the same index, columns and dtypes. For other
            data, an array with the columns in their original order.

        Raises:
            InputError: If a row's observed values have probability zero.
        """
        if _frames.is_series(data):
            frame = self.complete(_arrays.to_frame(data, self._handle), seed=seed)
            is_column = frame.index.equals(data.index)
            return (frame.iloc[:, 0] if is_column else frame.iloc[0]).rename(data.name)
        source = self._to_table(data, header)
        completed, columns = self._handle.complete(source, _check_natural(seed, "seed"))
        if _frames.is_frame(data):
            return _frames.fill_missing(data, source, completed, columns)
        return self._to_array(completed, sorted(columns))

    def _to_array(self, table: _core.Table, columns: list[int] | None = None) -> NDArray[Any]:
        integer_type = None if self._handle.has_real_variables() else np.int32
        return _labels.decode_array(table, integer_type, columns)

    def condition(self, given: Event | None = None, **values: Any) -> "Model":
        """Conditions the model on an event. A `Network` stays layered.

        Args:
            given: A value, a set or a range for each of some variables. A real one needs a range.
            **values: Further entries of `given`.

        Returns:
            The normalised conditional distribution, on the same variables.
        """
        model: Model = self._call("condition", to_event(given, values))
        return model

    def marginalize(self, variables: Iterable[str]) -> "Model":
        """Returns the model with the named `variables` summed out."""
        model: Model = self._call("marginalize", to_name_list(variables))
        return model

    def normalize(self) -> "Model":
        """Returns the model divided by its partition function."""
        model: Model = self._call("normalize")
        return model

    def map(
        self, *, given: Event | None = None, greedy: bool = False, timeout: float | None = None
    ) -> MapResult:
        """Finds a most probable state (MAP, or MPE).

        Args:
            given: The event to condition on.
            greedy: For a generating model, whether to return the greedy candidate without a search.
            timeout: The limit of the search in seconds. The default is 30.

        Returns:
            The best `state` found, its probability as `value`, and whether it is proved `optimal`.
        """
        result: MapResult = self._call(
            "greedy_map" if greedy else "map", given=given, timeout=timeout
        )
        return result

    def check(
        self,
        *properties: str,
        other: "Model | None" = None,
        # Generated options: check only smt2, vtree, assume_valid, timeout
        smt2: Path | None = None,
        assume_valid: bool = False,
        vtree: Path | None = None,
        timeout: float | None = None,
    ) -> Verdict | NamedValues[Verdict]:
        """Proves or refutes structural and semantic properties, as `tractate check` does.

        Args:
            *properties: Names such as "deterministic". The default is all that apply to the model.
            other: The second model, for "compatible" and "equivalent".
            smt2: Export the semantic checks for any SMT solver.
            assume_valid: Accept a generating model whose validity is undecided.
            vtree: The circuit's vtree.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The verdict on one property, or else a verdict for each property by name.

        Raises:
            InputError: If a property does not apply to the model.
        """
        options = select_options("check", {**locals(), "property": ",".join(properties) or None})
        if other is None and (binary := {"compatible", "equivalent"}.intersection(properties)):
            raise InputError(f"the property {min(binary)} needs a second model as `other`")
        verdicts = _core.check(to_input(self, "model"), to_input(other, "other"), options)
        return verdicts[next(iter(verdicts))] if len(verdicts) == 1 else verdicts

    def equals(self, other: "Model") -> Verdict:
        """Returns whether this model and `other` have the same unnormalised value at each state."""
        verdict: Verdict = self._call("==", to_operand("q", other))
        return verdict

    def save(self, path: Path) -> None:
        """Writes the model to a file.

        Args:
            path: The file. Its extension selects the format; `.circuit` is exact.

        Raises:
            Refusal: If the format cannot represent the model.
        """
        self._handle.save(_arrays.to_path_string(path))

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as directory:
            path = pathlib.Path(directory, self._PICKLE_FILE_NAME)
            self.save(path)
            return _restore, (path.name, path.read_bytes()), {"_template": self._template}

    def __deepcopy__(self, _: Any) -> "Model":
        return self

    def to_circuit(self) -> "Circuit":
        """Returns a scalar circuit with the same values, which supports arithmetic operators."""
        circuit: Circuit = self._call("circuit")
        return circuit

    def draw(self, max_nodes: int = 60) -> str:
        """Draws the nodes nearest the root. It needs Graphviz.

        Args:
            max_nodes: The maximum number of nodes. Range: 1 to 5,000.

        Returns:
            An SVG document.
        """
        return self._handle.draw(_check_natural(max_nodes, "max_nodes"))

    def _format_size(self) -> str:
        return ""

    def __repr__(self) -> str:
        names = list(self.variables)
        summary = ", ".join(names if len(names) <= 6 else [*names[:2], "…", names[-1]])
        return f"<{type(self).__name__} on {summary or 'no variables'}{self._format_size()}>"

    def _is_drawn_in_notebook(self) -> bool:
        return False

    def _repr_html_(self) -> str:
        try:
            svg = self.draw() if self._is_drawn_in_notebook() else ""
        except (InputError, Refusal):
            svg = ""
        return f"<code>{html.escape(repr(self))}</code><div>{svg[svg.find('<svg') :]}</div>"


def wrap_model(handle: _core.ModelHandle) -> Any:
    """Returns `handle` as an instance of the subclass of `Model` for its kind."""
    if handle.get_kind() not in _CLASS_BY_KIND:
        raise InputError("this is a table, not a model; dpp(path) makes a model of a kernel")
    return _CLASS_BY_KIND[handle.get_kind()](handle)


def _restore(file_name: str, contents: bytes) -> Any:
    """Loads a pickled model. Pickles refer to this function by its module and name."""
    with tempfile.TemporaryDirectory() as directory:
        path = pathlib.Path(directory, file_name)
        path.write_bytes(contents)
        return wrap_model(_core.load(str(path), {}))
