"""What a metric is: our own, scikit-learn's and the caller's."""
