"""The moments, entropies and divergences of a model."""

from typing import TYPE_CHECKING, Any, Literal

from . import _arrays, _core
from ._arrays import Data
from ._evaluation import Event, call_function, to_operand
from ._numbers import Result
from ._query_reports import Estimate

if TYPE_CHECKING:
    from ._models import Model


def _select_keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns a method's `locals()` without the model and its operand."""
    return {name: x for name, x in arguments.items() if name not in ("self", "function", "other")}


class Statistics:
    """The base class of `Model` that has its moments, entropies and divergences."""

    @property
    def _handle(self) -> _core.ModelHandle:
        raise NotImplementedError

    def _call(self, function: str, *arguments: "_core._Argument", **options: Any) -> Any:
        """Calls a function of the language with this model, named p, as its first argument."""
        if options.get("data") is not None:
            options["data"] = self._to_table(options["data"], options.pop("header"))
        return call_function(function, ("p", self._handle), *arguments, **options)

    def _to_table(self, data: Data, header: bool | None) -> _core.Table:
        return _arrays.to_table(data, model=self._handle, header=header)

    def expect(
        self,
        function: "Model",
        *,
        given: Event | None = None,
        data: Data = None,
        # Generated options: query only header, bounds, arithmetic, timeout
        bounds: bool = False,
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        header: bool | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Computes the expectation of a function.

        Args:
            function: A circuit on the model's variables, such as a predictor.
            given: The event to condition on.
            data: Rows with missing values. The observed values of each row are further evidence.
            bounds: Give rigorous bounds on an intractable value, instead of refusing.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            header: Whether a table's first row names its columns. Default: detected.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The mean of `function` under the model. With `data`, it is a list with the mean for each
            row, which is NaN if the row has probability 0.
        """
        return self._call("expect", to_operand("f", function), **_select_keywords(locals()))

    def variance(
        self,
        function: "Model",
        *,
        given: Event | None = None,
        data: Data = None,
        # Generated options: query only header, bounds, arithmetic, timeout
        bounds: bool = False,
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        header: bool | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Computes the variance of a function.

        Args:
            function: A circuit on the model's variables, such as a predictor.
            given: The event to condition on.
            data: Rows with missing values. The observed values of each row are further evidence.
            bounds: Give rigorous bounds on an intractable value, instead of refusing.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            header: Whether a table's first row names its columns. Default: detected.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The variance of `function` under the model. With `data`, it is a list with the variance
            for each row, which is NaN if the row has probability 0.
        """
        return self._call("variance", to_operand("f", function), **_select_keywords(locals()))

    def means(
        self,
        *,
        given: Event | None = None,
        # Generated options: query only arithmetic, timeout
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        timeout: float | None = None,
    ) -> dict[str, Result]:
        """Computes the conditional mean of each variable. A `Network` needs one pass for all.

        Args:
            given: The event to condition on.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The mean of each variable that `given` does not fix, by name.
        """
        means: dict[str, Result] = self._call("means", **_select_keywords(locals()))
        return means

    def entropy(
        self,
        *,
        # Generated options: query only bounds, estimate, arithmetic, timeout, seed
        bounds: bool = False,
        estimate: int | None = None,
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        timeout: float | None = None,
        seed: int | None = None,
    ) -> Result | Estimate:
        """Computes the Shannon entropy.

        Args:
            bounds: Give rigorous bounds on an intractable value, instead of refusing.
            estimate: Estimate an intractable value from this many samples. Range: 2 to
                1,000,000,000.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.
            seed: The random seed. Default: 0.

        Returns:
            The entropy in nats. If it is intractable, `bounds` gives an `Interval` and `estimate`
            an `Estimate`.

        Raises:
            Refusal: Without those options, unless the model is deterministic or small enough to
                enumerate.
        """
        entropy: Result | Estimate = self._call("entropy", **_select_keywords(locals()))
        return entropy

    def kl(
        self,
        other: "Model",
        *,
        # Generated options: query only bounds, estimate, arithmetic, timeout, seed
        bounds: bool = False,
        estimate: int | None = None,
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        timeout: float | None = None,
        seed: int | None = None,
    ) -> Result | Estimate:
        """Computes the Kullback-Leibler divergence KL(self || other).

        Args:
            other: A model on the same variables.
            bounds: Give rigorous bounds on an intractable value, instead of refusing.
            estimate: Estimate an intractable value from this many samples. Range: 2 to
                1,000,000,000.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.
            seed: The random seed. Default: 0.

        Returns:
            The divergence in nats, which is `math.inf` if `other` lacks part of the support. If it
            is intractable, `bounds` gives an `Interval` and `estimate` an `Estimate`.

        Raises:
            Refusal: Without those options, unless both are deterministic and compatible, or small
                enough to enumerate.
        """
        options = _select_keywords(locals())
        divergence: Result | Estimate = self._call("kl", to_operand("q", other), **options)
        return divergence

    def cauchy_schwarz(
        self,
        other: "Model",
        *,
        # Generated options: query only arithmetic, timeout
        arithmetic: Literal["auto", "exact", "ball"] = "auto",
        timeout: float | None = None,
    ) -> Result:
        """Computes the Cauchy-Schwarz divergence, which needs no determinism.

        Args:
            other: A model on the same variables.
            arithmetic: Exact numbers, ball enclosures, or exact numbers unless they are huge.
            timeout: The timeout of each check, product or search. If it is given, it also limits
                work that has no such steps. Minimum: 0. Default: 30 for each step.

        Returns:
            The divergence in nats.

        Raises:
            Refusal: Unless the models are compatible, or small enough to enumerate.
        """
        options = _select_keywords(locals())
        divergence: Result = self._call("cauchy_schwarz", to_operand("q", other), **options)
        return divergence
