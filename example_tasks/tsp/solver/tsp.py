"""A small solver for the travelling salesman problem: nearest neighbour, then 2-opt.

Run it as `python tsp.py CITIES.txt`, where each line holds a city's x and y.
"""

import sys

import numpy as np


def next_city(here, unvisited, distances):
    """Which of the unvisited cities to go to."""
    return unvisited[distances[here, unvisited].argmin()]


def construct(distances):
    tour, unvisited = [0], np.arange(1, len(distances))
    while len(unvisited):
        tour.append(int(next_city(tour[-1], unvisited, distances)))
        unvisited = unvisited[unvisited != tour[-1]]
    return np.array(tour)


def two_opt(tour, distances, moves):
    """Up to `moves` times, reverse the stretch whose reversal shortens the tour most."""
    for _ in range(moves):
        after = np.roll(tour, -1)
        edges = distances[tour, after]
        change = distances[np.ix_(tour, tour)] + distances[np.ix_(after, after)] - edges - edges[:, None]
        first, last = np.unravel_index(np.triu(change, 2).argmin(), change.shape)
        if first == last:
            break
        tour[first + 1 : last + 1] = tour[last:first:-1]
    return tour


def solve(cities, moves=5):
    """The order in which to visit `cities`, an array of shape (n, 2)."""
    distances = np.linalg.norm(cities[:, None] - cities, axis=2)
    return two_opt(construct(distances), distances, moves)


if __name__ == "__main__":
    print(*solve(np.loadtxt(sys.argv[1])))
