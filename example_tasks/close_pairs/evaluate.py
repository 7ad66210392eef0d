"""Times pairs.py, and fails if its answer is wrong."""

import math
import random
import sys
import time
from itertools import combinations

from pairs import close_pairs

# The points are new each time, so that no answer can be stored.
points = [(random.random(), random.random()) for _ in range(1200)]
expected = [(i, j) for i, j in combinations(range(len(points)), 2) if math.dist(points[i], points[j]) < 0.02]

start = time.process_time()
found = sorted(close_pairs(points))
seconds = time.process_time() - start

if found != expected:
    sys.exit(
        f"Wrong answer: {len(set(expected) - set(found))} pairs are missing, and {len(found)} were given."
    )
print(f"milliseconds: {1000 * seconds:.2f}")
