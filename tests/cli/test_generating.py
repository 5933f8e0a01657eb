"""Generating circuits and DPPs, through each command."""

import itertools
import math
import random
import shutil
from fractions import Fraction

from harness import ROOT, CommandTest, main

FIXTURES = ROOT / "tests" / "fixtures"
KERNEL = "1,0.9,0.8,0\n0.9,0.97,0.96,0\n0.8,0.96,1,0\n0,0,0,1\n"


class Generating(CommandTest):
    def query_exact(self, *arguments):
        return self.run_json("query", *arguments)["value"]["exact"]

    def write_baskets(self):
        """Writes rows in which milk and eggs attract each other, and tea and coffee repel."""
        rng = random.Random(0)
        rows = []
        for _ in range(2000):
            has_milk, drink = rng.random() < 0.4, rng.randrange(3)
            rows.append(
                f"{has_milk:d},{drink == 1:d},{has_milk and rng.random() < 0.9:d},{drink == 2:d}\n"
            )
        return self.write_file("baskets.csv", "milk,tea,eggs,coffee\n" + "".join(rows))

    def test_a_kernel_is_read_from_each_table_format(self):
        indexed = ",0,1,2,3\n" + "".join(f"{i},{row}\n" for i, row in enumerate(KERNEL.split()))
        for name, text in (
            ("l.csv", KERNEL),
            ("l.txt", "# from NumPy\n" + KERNEL.replace(",", " ")),
            ("l.tsv", "\ufeff" + KERNEL.replace(",", "\t").replace("\n", "\r\n")),
            ("pandas.csv", indexed),
            (
                "labels.tsv",
                "\ta\tb\tc\td\n"
                + "".join(
                    f"{name},{row}\n" for name, row in zip("abcd", KERNEL.split(), strict=True)
                ).replace(",", "\t"),
            ),
        ):
            with self.subTest(name):
                query = "prob(dpp(L), x0=1, x1=0, x2=1, x3=0)"
                self.assertEqual(
                    self.query_exact(query, "L=" + self.write_file(name, text)), "75/1891"
                )

    def test_a_kernel_path_is_relative_to_the_model_file(self):
        (self.directory / "models").mkdir()
        self.write_file("models/l.csv", KERNEL)
        model = self.write_file("models/d.circuit", 'kdpp(matrix("l.csv"), 2)')
        self.assertEqual(self.query_exact("prob(p, x0=1, x2=1)", model), "450/4423")
        rows = self.run_command("sample", model, "-n", 200, "--given", "x3=0").split()
        self.assertEqual(set(rows), {"1,1,0,0", "1,0,1,0", "0,1,1,0"})
        self.run_command("sample", model, "-o", "models/l.csv", status=2)
        self.assertEqual((self.directory / "models/l.csv").read_text(), KERNEL)
        self.run_command("convert", model, "d.jpc")
        self.assertEqual(
            self.run_json("check", model, "d.jpc")["properties"]["valid"]["grade"], "exact"
        )
        self.assertAlmostEqual(
            float(Fraction(self.query_exact("prob(p, x0=1, x2=1)", "d.jpc"))), 450 / 4423
        )

    def test_a_rounded_kernel_gives_a_result_marked_unproved(self):
        points = [i / 29 for i in range(30)]
        rows = (",".join(repr(math.exp(-((x - y) ** 2))) for y in points) for x in points)
        self.write_file("l.csv", "\n".join(rows))
        model = self.write_file("d.circuit", 'dpp(matrix("l.csv"))')
        result = self.run_json("query", "prob(p, x0=1)", model)
        self.assertIn("up to rounding", result["unproved"]["reason"])
        self.run_command("check", model, "--property", "valid", status=1)
        self.assertEqual(len(self.run_command("sample", model, "-n", 3).split()), 3)

    def test_a_small_rounded_kernel_of_low_rank(self):
        rng = random.Random(0)
        b = [(rng.random(), rng.random()) for _ in range(7)]
        self.write_file(
            "l.csv", "\n".join(",".join(repr(u * x + v * y) for x, y in b) for u, v in b)
        )
        model = self.write_file("d.circuit", 'dpp(matrix("l.csv"))')
        self.run_command("check", model, "--property", "valid", status=1)
        rows = self.run_command("sample", model, "-n", 500).split()
        self.assertEqual(max(row.count("1") for row in rows), 2)
        for query in (
            "expect(size(p), size) < 2",
            "entropy(p) < 4",
            "prob(p, x0=1, x1=1, x2=1) < 1e-9",
        ):
            self.run_command("query", query, model, status=3)
            self.run_command("query", query, model, "--assume-valid")

    def test_samples_do_not_depend_on_threads(self):
        model = self.write_file("d.circuit", "kdpp(identity(30), 4)")
        serial, parallel = (
            self.run_command("sample", model, "-n", 1500, "--threads", t) for t in (1, 2)
        )
        self.assertEqual(serial, parallel)

    def test_training_finds_attraction_that_a_dpp_cannot(self):
        data = self.write_baskets()
        scores = {}
        for kind in ("dpp", "pgc"):
            fit = self.run_json("train", data, "--kind", kind, "-o", f"{kind}.safetensors")
            scores[kind] = self.run_json("eval", f"{kind}.safetensors", data)["mean_log_likelihood"]
            self.assertAlmostEqual(fit["mean_log_likelihood"], scores[kind], places=9)
        entropy = math.log(3) - sum(p * math.log(p) for p in (0.6, 0.36, 0.04))
        self.assertAlmostEqual(scores["pgc"], -entropy, delta=0.05)
        self.assertLess(scores["dpp"], scores["pgc"] - 0.4)
        self.assertEqual(
            self.run_json("info", "pgc.safetensors")["names"], ["milk", "tea", "eggs", "coffee"]
        )
        self.assertAlmostEqual(
            float(Fraction(self.query_exact("prob(p, eggs=1 | milk=1)", "pgc.safetensors"))),
            0.9,
            delta=0.04,
        )
        states = "\n".join(",".join(row) for row in itertools.product("01", repeat=4))
        rows = self.run_json(
            "eval", "pgc.safetensors", self.write_file("all.csv", states), "--exact", "--rows"
        )["rows"]
        self.assertEqual(sum(Fraction(row["exact"]) for row in rows), 1)
        self.run_command("convert", "pgc.safetensors", "pgc.circuit")
        self.run_command("check", "pgc.circuit", "pgc.safetensors", "--property", "equivalent")

    def test_a_resumed_run_equals_an_uninterrupted_one(self):
        arguments = (
            "train",
            self.write_baskets(),
            "--kind",
            "pgc",
            "--group-size",
            2,
            "--components",
            3,
        )
        self.run_command(
            *arguments, "--epochs", 4, "-o", "uninterrupted.safetensors", "--threads", 1
        )
        self.run_command(*arguments, "--epochs", 2, "-o", "resumed.safetensors")
        self.run_command(
            "train", "baskets.csv", "--epochs", 4, "-o", "resumed.safetensors", "--resume"
        )
        uninterrupted, resumed = (
            (self.directory / f"{n}.safetensors").read_bytes() for n in ("uninterrupted", "resumed")
        )
        self.assertEqual(uninterrupted, resumed)

    def test_bad_training_input(self):
        for text, options, expected_message in (
            ("0,1\n1,?\n", (), "2: x1 is missing"),
            ("0,1\n1,2\n", (), "outside"),
            ("0,1\n1,1\n", ("--units", 4), "--units"),
            ("0,1\n1,1\n", ("--rank", 1, "--epochs", 1), "rank 1"),
        ):
            data = self.write_file("d.csv", text)
            error = self.run_json(
                "train", data, "--kind", "dpp", "-o", "m.safetensors", *options, status=2
            )
            self.assertIn(expected_message, error["error"]["message"])

    def test_version_1_keeps_its_values(self):
        data = FIXTURES / "version-1-baskets.csv"
        mean = self.run_json("eval", FIXTURES / "version-1-pgc.safetensors", data)[
            "mean_log_likelihood"
        ]
        self.assertAlmostEqual(mean, -1.7953282963939738, places=12)
        shutil.copy(
            FIXTURES / "version-1-pgc.checkpoint.safetensors",
            self.directory / "m.checkpoint.safetensors",
        )
        self.assertEqual(
            self.run_json("train", data, "-o", "m.safetensors", "--resume", "--epochs", 4)[
                "epochs"
            ],
            4,
        )
        query = "prob(p, a=1, x1=1) == t / 9 + (1 - t) * 2 / 5"
        self.run_command("query", query, FIXTURES / "version-1-generating.circuit")

    def test_a_kernel_is_found_saved_and_certified(self):
        table = self.write_file("p.csv", "1\n4\n6\n24\n1\n4\n2\n8\n")
        result = self.run_json("separate", table, "--dpp", "-o", "out", "--certificate", "c.json")
        self.assertEqual(result["kernels"]["symmetric"]["kernel"][1], ["2", "6", "0"])
        self.assertEqual(self.query_exact("prob(p, x1=1, x2=0)", "out/dpp.circuit"), "4/25")
        self.run_command("verify", "c.json", "out/dpp.circuit")
        self.run_command(
            "verify", "c.json", self.write_file("q.circuit", "dpp(identity(3))"), status=1
        )

    def test_z3_confirms_the_exported_problems(self):
        self.run_command("separate", "triples", "--smt2", "p.smt2", status=1)
        self.assertEqual(self.run_command("-T:20", "p.smt2", program="z3").split()[0], "unsat")

    def test_the_experiment(self):
        (experiment,) = self.run_json("reproduce", "generating-circuits")["experiments"]
        statuses = [claim["status"] for claim in experiment["claims"]]
        self.assertEqual(statuses.count("reproduced"), 6)


if __name__ == "__main__":
    main()
