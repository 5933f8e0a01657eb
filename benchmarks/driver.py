"""Runs the benchmarks and writes docs/benchmarks.md.

Each result is stored as soon as it is measured, so an interrupted run resumes. All stored results
must come from one machine and one commit. The page is written once every section is complete.
"""

import argparse
import importlib
import json
import os
import re
import shutil
import string
import sys
import tempfile
import traceback
from pathlib import Path

from provenance import detect_provenance
from section import Options, Section, write_json
from timing import BUILD_VARIABLE, ROOT, get_build_directory

TEMPLATE = ROOT / "benchmarks" / "page.md.in"

# The modules of each section, by its anchor in the template. A module has two functions:
# `measure(section)` records its cases, and `summarize(results)` returns the text of each of its
# placeholders in the template.
SECTION_MODULES = {
    "every-command": ["survey.measurement"],
    "training": ["tensor_engine"],
    "trained-models": ["image_models"],
    "queries-on-trained-models": ["layered_queries"],
    "exact-marginals": ["exact_marginals"],
    "divergences": ["divergences"],
    "separations": ["separations"],
    "output-layers": ["argmax"],
    "generating-models": ["generating_marginals", "dpp_sampling"],
    "constraints": ["constraints"],
    "python": ["python_calls"],
    "whole-commands": ["command_line"],
}
PROGRAMS = (
    *("tractate", "tensor-side", "exact-marginals", "divergences", "argmax-side"),
    *("generating-marginals", "dpp-side", "calls-side", "query-side"),
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark", description=__doc__, allow_abbrev=False
    )
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"the default is all of: {', '.join(SECTION_MODULES)}",
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="the directory of public data")
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="query DIR/{mnist0,mnist1,square}.safetensors, instead of briefly trained models",
    )
    parser.add_argument(
        "--build",
        type=Path,
        metavar="DIR",
        help="measure DIR/bin and DIR/python as they are, instead of updating build/release",
    )
    parser.add_argument(
        "--render",
        action="store_true",
        help="write the page from the stored results, and measure nothing",
    )
    scratch = parser.add_argument_group(
        "scratch runs", "These use build/benchmark-scratch, and never resume or write the manual."
    )
    scratch.add_argument(
        "--smoke", action="store_true", help="run only the smallest case of each benchmark"
    )
    scratch.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="run only the cases whose name contains TEXT; it can be repeated",
    )
    scratch.add_argument("--no-peers", action="store_true", help="do not run other libraries")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTION_MODULES:
            parser.error(f"unknown section {name!r}; expected one of {', '.join(SECTION_MODULES)}")
    arguments.is_scratch = bool(arguments.smoke or arguments.only or arguments.no_peers)
    if arguments.render and arguments.is_scratch:
        parser.error("--render cannot be combined with --smoke, --only or --no-peers")
    if not arguments.render and not (arguments.data and (arguments.data / "circuits").is_dir()):
        parser.error(f"--data must name a directory that contains circuits/, got {arguments.data}")
    return arguments


def select_build(build_directory: Path) -> None:
    """Makes this process and its subprocesses use the programs and module of `build_directory`."""
    for path in (*(f"bin/{name}" for name in PROGRAMS), "python/tractate"):
        if not (build_directory / path).exists():
            raise SystemExit(f"{build_directory} has no {path}; scripts/build builds it")
    os.environ[BUILD_VARIABLE] = str(build_directory)
    os.environ["PYTHONPATH"] = str(build_directory / "python")
    sys.path.insert(1, str(build_directory / "python"))


def check_provenance(path: Path) -> None:
    """Stores the detected provenance in `path`, or exits if `path` holds a different one."""
    detected = detect_provenance()
    stored = json.loads(path.read_text()) if path.exists() else detected
    differences = [
        f"  {key}: stored {stored.get(key)!r}, detected {value!r}"
        for key, value in detected.items()
        if stored.get(key) != value
    ]
    if differences:
        raise SystemExit(
            f"The results in {path.parent} are from another machine or commit:\n"
            + "\n".join(differences)
            + "\nDelete that directory to start a new run."
        )
    write_json(path, detected)


def measure_section(name: str, section: Section) -> None:
    """Runs the cases that have no result yet, in a temporary working directory."""
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        try:
            for module in SECTION_MODULES[name]:
                importlib.import_module(module).measure(section)
        finally:
            os.chdir(ROOT)
    section.mark_complete()


def render_page(provenance: dict[str, str], sections: dict[str, Section]) -> str:
    """Returns the template's introduction and its complete sections, with their figures."""
    introduction, *templates = re.split(r"^(?=## )", TEMPLATE.read_text(), flags=re.MULTILINE)
    page = string.Template(introduction).substitute(provenance)
    for template in templates:
        name = template.splitlines()[0].removeprefix("## ").lower().replace(" ", "-")
        if sections[name].is_complete:
            figures = dict(provenance)
            for module in SECTION_MODULES[name]:
                figures |= importlib.import_module(module).summarize(sections[name].results)
            page += string.Template(template).substitute(figures)
    return page


def main() -> None:
    arguments = parse_arguments()
    select_build((arguments.build or get_build_directory()).resolve())
    directory = ROOT / "build" / f"benchmark-{'scratch' if arguments.is_scratch else 'results'}"
    if arguments.is_scratch and directory.exists():
        shutil.rmtree(directory)
    directory.mkdir(parents=True, exist_ok=True)
    provenance_path = directory / "provenance.json"
    options = Options(
        data_directory=(arguments.data or ROOT).resolve(),
        model_directory=arguments.models and arguments.models.resolve(),
        smoke=arguments.smoke,
        with_peers=not arguments.no_peers,
        name_filters=arguments.only or [""],
    )
    sections = {name: Section(directory / f"{name}.json", options) for name in SECTION_MODULES}

    failed_names = []
    if not arguments.render:
        for name in arguments.sections or SECTION_MODULES:
            check_provenance(provenance_path)
            if sections[name].is_complete:
                continue
            print(f"== {name}", flush=True)
            try:
                measure_section(name, sections[name])
            except Exception:  # The other sections can still run.
                traceback.print_exc()
                failed_names.append(name)
    elif not provenance_path.exists():
        raise SystemExit(f"{directory} has no results")

    # The tables need every case and every peer.
    if not arguments.only and not arguments.no_peers:
        missing_names = [name for name, section in sections.items() if not section.is_complete]
        is_draft = arguments.smoke or missing_names
        page_path = (directory if is_draft else ROOT / "docs") / "benchmarks.md"
        page_path.write_text(render_page(json.loads(provenance_path.read_text()), sections))
        print(f"Wrote {page_path}")
        if missing_names:
            print(f"These sections are incomplete: {', '.join(missing_names)}")
    if failed_names:
        raise SystemExit(f"These sections failed: {', '.join(failed_names)}")


if __name__ == "__main__":
    main()
