"""Copies the C++ option tables into the signatures and docstrings of the Python package.

    PYTHONPATH=build/release/python build/python-tools/bin/python scripts/generate_python_api.py

A function opts in with a comment in its parameter list:

    # Generated options: OPERATION
    # Generated options: OPERATION only NAME, NAME
    # Generated options: OPERATION except NAME, NAME

The parameters after the comment, and their entries under "Args:", are replaced by the options of
that operation. The parameters before it are written by hand, and take precedence over an option of
the same name. A final ** parameter is kept. With --check, the script changes nothing and fails if a
file is stale.
"""

import argparse
import ast
import keyword
import pathlib
import re
import subprocess
import sys
import textwrap

from tractate import _core
from tractate._options import OptionInfo

PACKAGE_DIRECTORY = pathlib.Path(__file__).resolve().parents[1] / "python" / "tractate"
LINE_LENGTH = 100
MARKER = re.compile(r"( +)# Generated options: (\w+)(?: (only|except) (.*?))?(?:  # noqa.*)?")
PATH_VALUE_NAME = re.compile(r"FILE|DIR|MODEL|OUT(\..*)?")
ANNOTATION_BY_TYPE = {
    "flag": "bool",
    "integer": "int",
    "real": "float",
    "text": "str",
    "choice": "{choices}",
    "list": "Sequence[str] | str",
    "shape": "Sequence[int] | str",
    "mapping": "Mapping[Any, {choices}]",
}


def format_parameter(option: OptionInfo) -> str:
    """Returns the declaration of a keyword parameter, with its annotation and default."""
    if option.type == "input":
        return f"{option.name}: Data = None"
    is_path = option.type == "text" and PATH_VALUE_NAME.fullmatch(option.value_name)
    annotation = "Path" if is_path else ANNOTATION_BY_TYPE[option.type]
    annotation = annotation.format(choices=f"Literal{option.choices!r}")
    optional = " | None" if option.default is None else ""
    return f"{option.name}: {annotation}{optional} = {option.default!r}"


def format_description(option: OptionInfo) -> str:
    """Returns the sentences that document an option, with its range and computed default."""
    sentences = [" ".join(option.description.split()).rstrip(".")]
    if option.range:
        minimum, maximum = (
            f"{end:,.0f}" if end.is_integer() and end < 1e16 else f"{end:g}" for end in option.range
        )
        sentences.append(
            f"Minimum: {minimum}" if maximum == "inf" else f"Range: {minimum} to {maximum}"
        )
    if option.default_text:
        sentences.append(f"Default: {option.default_text}")
    return ". ".join(sentences) + "."


def select_options(marker: re.Match[str], handwritten: set[str]) -> list[OptionInfo]:
    """Returns the options that a marker comment requests, other than those `handwritten`."""
    _, operation, mode, name_list = marker.groups()
    options = _core.describe_options()[operation]
    names = set(name_list.split(", ")) if mode else set()
    if unknown := names - {option.name for option in options}:
        sys.exit(f"{operation} has no option {min(unknown)}")
    return [
        option
        for option in options
        if (option.name in names) == (mode == "only")
        and option.name not in handwritten
        and not keyword.iskeyword(option.name)
    ]


def update_function(lines: list[str], marker_index: int, marker: re.Match[str]) -> None:
    """Replaces the generated parameters and "Args:" entries of the function at `marker_index`."""
    indent = marker[1]

    def find_line(pattern: str, indices: range) -> int:
        return next(index for index in indices if re.match(pattern, lines[index]))

    start = find_line(r" *def ", range(marker_index, -1, -1))
    end = find_line(rf"{indent[4:]}\) -> |{indent}\*\*", range(marker_index, len(lines)))
    handwritten = set(
        re.findall(rf"^{indent}\**(\w+):", "\n".join(lines[start:marker_index]), re.M)
    )
    options = select_options(marker, handwritten)

    args_start = find_line(indent + "Args:$", range(end, len(lines))) + 1
    args_end = find_line(rf'$|{indent}"""', range(args_start, len(lines)))
    args_end = next(
        (i for i in range(args_start, args_end) if lines[i].startswith(indent + "    **")), args_end
    )
    entries, is_handwritten = [], False
    for line in lines[args_start:args_end]:
        if entry := re.match(rf"{indent}    \**(\w+):", line):
            is_handwritten = entry[1] in handwritten
        if is_handwritten:
            entries.append(line)
    for option in options:
        entries += textwrap.wrap(
            f"{option.name}: {format_description(option)}",
            LINE_LENGTH,
            initial_indent=indent + 4 * " ",
            subsequent_indent=indent + 8 * " ",
            break_on_hyphens=False,
        )
    lines[args_start:args_end] = entries
    lines[marker_index + 1 : end] = [f"{indent}{format_parameter(option)}," for option in options]


def update_module(source: str) -> str:
    """Returns `source` with all generated text replaced, but not yet formatted."""
    lines = source.split("\n")
    for index in reversed(range(len(lines))):
        if marker := MARKER.fullmatch(lines[index]):
            update_function(lines, index, marker)
    return "\n".join(lines)


def is_equivalent(first_source: str, second_source: str) -> bool:
    """Returns whether two modules differ only in formatting."""
    return ast.dump(ast.parse(first_source)) == ast.dump(ast.parse(second_source))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="fail if a file is stale")
    parser.add_argument(
        "--package", type=pathlib.Path, default=PACKAGE_DIRECTORY, help="the package's directory"
    )
    arguments = parser.parse_args()
    status = 0
    for path in sorted(arguments.package.glob("*.py")):
        source = path.read_text(encoding="utf-8")
        updated = update_module(source)
        if is_equivalent(source, updated):
            continue
        if arguments.check:
            print(f"{path} is stale; run scripts/generate_python_api.py", file=sys.stderr)
            status = 1
        else:
            path.write_text(updated, encoding="utf-8")
            subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", path], check=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
