"""The namespace in which python/results.cpp and stored pickles look up the classes of results."""

from ._experiments import (
    Claim,
    DataSetInfo,
    ExperimentInfo,
    ExperimentRun,
    Reproduction,
    ResultTable,
)
from ._options import OptionInfo
from ._output_layers import Argmaxability, ArgmaxSummary, DftClassifier, LabelSetVerdict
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
)
from ._training import Epoch, Fit
from ._verdicts import Verdict, Witness, WitnessNode

__all__ = [
    "ArgmaxSummary",
    "Argmaxability",
    "Audit",
    "Claim",
    "ClassBounds",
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
    "KernelVerdict",
    "LabelSetVerdict",
    "Likelihood",
    "MapResult",
    "ModelInfo",
    "NamedValues",
    "OptionInfo",
    "Perturbation",
    "PlanStep",
    "RankBounds",
    "Report",
    "Reproduction",
    "ResultTable",
    "Separation",
    "Verdict",
    "Verification",
    "Witness",
    "WitnessNode",
]
