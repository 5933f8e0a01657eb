"""The exceptions of the package, and the receivers of the C++ library's messages."""

import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._verdicts import Witness

logger = logging.getLogger("tractate")


class InputError(ValueError):
    """An argument or an input file is invalid."""


class Refusal(RuntimeError):
    """A request is intractable, is undecided, or exceeds a limit.

    Attributes:
        witness: The evidence for the refusal, or None.
    """

    def __init__(self, message: str, witness: "Witness | None" = None) -> None:
        super().__init__(message)
        self.witness = witness


def log_warning(message: str) -> None:
    logger.warning(message)


def log_info(message: str) -> None:
    logger.info(message)


def show_status_line(line: str) -> None:
    """Overwrites the current line of a terminal or a notebook, unless warnings are disabled."""
    is_interactive = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    if is_interactive and logger.isEnabledFor(logging.WARNING):
        print(f"\r{line:<78}\r", end="", file=sys.stderr, flush=True)


def show_progress(task: str, fraction: float) -> None:
    show_status_line(f"[{'#' * int(24 * fraction):<24}] {fraction:4.0%} {task:.46}")
