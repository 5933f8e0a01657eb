"""Valid inputs for the fuzzer to start from, by the reader's name."""

import json
import re
import struct
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def encode_npy(descr, fortran, shape, cells):
    header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + cells


def collect_queries():
    """Returns the queries in the manual and in the tests."""
    text = b"".join(read_files("docs/*.md", "tests/*/*_test.cpp")).decode()
    matches = re.findall(r"query '([^']+)'|(?:ask|decimal_of)\(\"([^\"]+)\"", text)
    return [re.sub(r"\b[PMUWcf]\b", "p", a or b).replace("Q", "q") for a, b in matches]


TREE = {
    "left_children": [1, -1, -1],
    "right_children": [2, -1, -1],
    "split_indices": [1, 0, 0],
    "split_conditions": [0.5, 1, 2],
    "split_type": [0, 0, 0],
    "categories": [],
    "categories_nodes": [],
    "categories_segments": [],
    "categories_sizes": [],
}
BOOSTER = {
    "learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "2"},
    "objective": {"name": "binary:logistic"},
    "feature_names": ["a", "b"],
    "gradient_booster": {"name": "gbtree", "model": {"tree_info": [0], "trees": [TREE]}},
}
HMM = {"startprob_": [0.25, 0.75], "transmat_": [[0.9, 0.1], [0.2, 0.8]], "length": 3}
LEAVES = [{"nodeid": 1, "leaf": 2}, {"nodeid": 2, "leaf": -1}]
MODELS = [
    {"learner": BOOSTER},
    [{"nodeid": 0, "split": "f1", "split_condition": 7.8, "yes": 2, "no": 1, "children": LEAVES}],
    HMM | {"emissionprob_": [[0.5, 0.5, 0], ["1/3", "1/3", "1/3"]]},
    HMM | {"means": [[1, 2], [3, 4]], "covars": [1, 2], "covariance_type": "spherical"},
    {"weights": [0.5, 0.5], "means": [[0, 0], [2, 4]], "covariances": [[1, 2], [3, 4]]},
    {"cores": [[[[1, 2], [3, 4]]], [[[5], [6], [7]], [[8], [9], [-10]]]]},
]
SEEDS = {
    "circuit": [
        *read_files("examples/*.circuit", "tests/fixtures/*.circuit"),
        "kdpp([[2, 1], [1, 2]], 1) / 2 + spanning_trees([[0, 1], [0, 1, 3]]) / 2",
        "variable y in [0, 2]\nparameter t in (0, 1]\npiece(y, 0, 1, [1, 2], 0, 1) * t + [y < 1]",
    ],
    "query": collect_queries(),
    "psdd": ["psdd 9\nL 7 0 1\nL 3 0 -1\nT 5 1 2 -1.3\nT 6 1 2 -0.7 0\nD 1 2 2 7 5 -0.7 3 6 -1\n"],
    "sdd": read_files("tests/fixtures/*.sdd"),
    "jpc": [
        "jpc 6\nI 0 0 1 0\nI 1 0 1 2\nS 2 0 2 0 -1 1 -2\nC 3 0 2 0.0 -Inf\nP 4 0 2 2 3\n"
        "B 5 0 3 2 -1\nL 6 0 -4\nP 7 0 3 4 5 6\n"
    ],
    "spn": ["(2 3)\nv 0 1\nv 1 0\nv 1 2\n+ 1 -1 2 -2\n* 0 3\nEOF\n"],
    "clt": ["3\n1\n2 0.2\n1 2 0.5 0.25\n3 1 1 0\n"],
    "nnf": [*read_files("examples/*.nnf"), "o 1 0\nt 2 0\no 3 0\n1 3 1 0\n3 2 -2 0\n1 2 -1 2 0\n"],
    "spflow": [
        "(0.5*((Bernoulli(V1|p=0.25) *\n Categorical(V0|p=[1., 0.]))) + 2.*(Bernoulli(V0|p=1)))",
        "(Histogram(a b|[ 0., 1., 4.];[0.5 ,0.25]) * Gaussian(c|mean=1.0;stdev=2.0))",
    ],
    "bif": read_files("examples/*.bif"),
    "uai": [
        "MARKOV\n3\n2 2 3\n2\n1 0\n2 1 2\n2\n0.4 0.6\n6\n1 2 3 4 5 0\n",
        "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.4 0.6\n4\n1 0 0.25 0.75\n",
    ],
    "json": [
        *read_files("examples/*.json"),
        *map(json.dumps, MODELS),
        b"{i\x04coef[$d#i\x01?\0\0\0}",
    ],
    "vtree": read_files("tests/fixtures/*.vtree"),
    "weights": ["1,0.25\n-1,2\n", "c p weight -2 2/3 0\n", "c weights 1 2 3 4 5 6\n", "w -1 0.5\n"],
    "cnf": [
        "p cnf 5 3\nc p show 1 2 4 0\nc p weight 1 0.25 0\n1 -2 0\n2 3 5 0\n-4 -1 0\n",
        "c t pmc\np pcnf 2 1 1\nvp 1 0\n1 2 0\nc MUST MULTIPLY BY 2**3\n",
    ],
    "formula": [
        'variable a, b\n(a -> b) & exactly(1, b, c, "d e"); !a ^ c <-> atmost(1, a, b) | false',
        "hierarchy([-1, 0, 0]) & permutation(2) | path(2, 3) ^ anypath(2, 2)",
        "automaton([[0, 1], [0, -1]], [0, 1], 4)",
    ],
    "table": [
        *read_files("examples/days.csv", "examples/kernel.csv"),
        'A title\n;"a ""b""";c\n;m;s\n0;1,5;NA\n1;-2e3;true\n',
        "# a b\n1/3 0.1\n2 ?\n",
    ],
    "array": [
        encode_npy("<f8", False, (2, 1), struct.pack("<2d", 0.5, 2)),
        encode_npy(">i2", True, (2, 2, 1), bytes(range(8))),
        b"\0\0\x08\x02" + struct.pack(">2i", 2, 3) + bytes(6),
    ],
    "labels": ["0 1\n\n[2, 4]\n{3}\n"],
    "safetensors": read_files("tests/fixtures/version-[13].safe*", "tests/fixtures/*-pgc.*"),
    "trc": [archive[:-4] for archive in read_files("tests/fixtures/*.trc")],
    "certificate": read_files("tests/fixtures/certificates/*"),
}
