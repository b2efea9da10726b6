"""The mathematics, in NumPy alone.

Labels are integers: 0..k-1 in codebook order (lowest first), k for NO_ANSWER, and anything negative for missing.
A `Statistic` says what to compute. `estimation.estimate`, `estimation.compare` and `correction.correct` take any.
"""
