"""Altered copies of training images. They are made batch by batch, and never stored."""

import numpy as np

from cascadekit import Array, Index


def augmented(
    images: Array, copy: Index, method: str, noise: Array, random: np.random.Generator
) -> Array:
    """Alter each image as its number in `copy` says. Copy 0 is the image itself.

    `noise` is the standard deviation to add to each pixel.
    """
    images, altered = images.copy(), np.flatnonzero(copy)
    if method == "noise":
        images[altered] += noise * random.standard_normal(images[altered].shape, np.float32)
    elif method == "reflect":
        images[copy % 2 == 1] = images[copy % 2 == 1, :, ::-1]
        images[copy % 4 >= 2] = images[copy % 4 >= 2, ::-1]
    else:
        side = images.shape[1]
        moved = np.arange(side) + random.integers(-1, 2, (2, len(altered), 1))
        down, across = moved.clip(0, side - 1)
        images[altered] = images[altered[:, None, None], down[:, :, None], across[:, None, :]]
    return images
