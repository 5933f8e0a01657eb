"""The status of claims in runs that are smaller than the claims need."""

from harness import CommandTest, main


class InconclusiveClaims(CommandTest):
    def test_an_undersized_run_is_inconclusive_whatever_its_result(self):
        claims = self.run_json("reproduce", "subtractive-mixtures")["experiments"][0]["claims"]
        self.assertEqual({claim["status"] for claim in claims}, {"inconclusive"})
        self.assertEqual({claim["agrees"] for claim in claims}, {True, False})
        self.assertEqual({c["needs"] for c in claims}, {"--scale standard", "--scale paper"})
        report = (self.directory / "report" / "report.html").read_text()
        self.assertIn(f"inconclusive: {len(claims)}", report)
        self.assertIn("needs --scale paper", report)
        text = self.run_command("reproduce", "subtractive-mixtures")
        self.assertEqual(text.count("  inconclusive  "), len(claims))

    def test_the_required_scale_decides_a_claim(self):
        document = self.run_json("reproduce", "logic-shields", "--scale", "standard")
        statuses = {claim["status"] for claim in document["experiments"][0]["claims"]}
        self.assertEqual(statuses, {"reproduced"})

    def test_reasoning_runs_without_data(self):
        claims = self.run_json("reproduce", "reasoning")["experiments"][0]["claims"]
        (imputation,) = (claim for claim in claims if claim["status"] != "reproduced")
        self.assertEqual(len(claims), 6)
        self.assertEqual(imputation["needs"], "--scale standard and --data with tabular/adult")


if __name__ == "__main__":
    main()
