"""The layered form of an imported circuit, against its scalar form and a sum over its units."""

import itertools
import math
import unittest
from fractions import Fraction

import numpy as np
import tractate as tt
from tractate._importers import _build_circuit
from tractate._layers import InputLayer, ProductLayer, SumLayer, make_hadamard_layer

STATE_COUNT, UNIT_COUNT = 2, 3


def compute_exact_value(layers, unit, state):
    """Evaluates real tables, products and sums by their definitions, in fractions."""
    to_fractions = np.vectorize(Fraction, otypes=[object])
    values = []
    for layer in layers:
        if isinstance(layer, InputLayer):
            values.append(to_fractions(layer.weights[:, state[layer.variable]].tolist()))
            continue
        inputs = [values[child] for child in layer.children]
        if isinstance(layer, SumLayer):
            terms, weights = np.concatenate(inputs), to_fractions(layer.weights.tolist())
            sums = [weights @ terms[first :: layer.stride] for first in range(layer.stride)]
            values.append(np.concatenate(sums))
        elif layer.indices is None:
            values.append(np.array([math.prod(row) for row in itertools.product(*inputs)]))
        else:
            values.append(math.prod(map(np.take, inputs, layer.indices)))
    return values[-1][unit]


def make_random_layers(rng, variables, dtype, is_signed):
    """Returns a circuit with every kind of layer. If `is_signed`, it is a tree."""
    layers = []

    def draw_weights(*shape):
        weights = rng.normal(size=shape) * 2.0 ** rng.integers(-20, 20, shape)
        return (weights if is_signed else abs(weights)).astype(dtype)

    def append(layer):
        layers.append(layer)
        return len(layers) - 1

    def append_product(scope):
        """Returns the index and the unit count of a product of two or three parts of `scope`."""
        parts = np.array_split(rng.permutation(scope), rng.integers(2, min(3, len(scope)) + 1))
        children, kind = list(map(append_region, parts)), rng.integers(4)
        if kind == 0:
            return append(make_hadamard_layer(children, UNIT_COUNT)), UNIT_COUNT
        if kind == 1:
            indices = rng.integers(UNIT_COUNT, size=(len(children), 5))
            return append(ProductLayer(children, indices)), 5
        product, unit_count = append(ProductLayer(children, None)), UNIT_COUNT ** len(children)
        if kind == 2:
            return product, unit_count
        stride = unit_count // UNIT_COUNT
        return append(SumLayer([product], draw_weights(2, UNIT_COUNT), stride)), 2 * stride

    def append_region(scope):
        if len(scope) == 1:
            weights = draw_weights(UNIT_COUNT, STATE_COUNT)
            return append(InputLayer("table", int(scope[0]), weights, STATE_COUNT))
        products = [append_product(scope) for _ in range(1 if is_signed else rng.integers(1, 3))]
        blocks = [
            np.diag(draw_weights(UNIT_COUNT))
            if unit_count == UNIT_COUNT and rng.random() < 0.5
            else draw_weights(UNIT_COUNT, unit_count)
            for _, unit_count in products
        ]
        return append(SumLayer([index for index, _ in products], np.hstack(blocks)))

    append_region(variables)
    return layers


def import_layers(layers, unit=0, round_weights=False):
    return _build_circuit(layers, len(layers) - 1, unit, round_weights)


def make_table(variable, rows):
    return InputLayer("table", variable, np.array(rows), len(rows[0]))


class LayeredForm(unittest.TestCase):
    def test_random_circuits_keep_their_exact_values(self):
        variables = [0, 1, 2, 10]
        cases = itertools.product(range(6), (np.float32, np.float64), (False, True))
        for seed, dtype, is_signed in cases:
            with self.subTest(seed=seed, dtype=dtype, is_signed=is_signed):
                layers = make_random_layers(
                    np.random.default_rng(seed), variables, dtype, is_signed
                )
                circuit = import_layers(layers, seed % UNIT_COUNT)
                self.assertIsInstance(circuit, tt.Network)
                self.assertEqual(list(circuit.variables), [f"x{v}" for v in variables])
                unfolded = circuit.to_circuit()
                for row in itertools.product(range(STATE_COUNT), repeat=len(variables)):
                    state = dict(zip(variables, row, strict=True))
                    self.assertEqual(
                        unfolded.mass({f"x{v}": value for v, value in state.items()}),
                        compute_exact_value(layers, seed % UNIT_COUNT, state),
                    )

    def test_the_square_of_a_complex_circuit_is_layered(self):
        for dtype in (np.complex64, np.complex128):
            entries = np.array([[0.1 + 0.2j, -0.3j], [1, -0.7 + 1j]], dtype)
            weights = np.array([[0.5j, -0.9]], dtype)
            circuit = import_layers([make_table(0, entries), SumLayer([0], weights)])
            square = circuit * circuit.conj()
            self.assertIsInstance(square, tt.Network)
            amplitudes = (weights.astype(complex) @ entries)[0]
            for state, amplitude in enumerate(amplitudes):
                self.assertAlmostEqual(complex(circuit.mass(x0=state)), amplitude, 14)
                self.assertAlmostEqual(float(square.mass(x0=state)), abs(amplitude) ** 2, 14)

    def test_binomials_are_layered_if_exact_or_rounded_on_request(self):
        def import_binomial(p, round_weights=False):
            layer = InputLayer("binomial", 0, np.array([[p]], np.float32), 4)
            return import_layers([layer], round_weights=round_weights)

        self.assertIsInstance(import_binomial(0.75), tt.Network)
        self.assertEqual(import_binomial(0.75).mass(x0=1), Fraction(9, 64))
        for p in (0.1, 1e-30, 1.0):
            exact_p = Fraction(float(np.float32(p)))
            expected = 3 * exact_p * (1 - exact_p) ** 2
            with self.assertLogs("tractate"):
                self.assertEqual(import_binomial(p).mass(x0=1), expected)
            rounded = import_binomial(p, round_weights=True)
            self.assertIsInstance(rounded, tt.Network)
            self.assertAlmostEqual(float(rounded.mass(x0=1)), float(expected), 6)


class ScalarForm(unittest.TestCase):
    def import_scalar_circuit(self, layers, cause):
        with self.assertLogs("tractate") as logs:
            circuit = import_layers(layers)
        self.assertRegex(logs.output[0], cause)
        self.assertNotIsInstance(circuit, tt.Network)
        return circuit

    def test_tables_without_a_layered_form_keep_their_values(self):
        tables = [
            make_table(0, [[1.0, 2.0]]),
            make_table(0, [[3.0, 5.0]]),
            make_table(1, [[7, 1.0]]),
        ]
        cases = {
            "tree": [*tables, SumLayer([0, 1], np.array([[1.0, -2.0]]))],
            "not smooth": [*tables, SumLayer([0, 2], np.array([[1.0, 2.0]]))],
            "not decomposable": [*tables, make_hadamard_layer([0, 1], 1)],
            "range of float32": [tables[0], SumLayer([0], np.array([[1e-60]]))],
        }
        for cause, layers in cases.items():
            circuit = self.import_scalar_circuit(layers, cause)
            self.assertEqual(
                circuit.mass(dict.fromkeys(circuit.variables, 1)),
                compute_exact_value(layers, 0, [1, 1]),
            )

    def test_polynomials_and_float64_gaussians_are_scalar(self):
        polynomial = InputLayer("polynomial", 0, np.array([[1.0, 2.0]]))
        self.assertEqual(self.import_scalar_circuit([polynomial], "polynomial").mass(x0=3), 7)
        gaussian = InputLayer("gaussian", 0, np.array([[0.1, 1.0]]))
        circuit = self.import_scalar_circuit([gaussian], "round_weights")
        self.assertEqual(tt.query("expect(p, x0)", p=circuit), Fraction(0.1))

    def test_a_wide_permutation_is_not_made_dense(self):
        entries = np.arange(4000.0).reshape(2000, 2)
        reversal = ProductLayer([0], np.arange(2000)[None, ::-1])
        circuit = self.import_scalar_circuit([make_table(0, entries), reversal], "sparse edges")
        self.assertEqual(circuit.mass(x0=1), 3999)


if __name__ == "__main__":
    unittest.main()
