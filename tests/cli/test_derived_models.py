"""The commands on the files of conditioned, marginalized and multiplied trained models."""

import shutil
from fractions import Fraction

from harness import ROOT, CommandTest, main

FIXTURES = ROOT / "tests" / "fixtures"
TRAINED = FIXTURES / "version-1.safetensors"
DERIVED = FIXTURES / "version-3.safetensors"


class DerivedModelTest(CommandTest):
    def test_a_saved_result_has_the_probabilities_of_its_unfolded_circuit(self):
        rows = self.write_file("rows.csv", "x2,x0\n0,1\n2,\n,1\n1,0\n")
        for expression in ["marginalize(condition(p, x0=1), {x1})", "marginalize(p * p, {x1})"]:
            with self.subTest(expression):
                self.run_command("query", expression, TRAINED, "-o", "m.safetensors")
                self.run_command("convert", "m.safetensors", "m.circuit")
                layered, unfolded = (
                    [
                        Fraction(row["exact"])
                        for row in self.run_json("eval", name, rows, "--exact", "--rows")["rows"]
                    ]
                    for name in ["m.safetensors", "m.circuit"]
                )
                self.assertEqual(layered, unfolded)

    def test_info_counts_the_visible_variables(self):
        info = self.run_json("info", DERIVED)
        self.assertEqual(
            [info[key] for key in ["variables", "hidden_variables", "networks", "factors"]],
            [2, 1, 1, 2],
        )

    def test_samples_and_completions_satisfy_the_condition(self):
        self.assertEqual(
            self.run_command("sample", DERIVED, "-n", 5, "--given", "x2=0"), "1,0\n" * 5
        )
        rows = self.write_file("rows.csv", "?,2\n")
        self.assertEqual(self.run_command("inpaint", DERIVED, rows), "1,2\n")
        self.assertIn("0,x0,1,1\n", self.run_command("conditionals", DERIVED, rows))
        self.assertIn("impossible", self.get_error("sample", DERIVED, "--given", "x0=0"))

    def test_commands_that_need_a_single_network_reject_it(self):
        rows = self.write_file("rows.csv", "1,0\n1,2\n")
        self.assertIn("derived by", self.get_error("compress", DERIVED, rows, "-o", "rows.trc"))
        shutil.copy(DERIVED, self.directory / "m.checkpoint.safetensors")
        self.assertIn(
            "derived by", self.get_error("train", rows, "-o", "m.safetensors", "--resume")
        )


if __name__ == "__main__":
    main()
