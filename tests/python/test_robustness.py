"""Flip distances and smallest perturbations of XGBoost models, against XGBoost's own margins."""

import itertools
import math
import unittest
from typing import Any

import numpy as np
import pandas as pd
import tractate as tt
import xgboost as xgb
from importer_support import ImporterTest
from numpy.typing import NDArray


class Robustness(ImporterTest):
    def setUp(self) -> None:
        super().setUp()
        self.rng = np.random.default_rng(0)

    def train_classifier(self, rows: pd.DataFrame, labels: Any) -> tuple[Any, Any]:
        """Returns a classifier with 40 trees, and its margin as a circuit."""
        classifier = xgb.XGBClassifier(
            n_estimators=40, max_depth=4, max_bin=12, n_jobs=1, enable_categorical=True
        ).fit(rows, labels)
        path = self.directory / "classifier.json"
        classifier.save_model(path)
        return classifier, tt.load(path)

    def test_distances_match_enumeration_of_the_thresholds(self) -> None:
        rows = pd.DataFrame(self.rng.normal(size=(400, 3)), columns=["a", "b", "c"])
        classifier, function = self.train_classifier(rows, rows["a"] * rows["b"] + rows["c"] > 0)
        splits = classifier.get_booster().trees_to_dataframe()
        scales = {"a": 1, "b": 3, "c": 0.5}

        def list_candidates(name: str, center: float) -> NDArray[Any]:
            """Returns `center`, and the float32 numbers on both sides of each threshold."""
            thresholds = np.unique(splits["Split"][splits["Feature"] == name].astype(np.float32))
            return np.concatenate([[center], thresholds, np.nextafter(thresholds, -np.inf)])

        for _, point in rows[:8].iterrows():
            candidates = [list_candidates(name, point[name]) for name in rows]
            grid = pd.DataFrame(itertools.product(*candidates), columns=rows.columns)
            classes = classifier.predict(grid)
            changes = (grid - point).abs()[classes != classes[0]]

            result = function.min_perturbation(point.to_dict(), scales)
            expected = (changes / pd.Series(scales)).max(axis=1).min()
            self.assertTrue(result.optimal)
            self.assertAlmostEqual(float(result.distance), expected, delta=1e-6)
            witness = pd.DataFrame([dict(result.state)], dtype=float)
            self.assertNotEqual(classifier.predict(witness)[0], classes[0])
            for name, distance in function.flip_distances(point.to_dict()).items():
                single = changes[name][changes.sum(axis=1) == changes[name]]
                self.assertAlmostEqual(float(distance), min(single, default=math.inf), delta=1e-6)

    def test_a_categorical_feature_moves_between_its_labels(self) -> None:
        labels = [30, 10, 20, 70, 40, 50]
        grid = pd.DataFrame(itertools.product(labels, labels), columns=["j", "k"])
        grid_categories = grid.astype(pd.CategoricalDtype(labels))
        classifier, function = self.train_classifier(
            pd.concat([grid_categories] * 10), np.tile(self.rng.random(len(grid)) < 0.3, 10)
        )
        classes = classifier.predict(grid_categories)
        for point, predicted in zip(grid.to_dict("records"), classes, strict=True):
            expected = (grid - pd.Series(point)).abs().max(axis=1)[classes != predicted].min()
            self.assertEqual(function.min_perturbation(point).distance, expected)


if __name__ == "__main__":
    unittest.main()
