"""Exact answers, with evidence, about probabilistic circuits, generating circuits and DPPs.

>>> p = Fraction(1, 4) * bernoulli("a", 1) + Fraction(3, 4) * bernoulli("a", "1/3")
>>> p.prob(a=1)
Fraction(1, 2)
"""

import threading

from . import _core
from ._circuits import Circuit
from ._constraints import Constraint, compile
from ._experiments import (
    Claim,
    DataSetInfo,
    ExperimentInfo,
    ExperimentRun,
    Reproduction,
    ResultTable,
    fetch,
    list_data_sets,
    list_experiments,
    reproduce,
)
from ._generating import Generating, dpp, generating, spanning_trees, to_generating
from ._guides import Guide, Hmm, inflections
from ._importers import from_cirkit, from_pyjuice
from ._language import load, parse, query
from ._leaves import bernoulli, binomial, gaussian, indicator, polynomial, table, variable
from ._messages import InputError, Refusal
from ._models import Model
from ._networks import Network
from ._numbers import Interval, Number, parameter
from ._output_layers import (
    Argmaxability,
    ArgmaxSummary,
    DftClassifier,
    LabelSetVerdict,
    argmax,
    dft,
    run_dft,
)
from ._query_reports import (
    Audit,
    Estimate,
    Explanation,
    Likelihood,
    MapResult,
    ModelInfo,
    Perturbation,
    PlanStep,
)
from ._report_base import NamedValues, Report
from ._size_bounds import (
    ClassBounds,
    CutBounds,
    Gap,
    KernelVerdict,
    RankBounds,
    Separation,
    Verification,
    rank,
    search,
    separate,
    verify,
)
from ._sklearn_importer import from_sklearn
from ._training import Epoch, Fit, fit
from ._verdicts import Verdict, Witness, WitnessNode

__version__: str = _core.version
__all__ = [
    "ArgmaxSummary",
    "Argmaxability",
    "Audit",
    "Circuit",
    "Claim",
    "ClassBounds",
    "Constraint",
    "CutBounds",
    "DataSetInfo",
    "DftClassifier",
    "Epoch",
    "Estimate",
    "ExperimentInfo",
    "ExperimentRun",
    "Explanation",
    "Fit",
    "Gap",
    "Generating",
    "Guide",
    "Hmm",
    "InputError",
    "Interval",
    "KernelVerdict",
    "LabelSetVerdict",
    "Likelihood",
    "MapResult",
    "Model",
    "ModelInfo",
    "NamedValues",
    "Network",
    "Number",
    "Perturbation",
    "PlanStep",
    "RankBounds",
    "Refusal",
    "Report",
    "Reproduction",
    "ResultTable",
    "Separation",
    "Verdict",
    "Verification",
    "Witness",
    "WitnessNode",
    "argmax",
    "bernoulli",
    "binomial",
    "compile",
    "dft",
    "dpp",
    "fetch",
    "fit",
    "from_cirkit",
    "from_pyjuice",
    "from_sklearn",
    "gaussian",
    "generating",
    "indicator",
    "inflections",
    "list_data_sets",
    "list_experiments",
    "load",
    "parameter",
    "parse",
    "polynomial",
    "query",
    "rank",
    "reproduce",
    "run_dft",
    "search",
    "separate",
    "set_threads",
    "spanning_trees",
    "table",
    "to_generating",
    "variable",
    "verify",
]

_core.set_main_thread(threading.main_thread().ident or 0)


def set_threads(count: int) -> None:
    """Sets the number of threads for the whole process. It never changes a result.

    Args:
        count: From 1 to 1,024, or 0 for the default of one for each core.

    Raises:
        InputError: If `count` is out of range.
    """
    if not 0 <= count <= 1024:
        raise InputError(f"`count` must be from 0 to 1,024, got {count}")
    _core.set_thread_count(count)
