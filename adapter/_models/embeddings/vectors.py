"""Rows of numbers that stand for texts."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"


def unit(vectors: Vectors) -> Vectors:
    """Each row scaled to length 1. A row of zeros stays so."""
    scaled: Vectors = vectors / ((vectors * vectors).sum(-1, keepdims=True) ** 0.5).clip(1e-12)
    return scaled
