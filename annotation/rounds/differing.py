"""`Field.differs`, for arrays of answers."""

from collections.abc import Sequence

import numpy as np

from annotation.codebook import Field
from annotation.labels import Labels
from annotation.labels.columns import Mask, Positions


def find_differing(fields: Sequence[Field], places: Positions, first: Labels, second: Labels) -> Mask:
    """`places` are the answers' fields, in `fields`. A failure differs from any answer."""
    differing: Mask = first != second
    for place, field in enumerate(fields):
        if field.averages:  # only a number has a tolerance
            own = differing & (places == place) & (first >= 0) & (second >= 0)
            pairs, alike = np.unique(np.column_stack([first[own], second[own]]), axis=0, return_inverse=True)
            differing[own] = np.array([field.differs(*map(field.decode, pair)) for pair in pairs], bool)[alike.ravel()]
    return differing
