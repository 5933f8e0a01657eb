"""The kinds of answer of `query`: layered circuits, named numbers, rows, bounds and estimates."""

import itertools
import math
import random
from fractions import Fraction

from harness import ROOT, CommandTest, main

# P(rain, wet) is 3/5, 3/20, 1/40 and 9/40, for (0, 0), (0, 1), (1, 0) and (1, 1).
WEATHER = ROOT / "examples" / "weather.circuit"
COLUMN_COUNT = 5


class ScalarAnswers(CommandTest):
    def test_named_numbers(self):
        values = self.run_json("query", "means(p | wet=1)", WEATHER)["values"]
        self.assertEqual(values, {"rain": {"decimal": "0.6", "exact": "3/5"}})
        self.assertEqual(
            self.run_command("query", "means(p)", WEATHER), "rain  0.25\nwet   0.375\n"
        )

    def test_a_perturbation(self):
        function = self.write_file("f.circuit", "variable x, y in real\nf = x + 3 * y - 8")
        result = self.run_json("query", "min_perturbation(p, [0, 0])", function)
        self.assertEqual((result["distance"]["exact"], result["optimal"]), ("2", True))
        state = {name: Fraction(value) for name, value in result["state"].items()}
        self.assertEqual(Fraction(result["value"]["exact"]), state["x"] + 3 * state["y"] - 8)
        text = self.run_command("query", "min_perturbation(p, [0, 0])", function)
        self.assertRegex(text, r"(?s)^distance 2\n.*at x=.*, y=")

    def test_an_impossible_row_keeps_the_other_rows(self):
        model = self.write_file("p.circuit", "[a=0] * [b=0] + [a=1] * bernoulli(b, 1/4)")
        rows = self.write_file("rows.csv", "b,a\n0,\n1,0\n,\n1,\n")
        arguments = "query", "expect(p, a)", model, "--data", rows
        result = self.run_json(*arguments)
        self.assertEqual([x and x["exact"] for x in result["rows"]], ["3/7", None, "1/2", "1"])
        self.assertEqual((result["count"], result["zero_probability_rows"]), (4, 1))
        self.assertEqual(self.run_command(*arguments, "--digits=3"), "0.429\nnan\n0.5\n1\n")
        self.assertEqual(self.run_command(*arguments, "--digits=3", "-o", "out.csv"), "")
        self.assertEqual((self.directory / "out.csv").read_text(), "value\n0.429\nnan\n0.5\n1\n")
        self.assertIn("input", self.get_error(*arguments, "-o", rows))
        self.assertIn(".csv", self.get_error(*arguments, "-o", "out.circuit"))

    def test_options_that_conflict_or_have_no_effect(self):
        arguments = "query", "entropy(p)", WEATHER
        self.assertIn("--bounds", self.get_error(*arguments, "--bounds", "--estimate=10"))
        self.assertIn("without --estimate", self.get_error(*arguments, "--seed=1"))
        self.assertIn("--estimate", self.get_error(*arguments, "--estimate=0"))

    def test_a_tractable_value_stays_exact(self):
        expected = self.run_json("query", "entropy(p)", WEATHER)
        for option in ("--bounds", "--estimate=10"):
            self.assertEqual(self.run_json("query", "entropy(p)", WEATHER, option), expected)


class LayeredAnswers(CommandTest):
    def setUp(self):
        super().setUp()
        self.train_model("m.safetensors", COLUMN_COUNT, units=3)

    def train_model(self, name, column_count, units):
        rng = random.Random(0)
        rows = ([int(rng.random() < 0.3) for _ in range(column_count)] for _ in range(40))
        data = self.write_rows(rows)
        self.run_command("train", data, "-o", name, f"--units={units}", "--epochs=1", "--threads=1")

    def write_rows(self, rows):
        return self.write_file("rows.csv", "".join(",".join(map(str, row)) + "\n" for row in rows))

    def enumerate_entropy(self):
        states = self.write_rows(itertools.product((0, 1), repeat=COLUMN_COUNT))
        logs = self.run_json("eval", "m.safetensors", states, "--rows")["rows"]
        return -sum(math.exp(x) * x for x in logs)

    def query_intractable(self, expression, *options, **keywords):
        arguments = expression, "m.safetensors", "--no-enumeration", *options
        return self.run_json("query", *arguments, **keywords)

    def test_a_conditional_is_saved_as_layers(self):
        self.run_command("query", "condition(p, x0=1)", "m.safetensors", "-o", "c.safetensors")
        self.assertIn("layers", self.run_json("info", "c.safetensors"))
        expected = self.run_json("query", "prob(p, x1=1 | x0=1)", "m.safetensors")["value"]
        text = self.run_command("query", "condition(p, x0=1)", "m.safetensors")
        for model in ("c.safetensors", self.write_file("c.circuit", text)):
            actual = self.run_json("query", "prob(p, x1=1)", model)["value"]
            self.assertEqual(actual["decimal"], expected["decimal"])

    def test_a_large_layered_result_is_not_printed(self):
        self.train_model("large.safetensors", 40, units=256)
        message = self.get_error("query", "normalize(p)", "large.safetensors")
        self.assertIn("-o FILE", message)
        self.assertEqual(
            self.run_command("query", "normalize(p)", "large.safetensors", status=3), ""
        )

    def test_bounds(self):
        result = self.query_intractable("entropy(p)", "--bounds")
        lower, upper = (float(result["value"][end]) for end in ("lower", "upper"))
        self.assertTrue(lower - 1e-5 <= self.enumerate_entropy() <= upper + 1e-5)
        self.assertNotIn("exact", result["value"])
        text = self.run_command(
            "query", "entropy(p)", "m.safetensors", "--no-enumeration", "--bounds"
        )
        self.assertRegex(text, r"^between \S+ and \S+\n")
        self.assertIn(result["method"], text)
        for threshold, status in ((upper + 0.01, 0), (lower - 0.01, 1), ((lower + upper) / 2, 3)):
            verdict = self.query_intractable(f"entropy(p) < {threshold}", "--bounds", status=status)
            self.assertNotEqual(verdict["grade"], "tested")

    def test_an_estimate_is_not_an_enclosure(self):
        result = self.query_intractable("entropy(p)", "--estimate=4000", "--seed=1")
        self.assertEqual((result["grade"], result["samples"]), ("tested", 4000))
        self.assertFalse({"value", "lower", "upper"} & result.keys())
        lower, upper = result["interval"]
        self.assertTrue(lower < result["estimate"] < upper)
        self.assertAlmostEqual(result["estimate"], self.enumerate_entropy(), delta=upper - lower)
        for seed, is_same in ((1, True), (2, False)):
            other = self.query_intractable("entropy(p)", "--estimate=4000", f"--seed={seed}")
            self.assertEqual(other == result, is_same)

    def test_what_depends_on_an_estimate_is_tested_or_refused(self):
        for expression, status in (("entropy(p) < 10", 0), ("entropy(p) > 10", 1)):
            verdict = self.query_intractable(expression, "--estimate=100", status=status)
            self.assertEqual(verdict["grade"], "tested")
        refusal = self.query_intractable("entropy(p) * [x0=1]", "--estimate=100", status=3)
        self.assertIn("--estimate", refusal["error"]["message"])


if __name__ == "__main__":
    main()
