"""`from_sklearn`, against scikit-learn's own predictions."""

import unittest
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import tractate as tt
from importer_support import (
    ImporterTest,
    compute_expectation,
    enumerate_distribution,
    evaluate_rows,
    make_boundary_rows,
    make_distribution,
)
from numpy.typing import NDArray
from sklearn import ensemble, linear_model, tree
from threadpoolctl import threadpool_limits

CATEGORIES: dict[str, list[Any]] = {
    "colour": [f"shade {i}" for i in range(40)],
    "zip": [80331, -1, 7, 0],
    "member": [False, True],
}


def make_estimators(**options: Any) -> Iterator[Any]:
    """Yields each regressor and classifier that takes `options`."""
    options.update(max_depth=3, random_state=0)
    for kind in ("Regressor", "Classifier"):
        for family in ("DecisionTree", "ExtraTree"):
            yield getattr(tree, family + kind)(**options)
        for family in ("RandomForest", "ExtraTrees"):
            yield getattr(ensemble, family + kind)(n_estimators=2, **options)
        yield getattr(ensemble, "HistGradientBoosting" + kind)(max_iter=2, **options)
        if "categorical_features" not in options:
            yield getattr(ensemble, "GradientBoosting" + kind)(n_estimators=2, **options)


def fit_estimator(model: Any, rows: pd.DataFrame, score: Any) -> Any:
    return model.fit(rows, score > 0 if type(model).__name__.endswith("Classifier") else score)


def predict_default_output(model: Any, rows: pd.DataFrame) -> NDArray[Any]:
    if hasattr(model, "decision_function"):
        return model.decision_function(rows)
    return model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)


def list_splits(model: Any) -> Iterator[tuple[str, float]]:
    if hasattr(model, "_predictors"):
        nodes = np.concatenate([p.nodes for predictors in model._predictors for p in predictors])
        splits = nodes[nodes["is_leaf"] == 0][["feature_idx", "num_threshold"]].tolist()
    else:
        trees = [e.tree_ for e in np.ravel(getattr(model, "estimators_", [model]))]
        splits = [split for t in trees for split in zip(t.feature, t.threshold, strict=True)]
    for feature, threshold in splits:
        if feature >= 0 and np.isfinite(threshold):
            yield model.feature_names_in_[feature], threshold


class SklearnImporter(ImporterTest):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(threadpool_limits(1))
        self.rng = np.random.default_rng(0)
        self.rows = pd.DataFrame(self.rng.normal(size=(300, 2)), columns=["a", "b"])
        self.score = (self.rows["a"] * self.rows["b"] + self.rows["a"] / 2).to_numpy()

    def assert_values(self, function: tt.Circuit, rows: pd.DataFrame, expected: Any) -> None:
        np.testing.assert_allclose(evaluate_rows(function, rows), expected, rtol=1e-12, atol=1e-12)

    def make_categorical_data(self) -> tuple[pd.DataFrame, NDArray[Any]]:
        """The first column is numeric, and some categories are missing."""
        rows = self.rows[["a"]].round()
        score = rows["a"].to_numpy()
        for name, labels in CATEGORIES.items():
            codes = self.rng.integers(-1 if name == "colour" else 0, len(labels), size=len(rows))
            rows[name] = pd.Categorical.from_codes(codes, labels)
            score = score + self.rng.normal(size=len(labels))[codes] - 0.5 * (codes % 2)
        return rows, score - np.median(score)

    def test_inputs_at_and_beside_every_threshold(self) -> None:
        for model in make_estimators():
            with self.subTest(type(model).__name__):
                fit_estimator(model, self.rows, self.score)
                rows = make_boundary_rows(self.rows, list_splits(model), self.rng)
                self.assert_values(
                    tt.from_sklearn(model), rows, predict_default_output(model, rows)
                )

    def test_a_split_on_whether_a_value_is_missing(self) -> None:
        training_rows = self.rows.mask(self.rows > 1)
        points = pd.concat([self.rows[:20], self.rows[:2] * 1e38])
        for model in (
            tree.DecisionTreeRegressor(),
            ensemble.HistGradientBoostingRegressor(max_iter=2),
        ):
            model.fit(training_rows, training_rows["a"].isna() + 0.1 * (training_rows["b"] > 0))
            self.assert_values(tt.from_sklearn(model), points, model.predict(points))

    def test_categorical_splits(self) -> None:
        rows, score = self.make_categorical_data()
        for model in make_estimators(categorical_features="from_dtype"):
            with self.subTest(type(model).__name__):
                fit_estimator(model, rows, score)
                points = rows.dropna()[:100]
                expected = predict_default_output(model, points)
                self.assert_values(tt.from_sklearn(model), points, expected)

    def test_labels_match_in_any_order_and_unknown_ones_are_missing(self) -> None:
        rows, score = self.make_categorical_data()
        labels: dict[str, list[Any]] = {
            "a": [1, -1],
            "colour": ["shade 39", "mauve", "shade 2", "shade 17"],
            "zip": [7, 12345, -1, 80331],
            "member": [True, False],
        }
        states, probabilities = enumerate_distribution(labels)
        for model in make_estimators(categorical_features="from_dtype"):
            with self.subTest(type(model).__name__):
                fit_estimator(model.set_params(max_depth=6), rows, score)
                actual = compute_expectation(make_distribution(labels), tt.from_sklearn(model))
                expected = probabilities @ predict_default_output(model, states)
                self.assertAlmostEqual(actual, expected, 12)

    def test_large_integer_categories_are_exact_or_an_error(self) -> None:
        target = np.array([0.0, 1.0, 5.0] * 40)
        for first in (2**24, 2**53 - 2, 2**53, -(2**53) - 2):
            labels = [first, first + 1, first + 2]
            rows = pd.DataFrame({"key": pd.Categorical(labels * 40)})
            for model in (
                tree.DecisionTreeRegressor(categorical_features="from_dtype"),
                ensemble.HistGradientBoostingRegressor(max_iter=2),
            ):
                with self.subTest(type(model).__name__, first=first):
                    model.fit(rows, target)
                    if max(map(abs, labels)) > 2**53:
                        with self.assertRaisesRegex(tt.InputError, "of key exceeds 2"):
                            tt.from_sklearn(model)
                    else:
                        function = tt.from_sklearn(model)
                        actual = [float(tt.query(f"mass(f, key={k})", f=function)) for k in labels]
                        np.testing.assert_allclose(actual, model.predict(rows[:3]))

    def test_labels_that_never_match_are_an_error(self) -> None:
        rows = pd.DataFrame({"size": pd.Categorical(["S", "L"] * 5)})
        model = tree.DecisionTreeRegressor(categorical_features="from_dtype").fit(rows, [0, 1] * 5)
        with self.assertRaisesRegex(tt.InputError, "no label in common"):
            compute_expectation(make_distribution({"size": ["s", "l"]}), tt.from_sklearn(model))

    def test_a_numeric_feature_takes_the_value_of_a_label(self) -> None:
        labels: dict[str, list[Any]] = {"a": [True, False], "b": [1.5, -0.25, 0.5]}
        states, probabilities = enumerate_distribution(labels)
        model = tree.DecisionTreeRegressor(random_state=0).fit(self.rows, self.score)
        actual = compute_expectation(make_distribution(labels), tt.from_sklearn(model))
        self.assertAlmostEqual(actual, probabilities @ model.predict(states), 12)

    def test_the_margin_of_each_class(self) -> None:
        for cuts in ([0], [-0.3, 0.3]):
            classes = np.array(["low", "high", "top"])[np.digitize(self.score, cuts)]
            for model in (
                ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0),
                ensemble.GradientBoostingClassifier(n_estimators=3, init="zero", random_state=0),
                ensemble.HistGradientBoostingClassifier(max_iter=3),
            ):
                margins = model.fit(self.rows, classes).decision_function(self.rows[:20])
                columns = margins.T if len(cuts) > 1 else [-margins, margins]
                for label, expected in zip(model.classes_, columns, strict=True):
                    self.assert_values(tt.from_sklearn(model, label), self.rows[:20], expected)

    def test_a_log_link_gives_the_logarithm_of_the_prediction(self) -> None:
        model = ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=3)
        predictions = model.fit(self.rows, np.exp(self.score)).predict(self.rows[:20])
        self.assert_values(tt.from_sklearn(model), self.rows[:20], np.log(predictions))

    def test_anything_unknown_is_named(self) -> None:
        class RandomForestRegressor(ensemble.RandomForestRegressor):
            """A subclass may override `predict`."""

        linear_init = linear_model.LinearRegression()
        for model, target, message in (
            (ensemble.AdaBoostRegressor(n_estimators=2), self.score, "AdaBoostRegressor"),
            (RandomForestRegressor(2), self.score, "RandomForestRegressor is not imported"),
            (
                ensemble.GradientBoostingRegressor(n_estimators=2, init=linear_init),
                self.score,
                "init",
            ),
            (tree.DecisionTreeRegressor(), self.rows, "one output"),
            (tree.DecisionTreeClassifier(), self.rows > 0, "one output"),
        ):
            with self.subTest(message), self.assertRaisesRegex(tt.InputError, message):
                tt.from_sklearn(model.fit(self.rows, target))
        with self.assertRaisesRegex(tt.InputError, "not fitted"):
            tt.from_sklearn(tree.DecisionTreeRegressor())


if __name__ == "__main__":
    unittest.main()
