"""Digits: a blend of probabilities, and a gate that spares most rows the costly classifier."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from cascadekit import Cascade
from cascadekit_plugins import Gate, KNNClassifier, NonNegative

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X / 16, y, random_state=0)
linear = Cascade().add("linear", LogisticRegression(max_iter=1000))

blend = linear.add("knn", KNNClassifier()).add("blend", NonNegative(), after=["linear", "knn"])
blend.fit(X, y)
print(f"Blend: accuracy {blend.score(X_test, y_test):.3f}, {blend.stages_['blend'].weights_}")
print("First test digit:", blend.predict_proba(X_test[:1]).round(3))

gated = linear.add("svc", SVC()).add("gate", Gate(), after=["linear", "svc"]).fit(X, y)
share = gated.stages_["gate"].weights_["linear"]
print(f"Gate: accuracy {gated.score(X_test, y_test):.3f}, {share:.0%} of held-out rows exit early")
