"""The XGBoost importer, against XGBoost's own margins."""

import itertools
import json
import unittest
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tractate as tt
import xgboost as xgb
from importer_support import (
    ImporterTest,
    compute_expectation,
    enumerate_distribution,
    evaluate_rows,
    make_boundary_rows,
    make_distribution,
    parse_witness,
)
from numpy.typing import NDArray

# Each objective, with the kind of target that it takes and its further parameters.
OBJECTIVES: dict[str, tuple[str, dict[str, Any]]] = {
    **dict.fromkeys(
        [
            *("reg:squarederror", "reg:squaredlogerror", "reg:squaredlog1perror", "reg:normal"),
            *("reg:absoluteerror", "reg:pseudohubererror", "reg:gamma", "reg:tweedie"),
            *("count:poisson", "survival:cox", "survival:aft"),
        ],
        ("positive", {}),
    ),
    **dict.fromkeys(
        [
            *("reg:logistic", "binary:logistic", "binary:logitraw", "binary:hinge"),
            *("rank:pairwise", "rank:ndcg", "rank:map"),
        ],
        ("binary", {}),
    ),
    "reg:quantileerror": ("positive", {"quantile_alpha": [0.2, 0.7]}),
    "reg:expectileerror": ("positive", {"expectile_alpha": [0.2, 0.5, 0.9]}),
    "multi:softmax": ("class", {"num_class": 3}),
    "multi:softprob": ("class", {"num_class": 3}),
}
CATEGORIES: dict[str, list[Any]] = {
    "city": ["Zürich", "Oslo", "New York", "Bari", "Aarhus"],
    "zip": [80331, -1, 7, 0],
}


def make_rows(rng: np.random.Generator, row_count: int = 120) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "c"])


def make_target(rows: pd.DataFrame, kind: str = "positive") -> NDArray[Any]:
    score = (rows["a"] * rows["b"] + rows["c"]).to_numpy()
    return {
        "positive": np.exp(score / 2),
        "binary": score > 0.5,
        "class": np.digitize(score, [-1, 0.3]),
        "vector": np.stack([score, -2 * rows["a"], score**2], axis=1),
    }[kind]


def make_categorical_data(rng: np.random.Generator) -> tuple[pd.DataFrame, NDArray[Any]]:
    rows = pd.DataFrame(
        {name: pd.Categorical(rng.choice(c, 200), categories=c) for name, c in CATEGORIES.items()}
    )
    return rows, rng.normal(size=(5, 4, 2))[rows["city"].cat.codes, rows["zip"].cat.codes]


def make_matrix(rows: pd.DataFrame, **options: Any) -> xgb.DMatrix:
    return xgb.DMatrix(rows, enable_categorical=True, nthread=1, **options)


def train(data: xgb.DMatrix, round_count: int = 3, **parameters: Any) -> xgb.Booster:
    return xgb.train(
        {"max_depth": 2, "nthread": 1, "verbosity": 0, **parameters}, data, round_count
    )


def predict_margins(booster: xgb.Booster, data: xgb.DMatrix, **options: Any) -> NDArray[Any]:
    return booster.predict(data, output_margin=True, **options).reshape(data.num_row(), -1)


def list_splits(booster: xgb.Booster) -> Iterator[tuple[str, float]]:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    for tree in model.get("gbtree", model)["model"].get("trees", []):
        columns = (tree[key] for key in ("left_children", "split_indices", "split_conditions"))
        for child, feature, threshold in zip(*columns, strict=True):
            if child >= 0 and np.isfinite(threshold):
                yield booster.feature_names[feature], threshold


class XgboostTest(ImporterTest):
    def setUp(self) -> None:
        super().setUp()
        self.rng = np.random.default_rng(0)
        self.enterContext(warnings.catch_warnings(action="ignore"))

    def save_model(self, model: Any, name: str = "model.json") -> Path:
        model.save_model(self.directory / name)
        return self.directory / name

    def assert_margins(self, function: tt.Circuit, rows: pd.DataFrame, expected: Any) -> None:
        np.testing.assert_allclose(evaluate_rows(function, rows), expected, rtol=2e-6, atol=2e-6)

    def assert_same_function(self, booster: xgb.Booster, rows: pd.DataFrame) -> None:
        """Compares every output of both file formats with XGBoost at `rows`."""
        expected = predict_margins(booster, make_matrix(rows))
        for name, output in itertools.product(("m.json", "m.ubj"), range(expected.shape[1])):
            function = tt.load(self.save_model(booster, name), output=output)
            self.assert_margins(function, rows, expected[:, output])


class Margins(XgboostTest):
    def test_every_objective(self) -> None:
        for objective, (kind, parameters) in OBJECTIVES.items():
            with self.subTest(objective):
                rows = make_rows(self.rng)
                target = make_target(rows, kind)
                data = make_matrix(
                    rows, label=target, label_lower_bound=target, label_upper_bound=target
                )
                booster = train(data, objective=objective, **parameters)
                self.assert_same_function(booster, rows[:10])

    def test_extreme_base_scores(self) -> None:
        rows = make_rows(self.rng)
        cases = [("binary:logistic", score) for score in (0, 1e-8, 0.99999, 1)]
        for objective, score in [*cases, ("count:poisson", 0), ("reg:gamma", 1e-9)]:
            with self.subTest(objective=objective, score=score):
                data = make_matrix(rows, label=np.full(len(rows), score))
                booster = train(data, objective=objective, base_score=score)
                self.assert_same_function(booster, rows[:2])

    def test_older_versions_do_not_clamp_the_base_score(self) -> None:
        rows = make_rows(self.rng)
        data = make_matrix(rows, label=make_target(rows))
        document = json.loads(
            train(data, 0, objective="count:poisson", base_score=1e-8).save_raw("json")
        )
        path = self.write_file("model.json", json.dumps(document | {"version": [3, 4, 0]}))
        self.assert_margins(tt.load(path), rows[:1], [np.log(1e-8)])

    def test_inputs_at_and_beside_every_threshold(self) -> None:
        configurations: list[tuple[str, dict[str, Any]]] = [
            ("positive", {}),
            ("positive", {"tree_method": "exact", "gamma": 2, "max_depth": 4}),
            ("positive", {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}),
            ("positive", {"num_parallel_tree": 2, "subsample": 0.7}),
            ("vector", {"multi_strategy": "multi_output_tree"}),
            ("vector", {}),
        ]
        for kind, parameters in configurations:
            with self.subTest(kind=kind, **parameters):
                rows = make_rows(self.rng)
                booster = train(make_matrix(rows, label=make_target(rows, kind)), **parameters)
                self.assert_same_function(
                    booster, make_boundary_rows(rows, list_splits(booster), self.rng)
                )

    def test_ties_round_to_even_on_both_sides_of_zero(self) -> None:
        for threshold in (0, 0.7, 0.1, 1, -1, -0.7, 2**24, 1e-40):
            with self.subTest(threshold):
                rows = pd.DataFrame({"a": [-3.0, threshold] * 10}, dtype=float)
                booster = train(make_matrix(rows, label=[0, 1] * 10), 1)
                self.assertEqual(
                    [np.float32(t) for _, t in list_splits(booster)], [np.float32(threshold)]
                )
                self.assert_same_function(
                    booster, make_boundary_rows(rows, [("a", threshold)], self.rng)
                )

    def test_linear_booster(self) -> None:
        rows = make_rows(self.rng)
        booster = train(make_matrix(rows, label=make_target(rows, "vector")), booster="gblinear")
        self.assert_same_function(booster, rows[:10])

    def test_dumps(self) -> None:
        rows = make_rows(self.rng)
        data = make_matrix(rows, label=make_target(rows, "vector"))
        for strategy in ("one_output_per_tree", "multi_output_tree"):
            booster = train(data, base_score=0, multi_strategy=strategy)
            booster.dump_model(self.directory / "dump.json", with_stats=True, dump_format="json")
            function = self.load_with_command_line(
                self.directory / "dump.json", "--class", "2/3", "--trees", 2
            )
            points = make_boundary_rows(rows, list_splits(booster[:2]), self.rng)
            expected = predict_margins(booster, make_matrix(points), iteration_range=(0, 2))
            self.assert_margins(function, points, expected[:, 2])

    def test_ubjson_is_recognized_by_content(self) -> None:
        rows = make_rows(self.rng)
        booster = train(make_matrix(rows, label=make_target(rows)))
        for name in ("model.bin", "model.json"):
            function = tt.load(self.write_file(name, bytes(booster.save_raw("ubj"))))
            self.assert_margins(function, rows, predict_margins(booster, make_matrix(rows))[:, 0])


class Categories(XgboostTest):
    def test_stored_labels(self) -> None:
        rows, target = make_categorical_data(self.rng)
        for limit, strategy in itertools.product(
            (1, 9), ("one_output_per_tree", "multi_output_tree")
        ):
            with self.subTest(max_cat_to_onehot=limit, strategy=strategy):
                data = make_matrix(rows, label=target)
                booster = train(data, max_cat_to_onehot=limit, multi_strategy=strategy)
                self.assert_same_function(booster, rows.drop_duplicates())

    def test_unsigned_labels(self) -> None:
        rows = pd.DataFrame({"k": pd.Categorical(np.array([65535, 3, 40000] * 9, dtype=np.uint16))})
        self.assert_same_function(train(make_matrix(rows, label=[1, 5, 9] * 9)), rows[:3])

    def test_labels_match_a_distribution_in_any_order(self) -> None:
        rows, target = make_categorical_data(self.rng)
        booster = train(make_matrix(rows, label=target[:, 0]), max_depth=4)
        function = tt.load(self.save_model(booster))
        labels = {"zip": [7, 80331, -1], "city": ["Bari", "Zürich", "Aarhus", "Oslo"]}
        states, probabilities = enumerate_distribution(labels)
        margins = predict_margins(booster, make_matrix(states[rows.columns].astype(rows.dtypes)))
        actual = compute_expectation(make_distribution(labels), function)
        self.assertAlmostEqual(actual, probabilities @ margins[:, 0], 5)

    def test_a_label_that_training_did_not_see(self) -> None:
        rows, target = make_categorical_data(self.rng)
        rows.loc[::5, "city"] = np.nan
        booster = train(make_matrix(rows, label=target[:, 0]), max_depth=4)
        path = self.save_model(booster)
        labels = {"city": ["Oslo", "unknown", "Bari"], "zip": [0, 7]}
        with self.assertRaisesRegex(tt.InputError, 'no value at "unknown"'):
            compute_expectation(make_distribution(labels), tt.load(path))
        states, probabilities = enumerate_distribution(labels)
        data = make_matrix(states.replace("unknown", np.nan).astype(rows.dtypes))
        function = tt.load(path, missing="unknown")
        actual = compute_expectation(make_distribution(labels), function)
        self.assertAlmostEqual(actual, probabilities @ predict_margins(booster, data)[:, 0], 5)

    def test_codes_without_labels(self) -> None:
        codes = self.rng.integers(6, size=(100, 1))
        options = {"feature_types": ["c"], "feature_names": ["k"], "enable_categorical": True}
        booster = train(xgb.DMatrix(codes, label=codes % 3, **options), max_cat_to_onehot=1)
        splits = [("k", float(code)) for code in range(-1, 8)]
        rows = make_boundary_rows(pd.DataFrame({"k": [0.0]}), splits, self.rng)
        expected = predict_margins(booster, xgb.DMatrix(rows.to_numpy(), **options))[:, 0]
        document = json.loads(booster.save_raw("json"))
        # XGBoost 2 writes NaN as the threshold of a categorical split.
        for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
            for node in tree["categories_nodes"]:
                tree["split_conditions"][node] = np.nan
        self.assert_margins(
            tt.load(self.write_file("m.json", json.dumps(document))), rows, expected
        )


class Options(XgboostTest):
    def test_best_iteration_follows_the_writer(self) -> None:
        rows = make_rows(self.rng)
        noise = self.rng.normal(size=len(rows))
        estimator = xgb.XGBRegressor(
            n_estimators=50, max_depth=2, early_stopping_rounds=3, num_parallel_tree=2, n_jobs=1
        ).fit(rows[:60], noise[:60], eval_set=[(rows[60:], noise[60:])], verbose=False)
        booster = estimator.get_booster()
        self.assertLess(estimator.best_iteration + 1, booster.num_boosted_rounds())
        path = self.save_model(estimator, "estimator.json")
        self.assert_margins(tt.load(path), rows, estimator.predict(rows))
        self.assert_same_function(booster, rows)
        for count in (1, booster.num_boosted_rounds()):
            expected = estimator.predict(rows, iteration_range=(0, count))
            self.assert_margins(tt.load(path, trees=count), rows, expected)
        with self.assertRaisesRegex(tt.InputError, "boosting rounds, not 99"):
            self.load_with_command_line(path, "--trees", 99)

    def test_a_missing_value_takes_the_default_branches(self) -> None:
        for missing in (0, -999, 0.1):
            with self.subTest(missing):
                rows = make_rows(self.rng)
                target = make_target(rows) + 3 * (np.arange(len(rows)) % 3 == 0)
                rows.loc[::3, "a"] = rows.loc[::4, "c"] = missing
                data = make_matrix(rows, label=target, missing=missing)
                booster = train(data, max_depth=3, base_score=0)
                splits = [*list_splits(booster), ("a", missing), ("c", missing)]
                points = make_boundary_rows(rows, splits, self.rng)
                expected = predict_margins(booster, make_matrix(points, missing=missing))[:, 0]
                booster.dump_model(self.directory / "dump.json", dump_format="json")
                for path in (self.save_model(booster), self.directory / "dump.json"):
                    function = self.load_with_command_line(path, "--missing", missing)
                    self.assert_margins(function, points, expected)

    def test_a_missing_value_leaves_stored_categories_alone(self) -> None:
        rows, target = make_categorical_data(self.rng)
        booster = train(make_matrix(rows, label=target[:, 0], missing=0), max_depth=4)
        function = tt.load(self.save_model(booster), missing=0)
        expected = predict_margins(booster, make_matrix(rows, missing=0))[:, 0]
        self.assert_margins(function, rows, expected)


class Robustness(XgboostTest):
    def test_xgboost_reproduces_each_counterexample(self) -> None:
        rows = make_rows(self.rng)
        data = make_matrix(rows, label=make_target(rows, "binary"))
        for name, radius in itertools.product(("gbtree", "gblinear"), ("0.3", "1")):
            booster = train(data, 5, objective="binary:logistic", booster=name)
            function = tt.load(self.save_model(booster))
            refuted_count = 0
            for point in rows[:15].round(2).astype(str).to_dict("records"):
                verdict = tt.query(
                    f"robust(f, [{', '.join(point.values())}], {radius})", f=function
                )
                if verdict["verdict"] == "holds":
                    continue
                refuted_count += 1
                witness = parse_witness(verdict)
                for feature, value in witness.items():
                    self.assertEqual(Fraction(float(np.float32(float(value)))), value)
                    self.assertLessEqual(abs(value - Fraction(point[feature])), Fraction(radius))
                pair = pd.DataFrame([point, witness]).astype(float)
                self.assertLess(predict_margins(booster, make_matrix(pair)).prod(), 0)
            self.assertGreater(refuted_count, 0)

    def test_the_radius_applies_to_integer_labels(self) -> None:
        rows = pd.DataFrame({"k": pd.Categorical([10, 30, 11] * 9, categories=[10, 30, 11])})
        booster = train(make_matrix(rows, label=[1, -1, 1] * 9), 9)
        function = tt.load(self.save_model(booster))
        self.assertEqual(tt.query("robust(f, [11], 18)", f=function)["verdict"], "holds")
        self.assertEqual(parse_witness(tt.query("robust(f, {k=11}, 19)", f=function)), {"k": 30})

    def test_a_radius_that_ends_at_a_threshold(self) -> None:
        rows = pd.DataFrame({"a": [-1, 0.1] * 10})
        booster = train(make_matrix(rows, label=[-1, 1] * 10), 1)
        function = tt.load(self.save_model(booster))
        self.assertEqual(tt.query("robust(f, [0], 0.09999999)", f=function)["verdict"], "holds")
        # The threshold, float32(0.1), exceeds 0.1. Doubles just below 0.1 still round to it.
        value = parse_witness(tt.query("robust(f, [0], 0.1)", f=function))["a"]
        self.assertLessEqual(value, Fraction(1, 10))
        self.assertGreater(booster.predict(make_matrix(pd.DataFrame({"a": [float(value)]})))[0], 0)


class Errors(XgboostTest):
    def test_anything_unknown_is_named(self) -> None:
        rows = make_rows(self.rng)
        text = train(make_matrix(rows, label=make_target(rows))).save_raw("json").decode()
        for old, new, message in (
            ("reg:squarederror", "reg:novel", "reg:novel"),
            ('"gbtree"}', '"gbforest"}', "gbforest"),
            ('"split_type":[0', '"split_type":[2', r"split_type\[0\] is 2"),
            ('"split_type":[0', '"split_type":[1', r"split_type\[0\] is 1"),
            ('"tree_info"', '"tree_scale":[2],"tree_info"', "tree_scale"),
            ('"parents"', '"leaf_slopes":[1],"parents"', "leaf_slopes"),
            ('"num_class"', '"link":"probit","num_class"', "link"),
            ('"version":[3,', '"version":[4,', "XGBoost 4"),
            ('"num_trees":"3"', '"num_trees":"4"', "num_trees"),
        ):
            with self.subTest(new), self.assertRaisesRegex(tt.InputError, message):
                tt.load(self.write_file("model.json", text.replace(old, new)))

    def test_malformed_ubjson(self) -> None:
        rows = make_rows(self.rng)
        content = bytes(train(make_matrix(rows, label=make_target(rows))).save_raw("ubj"))
        for malformed, message in (
            (content[:-20], "end of input"),
            (b"{i\x01a" + b"[" * 10**6, "nesting depth"),
            (b"{i\x01a[$Z#L\x00\x00\x00\xff\x00\x00\x00\x00}", "truncated"),
        ):
            with self.subTest(message), self.assertRaisesRegex(tt.InputError, message):
                tt.load(self.write_file("model.ubj", malformed))


if __name__ == "__main__":
    unittest.main()
