"""Running jobs on a Ray cluster. Importing these modules needs the `ray` extra.

The driver's queue (runner) -> an actor on each machine (agent) -> that machine's LocalRunner.
"""
