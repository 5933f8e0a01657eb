"""The module in which stored pickles look up the class `Fit`."""

from ._training import Fit

__all__ = ["Fit"]
