"""The options and the stored results of one section of docs/benchmarks.md."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from timing import get_program

T = TypeVar("T")
Results = dict[str, dict[str, Any]]
"""The measurements of a section, by group and then by case name, in the order of measurement."""


@dataclass(frozen=True)
class Options:
    """The command-line options that the measurements depend on. See driver.py."""

    data_directory: Path
    model_directory: Path | None
    smoke: bool
    with_peers: bool
    name_filters: list[str]


def write_json(path: Path, document: object) -> None:
    """Replaces the file `path` atomically."""
    temporary_path = path.with_suffix(".part")
    temporary_path.write_text(json.dumps(document, indent=1, allow_nan=False))
    temporary_path.replace(path)


class Section:
    """Stores each case's result in the JSON file `path`, so that an interrupted run resumes."""

    def __init__(self, path: Path, options: Options) -> None:
        stored = json.loads(path.read_text()) if path.exists() else {}
        self.options = options
        self.results: Results = stored.get("results", {})
        self.is_complete: bool = stored.get("is_complete", False)
        self._path = path

    def select(self, cases: Iterable[T], smallest: T) -> list[T]:
        """Returns `cases`, or only `smallest` in a smoke test."""
        return [smallest] if self.options.smoke else list(cases)

    def limit_run_count(self, run_count: int) -> int:
        """Returns `run_count`, or 1 in a smoke test."""
        return 1 if self.options.smoke else run_count

    def record(self, group: str, name: str, measure: Callable[[], object]) -> None:
        """Stores the result of `measure`, unless the case has one already or is filtered out."""
        label = f"{group}: {name}"
        if name in self.results.get(group, {}):
            return
        if not any(text in label for text in self.options.name_filters):
            return
        build_time, start = get_program().stat().st_mtime_ns, time.perf_counter()
        result = measure()
        if get_program().stat().st_mtime_ns != build_time:
            raise SystemExit(f"{get_program()} was rebuilt during the case {label!r}")
        self.results.setdefault(group, {})[name] = result
        self._save()
        print(f"{label} ({time.perf_counter() - start:.0f} s): {json.dumps(result)}", flush=True)

    def mark_complete(self) -> None:
        self.is_complete = True
        self._save()

    def _save(self) -> None:
        write_json(self._path, {"is_complete": self.is_complete, "results": self.results})
