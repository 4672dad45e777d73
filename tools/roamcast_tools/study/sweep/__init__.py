"""Simulates a scenario over a grid of settings and seeds, as Spark tasks.

    grid        the points, checked, and a self-contained task for each point and seed
    task        what an executor does with one
    running     Spark, and the results that let a sweep resume
    metrics     means, intervals and paired differences
    output      the tables
    plots       the plots, and the figures for a paper

Executors import this package for `task`, so it imports nothing itself.
"""
