"""A convolutional classifier of rows that are folded into images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cascadekit import (
    Array,
    Classifier,
    Index,
    Rule,
    SavedState,
    StageError,
    State,
    Training,
    component,
    integer,
    number,
    one_of,
    param,
)
from cascadekit_imaging.augmentation import augmented
from cascadekit_imaging.images import SCALES, Greys
from cascadekit_imaging.layers import layer_shapes

CHANNELS = Rule(
    "a tuple of whole numbers of at least 1",
    lambda value: (
        isinstance(value, tuple | list) and bool(value) and all(map(integer(1).test, value))
    ),
)
# A smaller fall of the held-out log loss does not renew the patience.
LEAST_GAIN = 1e-3


@component
class ConvNetClassifier(Classifier):
    """Blocks of 3x3 convolution, ReLU and pooling, then two dense layers, trained by Adam.

    One of the training rows' own splits is held out to stop on, so groups stay whole and time
    runs forward. Only the other part is augmented. The best epoch's weights are kept.

    Args:
        channels: The filters of each block.
        hidden: The units of the first dense layer.
        batch_size: The images in a step.
        learning_rate: Adam's step size.
        max_epochs: The most passes over the augmented rows.
        patience: The epochs without a lower held-out loss after which training stops.
        augment: How many times each row is shown in an epoch. 1 turns augmentation off.
        augmentation: `"noise"` suits any table. `"shift"` (by a pixel) and `"reflect"` suit
            features that are the pixels of a real image.
        noise: The noise added to a pixel, as a share of its standard deviation.
        scale: How features become greys: see `FeatureImages`.
        threads: PyTorch's threads. Results may differ by rounding with their number.
        cv: The splits of a fit outside a cascade.
        random_state: Seeds the weights, the order of rows, the augmentation and those splits.

    Attributes:
        weights_: Each layer's weights and biases, as numpy arrays.
        loss_curve_: The log loss on the augmented training rows, by epoch.
        validation_curve_: That on the held-out rows or, if none can be held out, on all rows.
        best_epoch_: The epoch whose weights are kept, counted from 1.
    """

    channels: Sequence[int] = param((16, 32, 64), CHANNELS)
    hidden: int = param(128, integer(1))
    batch_size: int = param(32, integer(1))
    learning_rate: float = param(1e-4, number(0, above=True))
    max_epochs: int = param(200, integer(1))
    patience: int = param(10, integer(1))
    augment: int = param(4, integer(1))
    augmentation: str = param("noise", one_of("noise", "shift", "reflect"))
    noise: float = param(0.5, number(0))
    scale: str = param("auto", SCALES)
    threads: int = param(1, integer(1))
    cv: Any = None
    random_state: Any = None

    clips = False  # The greatest value itself is white.
    keeps_places = True  # A pixel that is always black is still part of the image.

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        from cascadekit_imaging import network

        weights = np.ones(len(X)) if rows.weights is None else rows.weights
        train, test = _stopping_split(rows, weights)
        self.greys_ = Greys(X[weights > 0], self.encoder_.one_hot, self.scale)
        greys = self.greys_(X)
        self.black_, self.contrast_ = float(greys[train].mean()), float(greys[train].std()) or 1.0
        images = ((greys - self.black_) / self.contrast_).astype(np.float32)
        labels, noise = y.argmax(axis=1), self.noise * images[train].std(axis=0)
        shares = (weights / weights[train].mean()).astype(np.float32)
        random = np.random.default_rng(rows.seed)
        start = network.initial_weights(
            self.greys_.side, self.channels, self.hidden, y.shape[1], random
        )
        trainer = network.Trainer(start, self.learning_rate)

        def epoch() -> float:
            order, total = random.permutation(self.augment * len(train)), 0.0
            for first in range(0, len(order), self.batch_size):
                copy, place = np.divmod(order[first : first + self.batch_size], len(train))
                batch = train[place]
                shown = augmented(images[batch], copy, self.augmentation, noise, random)
                total += trainer.step(shown, labels[batch], shares[batch])
            return total / len(order)

        self.loss_curve_: list[float] = []
        self.validation_curve_: list[float] = []
        least, renewed = np.inf, 0
        with network.threads(self.threads):
            for count in range(1, self.max_epochs + 1):
                self.loss_curve_.append(epoch())
                reached = trainer.weights()
                logs = network.log_probabilities(reached, images[test])
                loss = -float(np.average((logs * y[test]).sum(axis=1), weights=weights[test]))
                if not np.isfinite(loss):
                    raise StageError(f"Training diverged in epoch {count}. Lower learning_rate.")
                if loss < min(self.validation_curve_, default=np.inf):
                    self.weights_, self.best_epoch_ = reached, count
                self.validation_curve_.append(loss)
                if loss < least - LEAST_GAIN:
                    least, renewed = loss, count
                if count - renewed == self.patience:
                    break

    def infer(self, X: Array) -> Array:
        from cascadekit_imaging import network

        # In double precision, so that a row's result does not depend on the rows beside it.
        images = (self.greys_(X) - self.black_) / self.contrast_
        with network.threads(self.threads):
            return np.exp(network.log_probabilities(self.weights_, images))

    def write_state(self) -> State:
        return self.greys_.write_state() | {
            "black": self.black_,
            "contrast": self.contrast_,
            "weights": self.weights_,
            "best_epoch": self.best_epoch_,
            "loss_curve": self.loss_curve_,
            "validation_curve": self.validation_curve_,
        }

    def read_state(self, state: SavedState) -> None:
        self.greys_ = Greys.from_state(state, len(self.encoder_.names))
        if state.version == 0:
            state = SavedState({name.rstrip("_"): value for name, value in state.values.items()})
        self.black_, self.contrast_ = state.number("black"), state.number("contrast")
        self.best_epoch_ = state.number("best_epoch")
        self.loss_curve_ = state.instance("loss_curve", list)
        self.validation_curve_ = state.instance("validation_curve", list)
        self.weights_ = state.instance("weights", list)
        layers = layer_shapes(self.greys_.side, self.channels, self.hidden, len(self.classes_))
        expected = [shape for layer in layers for shape in (layer, layer[:1])]
        fits = [np.shape(array) for array in self.weights_] == expected
        state.require(fits, "weights", "does not fit the layers")


def _stopping_split(rows: Training, weights: Array) -> tuple[Index, Index]:
    """Return the split that trains on the most classes, and then on the most rows."""
    return max(
        rows.tuning_splits()[::-1],
        key=lambda split: (rows.y[split[0]].any(axis=0).sum(), len(split[0])),
        default=(np.flatnonzero(weights), np.flatnonzero(weights)),
    )
