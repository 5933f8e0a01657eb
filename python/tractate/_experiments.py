"""The experiments of papers, and the public data sets that they use."""

import html
import pathlib
import tempfile
from dataclasses import dataclass, replace
from typing import Literal

from . import _core
from ._arrays import Path
from ._options import select_options
from ._report_base import Report
from ._verdicts import Grade


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Claim(Report):
    """A published claim beside the result of an experiment.

    Attributes:
        statement: The claim.
        published: The published figure.
        source: Where it was published.
        ours: The figure of this run.
        grade: The kind of evidence for it.
        status: The outcome of the comparison.
        needs: For an inconclusive claim, what the run lacked.
        agrees: For an inconclusive claim, whether the result has the published direction.
    """

    statement: str
    published: str
    source: str
    ours: str
    grade: Grade
    status: Literal["reproduced", "differs", "skipped", "unchecked", "inconclusive"]
    needs: str | None = None
    agrees: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ResultTable(Report):
    """A table of an experiment's report.

    Attributes:
        caption: Its caption.
        header: The column headings.
        rows: The cells as formatted text.
    """

    caption: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExperimentRun(Report):
    """The findings of one experiment.

    Attributes:
        name: The experiment's name.
        title: Its title.
        seconds: Its running time.
        runs: Its number of training runs.
        kept_runs: The number of those that were reused from the output directory.
        claims: Its claims.
        tables: Its tables.
    """

    name: str
    title: str
    seconds: float
    runs: int
    kept_runs: int
    claims: list[Claim]
    tables: list[ResultTable]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reproduction(Report):
    """The result of `reproduce`.

    Attributes:
        scale: The scale of the runs.
        report: The path of report.html, or None without `output`.
        experiments: The findings of each experiment.
        html: The text of the report, with its plots.
    """

    scale: Literal["quick", "standard", "paper"]
    report: str | None
    experiments: list[ExperimentRun]
    html: str

    def __repr__(self) -> str:
        claims = (claim for run in self.experiments for claim in run.claims)
        return "\n".join(f"{claim.status:<10}  {claim.statement}" for claim in claims)

    def _repr_html_(self) -> str:
        page = html.escape(self.html)
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe srcdoc="{page}" sandbox="allow-downloads" style="{style}"></iframe>'


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExperimentInfo(Report):
    """An experiment that `reproduce` can run.

    Attributes:
        name: The name that `reproduce` takes.
        title: Its title.
        summary: What it does.
    """

    name: str
    title: str
    summary: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DataSetInfo(Report):
    """A public data set that `fetch` can download.

    Attributes:
        name: The name that `fetch` takes.
        cached: Whether its files are in the cache.
        credit: Its authors.
        licence: Its licence.
        origin: The URL of the directory with its files.
    """

    name: str
    cached: bool
    credit: str
    licence: str
    origin: str


def reproduce(
    *experiments: str,
    output: Path | None = None,
    # Generated options: reproduce
    scale: Literal["quick", "standard", "paper"] | None = None,
    data: Path | None = None,
    only: str | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
) -> Reproduction:
    """Runs the experiments of papers, and compares their claims with the results.

    Args:
        *experiments: The names of the experiments. The default is all of `list_experiments`.
        output: The directory for report.html and for training runs, which a later call reuses. By
            default nothing is kept.
        scale: The size of the runs. Default: quick.
        data: The directory of public data, for experiments that use it.
        only: Run only this part of an experiment.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.
        seed: The random seed. Default: 0.
        device: The device for layered circuits. Default: cpu.

    Returns:
        The claims and tables of each experiment, and the report as HTML.

    Raises:
        InputError: If a name is unknown.
    """
    options = select_options("reproduce", locals())
    if output is not None:
        return _core.reproduce(experiments, options)
    with tempfile.TemporaryDirectory() as directory:
        result = _core.reproduce(experiments, options | {"output": directory})
    return replace(result, report=None)


def list_experiments() -> list[ExperimentInfo]:
    """Returns the experiments that `reproduce` can run."""
    return _core.list_experiments()


def fetch(
    name: str,
    *,
    # Generated options: data
    output: Path | None = None,
    mirror: str | None = None,
    catalog: Path | None = None,
    timeout: float | None = None,
) -> list[pathlib.Path]:
    """Downloads a public data set into the cache, unless it is there.

    Args:
        name: A name from `list_data_sets`.
        output: The cache directory. Default: ~/.cache/tractate.
        mirror: The URL of a directory to download from, in place of the origin.
        catalog: A catalog of data sets, in place of the built-in one.
        timeout: The timeout of each check, product or search. If it is given, it also limits work
            that has no such steps. Minimum: 0. Default: 30 for each step.

    Returns:
        The paths of its files.

    Raises:
        InputError: If the name is unknown, the download fails, or a checksum does not match.
    """
    return list(map(pathlib.Path, _core.fetch(name, select_options("data", locals()))))


def list_data_sets(
    *,
    # Generated options: data only output, catalog
    output: Path | None = None,
    catalog: Path | None = None,
) -> list[DataSetInfo]:
    """Lists the public data sets that `fetch` can download.

    Args:
        output: The cache directory. Default: ~/.cache/tractate.
        catalog: A catalog of data sets, in place of the built-in one.

    Returns:
        The name, credit, licence and origin of each data set.
    """
    return _core.list_data_sets(select_options("data", locals()))
