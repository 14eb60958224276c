"""Names and numbers as figures, tables and prose display them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

# Dots, colons and slashes join words, so that no part of a path is taken for a name.
WORD = re.compile(r"\w+(?:[-.:/]\w+)*")
# As in the middle of a sentence.
METHODS = {
    "none": "none",
    "majority": "majority baseline",
    "decision-tree": "decision tree",
    "lda": "LDA",
    "logistic-regression": "logistic regression",
    "sgd": "SGD",
    "naive-bayes": "naive Bayes",
    "knn": "k-NN",
    "linear-svm": "linear SVM",
    "svm": "RBF SVM",
    "nystroem-svm": "Nyström SVM",
    "mlp": "MLP",
    "bagging": "bagging",
    "random-forest": "random forest",
    "extra-trees": "extra trees",
    "adaboost": "AdaBoost",
    "gradient-boosting": "gradient boosting",
    "histogram-boosting": "histogram boosting",
    "xgboost": "XGBoost",
    "tuned-xgboost": "tuned XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "cnn": "CNN",
    "gru": "GRU",
    "lstm": "LSTM",
    "cnn-autoencoder": "CNN + autoencoder",
    "gru-cnn": "GRU + CNN",
    "autoencoder-gru": "autoencoder + GRU",
    "autoencoder-lstm": "autoencoder + LSTM",
    "cascade": "cascade",
    "ensemble": "ensemble",
    "ensemble-no-context": "ensemble without context",
    "weights": "class weights",
    "rus": "random undersampling",
    "ros": "random oversampling",
    "cluster-based": "cluster-based oversampling",
    "smote": "SMOTE",
    "adasyn": "ADASYN",
    "smote-enn": "SMOTE-ENN",
    "rcs": "random combination sampling",
    "tvae": "TVAE",
    "ctgan": "CTGAN",
    "gaussian-copula": "Gaussian copula",
    "cart": "sequential CART",
    "mutual-information": "mutual information",
    "correlation": "correlation filter",
}
DATASETS = {
    "ciciomt2024": "CICIoMT2024",
    "ciciomt2024-39": "CICIoMT2024-39",
    "ecu-ioht": "ECU-IoHT",
    "edge-iiotset": "Edge-IIoTset",
    "mqttset": "MQTTset",
    "rt-iot2022": "RT-IoT2022",
    "syniomt2026": "SynIoMT2026",
    "westermo": "Westermo",
    "wustl-ehms": "WUSTL-EHMS-2020",
}
# The studies' own codes. `donor` is also the prefix of concatenated features.
_STUDY_NAMES = {
    "original": "original",
    "donor": "auxiliary",
    "rule-based": "rule-based",
    "thresholds": "threshold tuning",
}
_NAMES = METHODS | DATASETS | _STUDY_NAMES
# Inside a phrase, these may be English words.
_AMBIGUOUS = {"majority", "weights", "cluster-based", "correlation", "thresholds"}
_COLUMN_WORDS = {
    "auc": "AUC",
    "mcc": "MCC",
    "npv": "NPV",
    "f1": "F1",
    "g mean": "G-mean",
    "macro f1": "macro-F1",
    "n train": "training rows",
    "n test": "test rows",
    "n features": "features",
}
_COLUMN_WORD = re.compile(rf"\b(?:{'|'.join(_COLUMN_WORDS)})\b")


def format_name(column: str, verbatim: Collection[str] = ()) -> str:
    """Return the display name of a results column, or else `format_label` of it.

    >>> format_name("test_macro_f1"), format_name("rus"), format_name("DoS_SYN")
    ('Test macro-F1', 'Random undersampling', 'DoS_SYN')
    """
    is_snake_case = re.fullmatch(r"[a-z][a-z0-9_ ]+", column) and column not in verbatim
    if is_snake_case and column not in _NAMES:
        column = _COLUMN_WORD.sub(lambda match: _COLUMN_WORDS[match[0]], column.replace("_", " "))
        return _capitalize(format_label(column, verbatim))
    return format_label(column, verbatim)


def format_label(text: str, verbatim: Collection[str] = ()) -> str:
    """Replace the names of methods and datasets in `text` with their display names.

    `verbatim` holds the words of the data's classes and columns, which are never replaced.

    >>> format_label("rus, test"), format_label("Scores of mine.trees:Forest(depth=3) with smote.")
    ('Random undersampling, test', 'Scores of Forest(depth=3) with SMOTE.')
    >>> format_label("ros", verbatim={"ros"})
    'ros'
    """

    def replace(match: re.Match[str]) -> str:
        word, before, after = match[0], text[: match.start()], text[match.end() :]
        is_item = before[-2:] in ("", ", ", ": ") and after[:1] in ("", ",", ":", ".", "(")
        if word in verbatim or (word in _AMBIGUOUS and not is_item) or before.endswith("='"):
            return word
        if word in _NAMES:
            return _NAMES[word] if before or word == "knn" else _capitalize(_NAMES[word])
        return re.sub(r"^[a-z_][\w.]*:(?=[A-Z]\w*$)", "", word)  # An import path's module.

    return WORD.sub(replace, text)


def format_labels(texts: Sequence[str], verbatim: Collection[str] = ()) -> list[str]:
    """Apply `format_label` to each text, unless two different ones would then read the same.

    >>> format_labels(["old:Forest", "new:Forest", "lda"])
    ['old:Forest', 'new:Forest', 'LDA']
    """
    labels = {text: format_label(text, verbatim) for text in set(texts)}
    counts = Counter(labels.values())
    return [labels[text] if counts[labels[text]] == 1 else text for text in texts]


def format_numbers(column: pd.Series, digits: int) -> list[str]:
    """Format a numeric column: counts as integers, others to `digits` decimals, NaN as nothing."""
    values = column.dropna()
    is_count = (values % 1 == 0).all() and (values.abs() > 1).any()
    digits = 0 if is_count or pd.api.types.is_integer_dtype(column) else digits
    return ["" if pd.isna(value) else f"{value:z,.{digits}f}" for value in column]


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]
