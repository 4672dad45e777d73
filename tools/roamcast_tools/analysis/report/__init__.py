"""Findings for people: one HTML file that needs no network, its plots and sheets, or plain text."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files as package_files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from roamcast_tools.analysis import paper
from roamcast_tools.analysis.report import comparison, figures, headlines, plots, trust
from roamcast_tools.analysis.sheets import as_csv
from roamcast_tools.analysis.style import colour
from roamcast_tools.analysis.summary.findings import Findings
from roamcast_tools.common.terminal import aligned, printable, say

PAGE = "index.html"


def place(name: str, runs: int) -> str:
    """Where in a report the files of one of its runs go."""
    return "" if runs == 1 else f"by-run/{name}/"


def files(runs: Sequence[Findings]) -> dict[str, str]:
    """By their paths in the report's folder."""
    own = [plots.of_run(run) for run in runs]
    shared = plots.of_runs(runs) if len(runs) > 1 else {}
    made = {PAGE: _page(runs, own, shared)}
    made |= {f"plots/{name}.svg": svg for name, svg in shared.items()}
    if len(runs) > 1:
        made["csv/runs.csv"] = _csv(comparison.sheet([run.whole for run in runs]))
    for run, drawn in zip(runs, own, strict=True):
        folder = place(run.name, len(runs))
        sheets = run.sheets | {"stacks": comparison.sheet(run.stacks)}
        made |= {f"{folder}plots/{name}.svg": svg for name, svg in drawn.items()}
        made |= {f"{folder}csv/{name}.csv": _csv(rows) for name, rows in sheets.items() if rows}
    return made


def for_a_paper(runs: Sequence[Findings], labels: Sequence[str]) -> dict[str, bytes]:
    """Of a trial's stacks, or of several runs. A label that names none of them gets a warning."""
    names = [name for run in runs for name in (run.name, *(each.label for each in run.stacks))]
    own, arms = paper.Labels.read(labels, names), []
    for word in own.unused:
        say(f"Warning: --label {word} names none of {', '.join(dict.fromkeys(names))}")
    for run in runs:
        setting = own.of(run.name, run.name) if len(runs) > 1 else ""
        arms += [paper.Arm(own.of(each.label), each.estimates, setting) for each in run.stacks]
        if setting and not run.stacks:
            arms.append(paper.Arm(setting, run.whole.estimates))
    return {f"plots/{paper.FOLDER}/{name}": data for name, data in paper.files(arms, own).items()}


def text(runs: Sequence[Findings]) -> str:
    tables = [_table((run.name for run in runs), comparison.totals(runs))]
    notes = [each.claim for each in headlines.between([run.whole for run in runs])]
    for run in runs:
        if len(run.stacks) > 1:
            labels = (column.label for column in run.stacks)
            tables.append(_table(labels, comparison.estimates(run.stacks)))
            tables += [_table(comparison.PAIRED, r, t) for t, r in comparison.paired(run.stacks)]
        if flows := run.summary["flows"]:
            names = (f"{run.name}: {flow}" if len(runs) > 1 else flow for flow in flows)
            tables.append(_table(names, comparison.flows(run)))
        said = [each.claim for each in headlines.of(run)] + trust.caveats(run)
        notes += [f"{run.name}: {note}" if len(runs) > 1 else note for note in said]
    return "\n\n".join([*tables, "\n".join(map(printable, notes))])


def _table(labels: Iterable[str], rows: Iterable[comparison.Row], title: str = "") -> str:
    lines = [[title, *labels], *([row.label, *row.cells] for row in rows)]
    return aligned([list(map(printable, line)) for line in lines])


def _csv(rows: list[dict[str, Any]]) -> str:
    return as_csv(rows[0], (row.values() for row in rows))


def _page(runs: Sequence[Findings], own: list[dict[str, str]], shared: dict[str, str]) -> str:
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": figures.number, "percent": figures.percent, "inline": _inline}
    templates.globals |= {
        "colour": colour,
        "comparison": comparison,
        "figures": figures,
        "headlines": headlines,
        "trust": trust,
        "scene": _scene,
    }
    script = (package_files(__name__) / "slider.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates.get_template("page.html").render(
        runs=runs, own=own, shared=shared, script=Markup(script), digest=digest
    )


def _inline(svg: str) -> Markup:
    """Matplotlib has escaped the text in it."""
    return Markup(svg[svg.index("<svg") :])


def _scene(run: Findings) -> dict[str, Any]:
    """What slider.js draws."""
    assert run.topology
    return {
        "labels": {node: run.labels[node] for node in run.topology.nodes},
        "toScale": run.topology.to_scale,
        "phases": [
            {key: row[key] for key in ("phase", "stack", "start", "stop")}
            for row in run.sheets["by_phase"]
        ],
        "moments": [
            moment._asdict()
            | {"places": {n: [round(x, 1), round(y, 1)] for n, (x, y) in moment.places.items()}}
            for moment in run.topology.moments
        ],
    }
