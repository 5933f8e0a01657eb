"""The query methods on layered circuits, against sums over all states."""

import itertools
import json
import math
import pickle
import tempfile
import unittest
from fractions import Fraction
from pathlib import Path

import numpy as np
import tractate as tt
from tractate import _core

STATES = np.array(list(itertools.product(range(4), repeat=3)))


def fit_model(seed, column_count=3, state_count=4, **options):
    rows = np.random.default_rng(seed).integers(0, state_count, (80, column_count))
    return tt.fit(rows, structure="balanced", units=2, epochs=1, seed=seed, **options).model


def enumerate_probabilities(model, states=STATES):
    """Returns the probabilities from the training kernels, which the queries do not use."""
    return np.exp(model.log_prob(states))


P, Q = fit_model(0), fit_model(1, kind="squared")
P_TABLE, Q_TABLE = map(enumerate_probabilities, (P, Q))


class QueryTest(unittest.TestCase):
    def assert_close(self, actual, expected):
        np.testing.assert_allclose(np.array(actual, float), expected, rtol=1e-4, atol=1e-7)


class Events(QueryTest):
    def test_each_spelling_of_a_condition(self):
        for condition, values in (
            ({1, 3}, [1, 3]),
            ([0, np.int64(2)], [0, 2]),
            (range(1, 3), [1, 2]),
            (range(0, 4, 3), [0, 3]),
            (slice(None, 2), [0, 1]),
            ({">": 0, "!=": 2}, [1, 3]),
            ({"not in": {0}}, [1, 2, 3]),
        ):
            with self.subTest(condition):
                in_event, has_x1 = np.isin(STATES[:, 0], values), STATES[:, 1] == 1
                self.assert_close(P.prob(x0=condition), P_TABLE[in_event].sum())
                expected = P_TABLE[in_event & has_x1].sum() / P_TABLE[in_event].sum()
                self.assert_close(P.prob(x1=1, given={"x0": condition}), expected)
                self.assert_close(P.condition(x0=condition).prob(x1=1), expected)

    def test_a_range_of_a_real_variable(self):
        self.assert_close(tt.gaussian("x", 0, 1).prob(x=slice(-1, 1)), math.erf(0.5**0.5))

    def test_a_malformed_condition_is_named(self):
        self.assertRaisesRegex(tt.InputError, "x0.*'=>'", P.prob, x0={"=>": 1})
        self.assertRaisesRegex(tt.InputError, "x0 in.*got 1", P.prob, x0={"in": 1})


class Statistics(QueryTest):
    def test_means(self):
        weights = Q_TABLE * (STATES[:, 1] == 2)
        means = Q.means(given={"x1": 2})
        self.assertEqual(list(means), ["x0", "x2"])
        self.assert_close(list(means.values()), (weights @ STATES / weights.sum())[[0, 2]])

    def test_the_mean_and_the_variance_of_each_row(self):
        function = tt.table("x0", [0, 1, 2, 3]) * tt.table("x2", [5, 0, 1, 1])
        values = STATES[:, 0] * np.array([5, 0, 1, 1])[STATES[:, 2]]
        rows = np.array([[np.nan, 1, np.nan], [2, np.nan, np.nan], [np.nan] * 3])
        weights = [P_TABLE * (np.isnan(row) | (row == STATES)).all(axis=1) for row in rows]
        means = np.array([np.average(values, weights=w) for w in weights])
        squares = np.array([np.average(values**2, weights=w) for w in weights])
        self.assert_close(P.expect(function, data=rows), means)
        self.assert_close(P.variance(function, data=rows), squares - means**2)
        self.assert_close(P.variance(function), (squares - means**2)[2])
        self.assert_close(tt.query("expect(m, f)", m=P, f=function, data=rows), means)

    def test_an_impossible_row_is_nan(self):
        model = tt.indicator("a") * tt.bernoulli("b", "1/4")
        with self.assertLogs("tractate", "WARNING"):
            impossible, possible = model.expect(tt.variable("b"), data=[[0, None], [1, None]])
        self.assertEqual((math.isnan(impossible), possible), (True, Fraction(1, 4)))

    def test_cauchy_schwarz(self):
        cosine = P_TABLE @ Q_TABLE / np.linalg.norm(P_TABLE) / np.linalg.norm(Q_TABLE)
        self.assert_close(P.cauchy_schwarz(Q), -math.log(cosine))

    def test_the_arithmetic_selects_fractions_or_enclosures(self):
        exact, enclosed = (P.prob(x0=1, arithmetic=name) for name in ("exact", "ball"))
        self.assertIsInstance(exact, Fraction)
        self.assertTrue(enclosed.lower <= exact <= enclosed.upper)
        self.assertEqual(f"{enclosed:.6f}", f"{float(exact):.6f}")
        self.assertAlmostEqual(float(enclosed), float(exact), delta=1e-16)

    def test_explain_and_smt2(self):
        result = tt.query("prob(p, x0=1)", p=P, explain=True)
        self.assertEqual(result.value, P.prob(x0=1, arithmetic="exact"))
        self.assertIn("multiplications", [step.unit for step in result.plan])
        json.dumps(result.to_dict())
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "problem.smt2")
        self.assertTrue(tt.query("parameter t in [0, 1]; t^2 <= t", smt2=path))
        self.assertIn("(check-sat)", path.read_text())

    def test_compile_checks_its_result(self):
        self.assertEqual(tt.compile("a | b", check=True).mass(), 3)


class Approximations(QueryTest):
    @classmethod
    def setUpClass(cls):
        # The model has more states than the planner enumerates.
        cls.model, cls.other = (fit_model(seed, column_count=7, state_count=6) for seed in (2, 3))
        states = np.indices([6] * 7).reshape(7, -1).T
        p, q = (enumerate_probabilities(model, states) for model in (cls.model, cls.other))
        cls.entropy, cls.kl = -p @ np.log(p), p @ np.log(p / q)

    def test_bounds(self):
        self.assertRaisesRegex(tt.Refusal, "`bounds`", self.model.entropy)
        entropy, kl = self.model.entropy(bounds=True), self.model.kl(self.other, bounds=True)
        self.assertTrue(entropy.lower <= self.entropy <= entropy.upper)
        self.assertTrue(kl.lower <= self.kl <= kl.upper)
        copy = pickle.loads(pickle.dumps(entropy))
        self.assertEqual((copy.bounds(), copy.method), (entropy.bounds(), entropy.method))
        self.assertTrue(entropy.method)

    def test_an_estimate(self):
        result = self.model.entropy(estimate=2000, seed=1)
        self.assertEqual((type(result), result.grade), (tt.Estimate, "tested"))
        self.assertAlmostEqual(float(result), self.entropy, delta=np.ptp(result.interval))
        self.assertNotEqual(self.model.entropy(estimate=2000, seed=2), result)

    def test_fixed_bounds_give_no_undetermined_digit(self):
        value = _core.make_interval(Fraction("1.231"), Fraction("1.234"))
        self.assertEqual((value.decimal(), f"{value:.2f}"), ("1.23", "1.23"))
        self.assertEqual(f"{value:.3f}", "Interval(1.231, 1.234)")
        self.assertRaises(ArithmeticError, float, value)
        self.assertRaises(ArithmeticError, value.__lt__, 1.232)
        self.assertTrue(1 < value <= Fraction("1.234"))
        self.assertEqual(abs(value - Fraction("1.233")).bounds(), (0, Fraction("0.002")))

    def test_a_one_sided_bound(self):
        value = pickle.loads(pickle.dumps(_core.make_interval(Fraction(2), None)))
        self.assertEqual((value.bounds(), value.decimal()), ((2, math.inf), "nan"))
        self.assertEqual((1 - value).bounds(), (-math.inf, -1))
        self.assertTrue(1 < value <= math.inf)
        self.assertRaises(ArithmeticError, value.__lt__, math.inf)


class DerivedNetworks(QueryTest):
    def test_results_stay_layered_and_can_be_pickled(self):
        has_x0 = STATES[:, 0] == 1
        for model, weights in (
            (P.condition(x0=1), P_TABLE * has_x0),
            (P * Q, P_TABLE * Q_TABLE),
            (tt.table("x0", [0, 1, 0, 0]) * Q / 3, Q_TABLE * has_x0),
            ((2 * P**2).normalize(), P_TABLE**2),
        ):
            for copy in (model, pickle.loads(pickle.dumps(model))):
                self.assertIsInstance(copy, tt.Network)
                self.assertIn("parameters", repr(copy))
                self.assert_close(enumerate_probabilities(copy), weights / weights.sum())

    def test_a_result_has_the_interface_of_a_circuit(self):
        first, second = P.condition(x0=1), P.condition(x0=2)
        self.assertIsInstance(first, tt.Circuit)
        self.assertEqual((first / 4 + Fraction(3, 4) * second).prob(x0=1), Fraction(1, 4))
        self.assertEqual((first - 2 * second).mass(), -1)
        self.assertEqual((first * tt.bernoulli("y", "1/3")).prob(y=1), Fraction(1, 3))
        self.assertIs(type(first.to_circuit()), tt.Circuit)
        self.assertTrue(first.equals(first.conj()))
        self.assertEqual(set(first.sample(20)[:, 0]), {1})
        self.assertEqual(first.map().state.x0, 1)
        self.assertEqual(list(first.marginalize(["x0"]).variables), ["x1", "x2"])
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "first.circuit")
        first.save(path)
        self.assertEqual(tt.load(path).prob(x1=1), P.prob(x1=1, given={"x0": 1}))


class Robustness(QueryTest):
    FUNCTION = tt.parse("variable x, y in real\nf = x + 3 * y - 8")

    def test_radii(self):
        self.assertTrue(self.FUNCTION.robust([0, 0], 1.5))
        self.assertTrue(self.FUNCTION.robust({"x": 0, "y": 0}, [7, 0]))
        self.assertFalse(self.FUNCTION.robust([0, 0], {"x": 0, "y": 3}))
        self.assertRaisesRegex(tt.InputError, "`point` needs 2", self.FUNCTION.robust, [0], 1)

    def test_distances(self):
        distances = self.FUNCTION.flip_distances([0, 0])
        self.assertEqual(distances, {"x": 8, "y": Fraction(8, 3)})
        result = self.FUNCTION.min_perturbation([0, 0])
        self.assertEqual((result.distance, result.optimal), (2, True))
        self.assertGreaterEqual(result.value, 0)
        self.assertEqual(self.FUNCTION.min_perturbation([0, 0], scales=[5, 1]).distance, 1)


if __name__ == "__main__":
    unittest.main()
