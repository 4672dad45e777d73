"""Turns logs into Parquet tables, metrics and a report, with Spark.

`pipeline.analyze` takes each run through these packages; each works on what came before.

    logs      files to the table `records`, and a census of what is there and what is damaged
    timing    one clock for all, from the truth or from the frames that several nodes logged
    metrics   positions, events, links, who wanted and got each event, and why others didn't
    summary   the aggregates that reach the driver, summary.json, and days pooled
    report    the page, its plots and its sheets

Each query is a `steps.step`, which takes DataFrames and gives one, and `metrics.flow` joins them.
`explain` and `replay` read a `finished` report's tables, without Spark.

Executors import `udfs` and the metrics `best`, `causes` and `graph`, and have only the standard
library and our own code. So neither this file nor `metrics/__init__.py` imports anything.
"""
