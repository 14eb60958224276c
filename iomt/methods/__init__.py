"""Preprocessing, balancers, selectors and classifiers, all scikit-learn compatible."""
