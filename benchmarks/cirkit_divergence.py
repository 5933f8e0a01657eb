"""Times cirkit for layered_queries.py, from two monotone model files to their divergence.

python cirkit_divergence.py P Q

It prints the seconds, which exclude importing the libraries, and the Cauchy-Schwarz divergence.
"""

# mypy: disable-error-code="import-not-found"

import gc
import json
import sys
import time
from typing import Any

import cirkit.symbolic.functional as sf
import torch
from cirkit.pipeline import PipelineContext
from cirkit_side import configure_libraries, make_symbolic_circuit
from safetensors import safe_open


def load_symbolic_circuit(path: str) -> Any:
    """Returns the model with embedding layers, whose products cirkit sums by a matrix product."""
    with safe_open(path, "numpy") as file:
        model = json.loads(file.metadata()["model"])
        model["circuits"] = ["real"]  # The stored weights are then used without a softmax.
        for variable in model["variables"]:
            variable["input"] = "embedding"
        return make_symbolic_circuit(file, model, 0)


def main() -> None:
    configure_libraries(thread_count=1)
    gc.disable()  # The compiler allocates millions of objects, and collections would slow it.
    start = time.perf_counter()
    p, q = map(load_symbolic_circuit, sys.argv[1:])
    # For one evaluation, folding and optimizing take longer than they save.
    context = PipelineContext(backend="torch", semiring="lse-sum", fold=False, optimize=False)
    with torch.no_grad():
        pq, pp, qq = (
            context.compile(sf.integrate(sf.multiply(a, b)))().item()
            for a, b in ((p, q), (p, p), (q, q))
        )
    print(json.dumps({"seconds": time.perf_counter() - start, "value": (pp + qq) / 2 - pq}))


if __name__ == "__main__":
    main()
