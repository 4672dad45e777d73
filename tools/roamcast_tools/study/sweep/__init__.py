"""Simulates a scenario over a grid of settings and seeds, as Spark tasks.

    grid        the points, checked, and a self-contained task for each point and seed
    task        what an executor does with one
    running     Spark, and the results that let a sweep resume
    output      the tables and plots

Executors import this package for `task`, so it imports nothing itself.
"""
