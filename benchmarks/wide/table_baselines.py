"""The features that need no model, as a competent engineer would script them.

    python -m benchmarks.wide.table_baselines FEATURE TABLE OUTPUT

Each computes trope's main results with its settings, checks no input, and imports what it uses.
"""

import sys
from pathlib import Path

QUESTIONS = ("literal", "underlying")
TYPOGRAPHY_PATTERNS = (
    "[A-Z]",
    "\n",
    " ",
    r"\.",
    r"\.\w",
    "[,，、]",
    "[!?！？。]",
    r"\d",
    r"[^\w\s]",
)
HAN = "[\u3400-\u9fff]"


def read_frame(table):
    import pandas as pd

    return pd.read_csv(table, keep_default_na=False)


def count_words(text):
    import rjieba

    return len(text.split() if text.isascii() else rjieba.cut(text))


def run_filter(table, output):
    import csv

    from rapidfuzz import fuzz, process

    kept_texts = []
    with table.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            text = row["text"].lower()
            if len(text.split()) > 30:
                continue
            if not process.extractOne(text, kept_texts, scorer=fuzz.ratio, score_cutoff=90):
                kept_texts.append(text)
    return kept_texts


def _measure_agreement(frame, question):
    """Return Fleiss' kappa, Krippendorff's alpha and the disputed items."""
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    labels = frame.pivot(index="item", columns="annotator", values=question)
    counts, _ = aggregate_raters(labels)
    sizes, total = counts.sum(1), counts.sum()
    observed = ((sizes**2 - (counts**2).sum(1)) / (sizes - 1)).sum()
    expected = (total**2 - (counts.sum(0) ** 2).sum()) / (total - 1)
    return fleiss_kappa(counts), 1 - observed / expected, list(labels.index[counts.max(1) < sizes])


def run_agreement(table, output):
    frame = read_frame(table)
    return [_measure_agreement(frame, question) for question in QUESTIONS]


def run_study(table, output):
    from statsmodels.stats.proportion import proportion_confint

    frame = read_frame(table)
    results = []
    for question in QUESTIONS:
        intervals = proportion_confint(frame[question].value_counts(), len(frame), method="wilson")
        results.append((intervals, _measure_agreement(frame, question)))
    return results


def _extract_features(frame):
    import pandas as pd

    lengths = frame.text.str.len()
    typography = [frame.text.str.count(pattern) / lengths for pattern in TYPOGRAPHY_PATTERNS]
    feature_sets = [
        pd.concat(typography, axis=1),
        pd.concat([lengths, frame.text.map(count_words)], axis=1),
        frame.text.str.contains(HAN).to_frame(),
        frame.index.to_frame(),
    ]
    for column in ("source", "target", "culture"):
        frequent_values = frame[column].value_counts().index[:30]
        feature_sets.append(
            pd.get_dummies(frame[column].where(frame[column].isin(frequent_values)))
        )
    return [features.to_numpy(float) for features in feature_sets]


def run_audit(table, output):
    """Fit the same trees. They have no class weights, with which scikit-learn bins slowly."""
    import numpy as np
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import f1_score, roc_auc_score
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from threadpoolctl import threadpool_limits

    frame = read_frame(table)
    labels, groups = frame.metaphor.to_numpy(), frame.text.str.lower().factorize()[0]
    subsets = [frame.index, *frame.groupby("culture").groups.values()]
    classifier = HistGradientBoostingClassifier(
        learning_rate=0.3, max_iter=20, max_depth=3, early_stopping=False
    )

    def run_probe(features, rows):
        folds = GroupKFold(5).split(rows, groups=groups[rows])
        probabilities = cross_val_predict(
            classifier, features[rows], labels[rows], cv=folds, method="predict_proba"
        )
        macro_f1 = f1_score(labels[rows], probabilities.argmax(1), average="macro")
        return macro_f1, roc_auc_score(labels[rows], probabilities[:, 1])

    with threadpool_limits(1, "openmp"):
        return [
            run_probe(features, rows)
            for features in _extract_features(frame)
            for rows in subsets
            if np.ptp(features[rows], axis=0).any()
        ]


def run_split(table, output):
    from sklearn.model_selection import StratifiedGroupKFold

    frame = read_frame(table).assign(split="train")
    strata = frame.culture + frame.metaphor.astype(str)
    folds = StratifiedGroupKFold(10, shuffle=True).split(frame, strata, frame.text.str.lower())
    for split_name, (_, indices) in zip(("validation", "test"), folds, strict=False):
        frame.loc[indices, "split"] = split_name
    frame.to_csv(output)


if __name__ == "__main__":
    feature_name, table_path, output_path = sys.argv[1:]
    globals()[f"run_{feature_name}"](Path(table_path), Path(output_path))
