"""The chance that one analysis reports a pattern that is not there, and how it is spent.

Each kind of finding divides its share among the tests that it makes (Bonferroni), so the whole
holds however the tests depend on each other. The shares add up to 4%. The promise is 5%: the rest
is room for p-values that are approximate, since the visits were allocated adaptively.
"""

RULES = 0.01
PAIRS = 0.02  # the most, since a learner leaves the least evidence of these
SEGMENTS = 0.003  # that convert more or less than others
CELLS = 0.003  # of the heat map of variant by segment
SPLITS = 0.004

# Of two features' part of PAIRS, this times its share of the visits goes to their most shown pair.
# More finds that pair sooner, and the others later.
LEADING_PAIR = 0.8

# For splits along a part whose rule has held. It is outside the budget: where context is noise,
# that rule was already the error.
AFTER_A_RULE = 0.04
