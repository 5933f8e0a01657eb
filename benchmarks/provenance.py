"""Detects the machine, the commit and the versions that a set of results belongs to."""

import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
from pathlib import Path

from timing import ROOT, get_program, run_command

REQUIREMENTS = ROOT / "benchmarks" / "requirements.txt"
# The page and its template do not affect a measurement.
PROSE_PATHSPECS = (":!*.md", ":!benchmarks/page.md.in")


def describe_cpu() -> str:
    """Returns the CPU's model and its widest x86 vector extension."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(\S[^\t:]*)\t*: (.*)$", cpuinfo, re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.machine()
    flags = fields["flags"].split()
    extension = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "SSE"
    family, model = fields["cpu family"], fields["model"]
    return f"{fields['model name']} (family {family}, model {model}, {extension})"


def describe_compiler() -> str:
    """Returns the newest GCC that the program records. Others built the C runtime objects."""
    comments = run_command("readelf", "--string-dump=.comment", get_program())
    versions: list[str] = re.findall(r"GCC: \(.*?\) (\d+(?:\.\d+)+)", comments)
    return "GCC " + max(versions, key=lambda version: [int(n) for n in version.split(".")])


def describe_libraries() -> str:
    """Returns the versions of the Debian packages of the arithmetic libraries."""
    descriptions = []
    packages = {"GMP": "libgmp-dev", "FLINT": "libflint-dev", "OpenBLAS": "libopenblas-serial-dev"}
    for name, package in packages.items():
        version = ""
        if shutil.which("dpkg-query"):
            query = ("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", package)
            version = run_command(*query, allowed_statuses=(0, 1)).split("+")[0]
        descriptions.append(f"{name} {version or 'of unknown version'}")
    return ", ".join(descriptions)


def describe_packages() -> str:
    """Returns the versions of those required packages that are installed."""
    return ", ".join(
        f"{name} {package.version}"
        for name in re.findall(r"^([\w-]+)==", REQUIREMENTS.read_text(), re.MULTILINE)
        for package in importlib.metadata.distributions(name=name)
    )


def describe_commit() -> str:
    """Returns the abbreviated hash of HEAD, and the digest of any uncommitted changes."""
    commit = run_command("git", "-C", ROOT, "rev-parse", "--short=12", "HEAD").strip()
    diff = run_command("git", "-C", ROOT, "diff", "HEAD", "--", *PROSE_PATHSPECS)
    digest = hashlib.sha256(diff.encode()).hexdigest()[:8]
    return f"{commit} with uncommitted changes ({digest})" if diff else commit


def detect_provenance() -> dict[str, str]:
    """Returns everything that must be equal for two results to appear on one page."""
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "host": platform.node(),
        "cpu": describe_cpu(),
        "core_count": str(len(os.sched_getaffinity(0))),
        "memory_gib": f"{memory_bytes / 2**30:.0f}",
        "operating_system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "commit": describe_commit(),
        "program_sha256": hashlib.sha256(get_program().read_bytes()).hexdigest(),
        "compiler": describe_compiler(),
        "libraries": describe_libraries(),
        "python_version": platform.python_version(),
        "packages": describe_packages(),
    }
