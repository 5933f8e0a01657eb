"""The typed interface: its keywords, results, callback and logging, against the command line."""

import dataclasses
import inspect
import json
import logging
import math
import operator
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from fractions import Fraction
from pathlib import Path

import numpy as np
import tractate as tt
from tractate import _core

ROOT = Path(__file__).resolve().parents[2]
# The attribute of the package for each command, or None if the command is specific to a shell.
COUNTERPART_BY_COMMAND = {
    "argmax": "argmax",
    "check": "Model.check",
    "compile": "compile",
    "completion": None,
    "compress": "Network.compress",
    "conditionals": "Model.conditionals",
    "convert": "Model.save",
    "data": "fetch",
    "decompress": "Network.decompress",
    "dft": "run_dft",
    "eval": "Model.evaluate",
    "info": "Model.info",
    "inpaint": "Model.complete",
    "plot": "Model.draw",
    "query": "query",
    "rank": "rank",
    "reproduce": "reproduce",
    "sample": "Model.sample",
    "search": "search",
    "separate": "separate",
    "train": "fit",
    "verify": "verify",
}
ROWS = np.random.default_rng(0).integers(0, 2, (60, 3))
# P(rain, wet) is 3/5, 3/20, 1/40 and 9/40, for (0, 0), (0, 1), (1, 0) and (1, 1).
WEATHER = tt.load(ROOT / "examples" / "weather.circuit")


def run_python(*arguments):
    command = [sys.executable, "-B", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_command(*arguments):
    """Returns the JSON that the command line prints."""
    return json.loads(run_python("-m", "tractate", *arguments).stdout)


class TemporaryDirectoryTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_table(self, name, rows):
        np.save(self.directory / name, rows)
        return self.directory / name


class Keywords(TemporaryDirectoryTest):
    def test_every_command_has_a_counterpart(self):
        commands = {command["name"] for command in run_command("--help-json")["commands"]}
        self.assertEqual(commands, set(COUNTERPART_BY_COMMAND))
        for name in filter(None, COUNTERPART_BY_COMMAND.values()):
            self.assertTrue(callable(operator.attrgetter(name)(tt)), name)

    def test_the_generated_signatures_are_current(self):
        process = run_python(ROOT / "scripts" / "generate_python_api.py", "--check")
        self.assertEqual(process.returncode, 0, process.stderr)

    def test_a_stale_signature_or_docstring_is_detected(self):
        for current, stale in (
            ("        units: ", "        units: Stale. "),
            ("units: int", "units: str"),
        ):
            with self.subTest(stale):
                path = Path(shutil.copy(ROOT / "python/tractate/_training.py", self.directory))
                path.write_text(path.read_text().replace(current, stale))
                script = ROOT / "scripts" / "generate_python_api.py"
                process = run_python(script, "--check", "--package", self.directory)
                self.assertEqual(process.returncode, 1)
                self.assertIn("_training.py is stale", process.stderr)

    def test_options_are_explicit_typed_and_documented(self):
        functions = (tt.fit, tt.rank, tt.separate, tt.search, tt.argmax, tt.run_dft, tt.verify)
        for function in (*functions, tt.reproduce, tt.fetch, tt.load, tt.compile, WEATHER.check):
            for name, parameter in inspect.signature(function).parameters.items():
                with self.subTest(function=function.__name__, parameter=name):
                    self.assertIsNot(parameter.kind, parameter.VAR_KEYWORD)
                    self.assertIsNot(parameter.annotation, parameter.empty)
                    self.assertRegex(function.__doc__, rf"\n +\*?{name}: \w")

    def test_errors_name_the_keyword_and_the_value(self):
        with self.assertRaisesRegex(TypeError, "'unit'"):
            tt.fit(ROWS, unit=3)
        for options, message in (
            ({"units": -3}, "`units`.*-3"),
            ({"monotone_units": 2.5}, r"`monotone_units`.*2\.5"),
            ({"kind": "cubic"}, "`kind`.*cubic"),
            ({"resume": "yes"}, "`resume`.*yes"),
            ({"group_size": 2}, "`group_size`"),
            ({"output": "a\0b"}, "`output`.*null"),
        ):
            with self.subTest(options), self.assertRaisesRegex(tt.InputError, message) as caught:
                tt.fit(ROWS, **options)
            self.assertNotIn("--", str(caught.exception))

    def test_only_set_threads_sets_the_thread_count(self):
        self.assertRaisesRegex(TypeError, "'threads'", tt.rank, [[1]], threads=1)
        for options in _core.describe_options().values():
            self.assertNotIn("threads", [option.name for option in options])

    def test_an_empty_string_is_an_omitted_option(self):
        self.assertEqual(tt.compile("a | b", dialect="", vtree="").mass(), 3)
        path = ROOT / "examples" / "weather.circuit"
        self.assertEqual(tt.load(path, dialect="", device="").prob(rain=1), Fraction(1, 4))

    def test_a_file_system_error_is_an_input_error(self):
        output = self.write_table("b.npy", ROWS) / "sub"
        self.assertRaisesRegex(tt.InputError, "b.npy", tt.separate, "sum", size=4, output=output)

    def test_an_operand_cannot_have_the_name_of_an_option(self):
        for name in ("assume_valid", "enumerate", "timeout"):
            with self.subTest(name), self.assertRaisesRegex(tt.InputError, f"`{name}`.*<Circuit"):
                tt.query(f"mass(p * {name})", p=WEATHER, **{name: WEATHER})

    def test_draw_checks_the_range_of_max_nodes(self):
        for max_nodes in (0, 5001):
            self.assertRaisesRegex(tt.InputError, "`max_nodes`", WEATHER.draw, max_nodes)

    def test_errors_ask_for_keywords_instead_of_files(self):
        for function, argument, message in (
            (WEATHER.check, "equivalent", "`other`"),
            (tt.dpp(np.eye(2)).check, "equivalent", "`other`"),
            (WEATHER.check, "equal", "two models"),
            (tt.query, "mass(p)", "operand, as in p=MODEL"),
            (lambda weight: tt.bernoulli("a", weight), "half", "number, got 'half'"),
        ):
            with self.subTest(argument), self.assertRaisesRegex(tt.InputError, message) as caught:
                function(argument)
            self.assertNotIn("file", str(caught.exception))

    def test_each_type_of_option_reaches_the_library(self):
        result = tt.fit(
            np.tile(ROWS, 2),
            valid=np.tile(ROWS, 2)[:9].tolist(),
            shape=(2, 3),
            units=np.int64(3),
            rate=np.float32(0.25),
            optimizer="adam",
            columns={"x0": "real"},
            epochs=1,
            output=self.directory / "m.safetensors",
        )
        settings = result.settings
        self.assertEqual(
            (settings.shape[:2], settings.units, settings.rate, settings.optimizer),
            ([2, 3], 3, 0.25, "adam"),
        )
        self.assertEqual((result.columns.x0, result.best_epoch), ("real", 1))
        self.assertEqual(tt.load(result.output).sample(5).tolist(), result.model.sample(5).tolist())


class Results(TemporaryDirectoryTest):
    def assert_matches_json(self, result, document):
        """Checks that `result` has each key of `document`, with the same value."""
        if isinstance(document, dict) and "decimal" in document:
            self.assertAlmostEqual(float(result), float(document["decimal"]), places=12)
        elif isinstance(document, dict):
            for key, value in document.items():
                with self.subTest(key=key):
                    self.assert_matches_json(result[key], value)
        elif isinstance(document, list):
            for actual, expected in zip(result, document, strict=True):
                self.assert_matches_json(actual, expected)
        else:
            # JSON has strings for exact numbers.
            self.assertEqual(str(result) if isinstance(document, str) else result, document)

    def test_results_have_the_keys_and_values_of_the_json(self):
        weights = self.write_table("w.npy", [[1.0, 0.0], [2.0, 0.0], [0.0, 1.0]])
        rows = self.write_table("rows.npy", ROWS[:5, :2])
        model, proof = ROOT / "examples" / "weather.circuit", self.directory / "proof.json"
        (sets := self.directory / "sets.txt").write_text("0 1\n0\n")
        for result, arguments in (
            (tt.rank(weights, certificate=proof), ["rank", weights]),
            (tt.verify(proof), ["verify", proof]),
            (tt.argmax(weights), ["argmax", weights]),
            (tt.argmax(weights, sets, radius=True), ["argmax", weights, sets, "--radius"]),
            (tt.run_dft(5, 1, sets), ["dft", sets, "--labels=5", "--active=1"]),
            (tt.separate("sum", size=2), ["separate", "sum", "--size=2"]),
            (
                tt.separate("sum", size=4, cut="x0,x1"),
                ["separate", "sum", "--size=4", "--cut=x0,x1"],
            ),
            (tt.separate("udisj", size=4), ["separate", "udisj", "--size=4"]),
            (tt.separate("motzkin"), ["separate", "motzkin"]),
            (tt.separate("spanning-trees", size=3), ["separate", "spanning-trees", "--size=3"]),
            (tt.separate(model, dpp=True), ["separate", model, "--dpp"]),
            (tt.search(size=2, trials=3), ["search", "--size=2", "--trials=3"]),
            (WEATHER.map(), ["query", "map(p)", model]),
            ({"properties": WEATHER.check()}, ["check", model]),
            (WEATHER.evaluate(rows, audit=True), ["eval", model, rows, "--rows", "--audit"]),
            (WEATHER.evaluate(rows, exact=True), ["eval", model, rows, "--rows", "--exact"]),
        ):
            with self.subTest(arguments):
                document = run_command(*arguments, "--json")
                self.assertNotIn("error", document)
                self.assert_matches_json(result, document)
                if isinstance(result, tt.Report):
                    json.dumps(result.to_dict(), allow_nan=False)

    def test_settings_equal_the_json(self):
        rows, output = self.write_table("rows.npy", ROWS), self.directory / "m.safetensors"
        document = run_command("train", rows, "--epochs=1", "--output", output, "--json")
        self.assertEqual(document["settings"]["shape"], [])
        self.assertEqual(tt.fit(rows, epochs=1).settings, document["settings"])

    def test_to_dict(self):
        self.assertEqual(WEATHER.map().to_dict()["value"], "3/5")
        self.assertEqual(tt.separate("motzkin").to_dict()["bounds"]["sos"]["lower"], "inf")
        witness = tt.query("1/3 > 1/2").witness
        self.assertEqual(witness.to_dict(), {"values": {"left": "1/3", "right": "1/2"}})
        logarithm = tt.query("log(2)")
        self.assertEqual(tt.NamedValues({"a": (logarithm,)}).to_dict(), {"a": [logarithm.exact]})
        result = tt.fit(ROWS, epochs=1)
        self.assertEqual(set(json.loads(json.dumps(result.to_dict()))), set(result) - {"model"})

    def test_no_field_shadows_a_method(self):
        for name in tt.__all__:
            if dataclasses.is_dataclass(result_class := getattr(tt, name)):
                field_names = {field.name for field in dataclasses.fields(result_class)}
                self.assertFalse(field_names.intersection(dir(tt.Report)), name)
        witness = tt.query("1/3 > 1/2").witness
        for copy in (witness, pickle.loads(pickle.dumps(witness))):
            self.assertEqual(list(copy.keys()), ["values"])
            self.assertEqual(list(copy.values()), [witness.quantities])

    def test_numbers_are_numbers(self):
        report = tt.argmax([[1, 0], [0, 1]], [[0]], radius=True, box=Fraction(1, 2))
        (verdict,) = pickle.loads(pickle.dumps(report)).results
        self.assertEqual({type(x) for x in verdict.witness.input}, {Fraction})
        self.assertTrue(verdict.witness.input[0] > 0 > verdict.witness.input[1])
        self.assertEqual(report.box_of_radii, Fraction(1, 2))
        self.assertTrue(verdict.radius.lower <= Fraction(1, 2) <= verdict.radius.upper)
        self.assertEqual(tt.gaussian("x", "1/3", 1).map().state, {"x": Fraction(1, 3)})
        self.assertEqual(tt.separate("motzkin").bounds.sos.lower, math.inf)
        witness = tt.query("1/3 > 1/2").witness
        self.assertEqual(witness["values"], {"left": Fraction(1, 3), "right": Fraction(1, 2)})

    def test_a_result_is_a_frozen_dataclass_and_a_mapping(self):
        result = WEATHER.map()
        self.assertIsInstance(result, tt.MapResult)
        self.assertEqual((result.value, result["value"]), (Fraction(3, 5), Fraction(3, 5)))
        self.assertIsNone(result.upper_bound)
        self.assertNotIn("upper_bound", result)
        self.assertEqual(pickle.loads(pickle.dumps(result)), result)
        self.assertRaises(dataclasses.FrozenInstanceError, setattr, result, "value", 1)
        self.assertRaises(AttributeError, getattr, result, "valeu")

    def test_info(self):
        info = WEATHER.info()
        document = run_command("info", ROOT / "examples" / "weather.circuit", "--json")
        self.assertEqual(info, document | {"format": "memory"})
        self.assertEqual((info.kind, info.variables, info.nodes, info.edges), ("monotone", 2, 7, 6))
        self.assertEqual(tt.dpp(np.eye(3)).info().matrix_entries, 9)
        result = tt.fit(ROWS, epochs=0)
        self.assertEqual(result.model.info().parameters, result.parameters)

    def test_exact_does_not_change_the_samples_of_a_circuit(self):
        expected = WEATHER.sample(20).tolist()
        for exact in (True, False):
            self.assertEqual(WEATHER.sample(20, exact=exact).tolist(), expected)

    def test_conditionals(self):
        model = WEATHER * tt.gaussian("z", 0, 1)
        distributions = model.conditionals([[math.nan, 1, 0.5], [1, 0, 0.5]])
        self.assertEqual(list(distributions), ["rain", "wet"])
        np.testing.assert_allclose(distributions["rain"], [[0.4, 0.6], [0.96, 0.04]])
        np.testing.assert_allclose(distributions["wet"], [[0.625, 0.375], [0.1, 0.9]])

    def test_experiments_and_data_sets(self):
        self.assertIn("nltcs", [info.name for info in tt.list_data_sets(output=self.directory)])
        self.assertIn("exact-inference", [info.name for info in tt.list_experiments()])
        self.assertRaisesRegex(tt.InputError, "novel", tt.fetch, "novel", output=self.directory)
        result = tt.reproduce("exact-inference")
        self.assertIsNone(result.report)
        self.assertIn("reproduced", [claim.status for claim in result.experiments[0].claims])
        self.assertIn("<iframe", result._repr_html_())

    def test_pickles_from_before_the_typed_results(self):
        path = Path(__file__).with_name("fixtures") / "before_typed_results.pickle"
        objects = pickle.loads(path.read_bytes())
        self.assertEqual(objects["circuit"].prob(a=1, b=1), Fraction(1, 12))
        self.assertEqual(objects["generating"].prob(x1=1), Fraction(3, 4))
        self.assertEqual((objects["fit"].epochs, objects["fit"].model.prob()), (1, 1))
        self.assertIn("<svg", objects["fit"]._repr_html_())
        self.assertAlmostEqual(float(objects["interval"]), math.log(2))
        self.assertEqual(objects["symbolic"], 1 - tt.parameter("t", 0, 1))
        self.assertEqual((bool(objects["verdict"]), objects["verdict"].witness.state.a), (False, 1))
        self.assertEqual(objects["map"].state, {"a": 0, "b": 0})
        self.assertEqual(objects["separation"].bounds.squared.lower, 16)
        self.assertEqual(objects["refusal"].witness["state"], {"a": 1})
        self.assertEqual(objects["constraint"].satisfied([[0, 0], [0, 1]]).tolist(), [False, True])
        self.assertAlmostEqual(objects["hmm"].log_prob([[1]])[0], math.log(0.75), 6)


class Training(TemporaryDirectoryTest):
    def test_the_callback_receives_each_epoch(self):
        for options in ({}, {"kind": "dpp"}):
            with self.subTest(options):
                epochs = []
                result = tt.fit(ROWS, valid=ROWS[:9], epochs=3, callback=epochs.append, **options)
                self.assertEqual([epoch.epoch for epoch in epochs], [1, 2, 3])
                self.assertEqual(epochs, result.history)
                best_score = max(epoch.validation for epoch in epochs)
                self.assertEqual(result.validation_log_likelihood, best_score)

    def test_the_callback_can_stop_training(self):
        stopped = tt.fit(ROWS, epochs=50, callback=lambda epoch: epoch.epoch == 2)
        expected = tt.fit(ROWS, epochs=2)
        self.assertEqual(stopped.history, expected.history)
        self.assertEqual(stopped.mean_log_likelihood, expected.mean_log_likelihood)

    def test_an_exception_in_the_callback_propagates(self):
        with self.assertRaises(ZeroDivisionError):
            tt.fit(ROWS, epochs=3, callback=lambda _: 1 / 0)

    def test_ctrl_c_works_after_a_callback_that_calls_the_module(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tt.fit(ROWS, epochs=2, callback=lambda _: WEATHER.prob(rain=1) == 0)
        with self.assertRaises(KeyboardInterrupt):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(5)

    def test_progress_is_logged_as_information(self):
        with self.assertLogs("tractate", logging.INFO) as logs:
            tt.fit(ROWS, epochs=1)
        self.assertEqual({record.levelno for record in logs.records}, {logging.INFO})
        self.assertIn("epoch 1", "".join(logs.output))


if __name__ == "__main__":
    unittest.main()
