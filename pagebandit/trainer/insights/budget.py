"""The chance that one analysis reports a pattern that is not there, and how it is spent.

Each kind of finding divides its share among the tests that it makes (Bonferroni), so the whole
holds however the tests depend on each other. The shares add up to 4%. The promise is 5%: the rest
is room for p-values that are approximate, since the visits were allocated adaptively.
"""

RULES = 0.015
PAIRS = 0.01
SEGMENTS = 0.005  # that convert more or less than others
CELLS = 0.005  # of the heat map of variant by segment
SPLITS = 0.005
