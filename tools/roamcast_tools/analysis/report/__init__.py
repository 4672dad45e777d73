"""Findings for people: one HTML file that needs no network, its plots and sheets, or plain text."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files as package_files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from roamcast_tools.analysis import paper
from roamcast_tools.analysis.report import comparison, days, figures, headlines, plots, trust
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.sheets import as_csv
from roamcast_tools.analysis.style import colour
from roamcast_tools.analysis.summary.findings import Column, Findings
from roamcast_tools.analysis.summary.pools import study
from roamcast_tools.common.terminal import aligned, printable, say
from roamcast_tools.common.words import percent

PAGE, BY_RUN = "index.html", "by-run"


def place(name: str, runs: int) -> str:
    """Where in a report the files of one of its runs go."""
    return "" if runs == 1 else f"{BY_RUN}/{name}/"


def files(runs: Sequence[Findings]) -> dict[str, str]:
    """By their paths in the report's folder."""
    whole = study(runs)
    own, pooled = list(map(plots.of_run, runs)), list(map(plots.of_pool, whole.pools))
    shared = plots.of_study(whole)
    made = {PAGE: _page(runs=runs, study=whole, own=own, pooled=pooled, shared=shared)}
    made |= _files("", shared, {"runs": comparison.sheet(whole.columns)})
    for number, (pool, drawn) in enumerate(zip(whole.pools, pooled, strict=True), 1):
        prefix = "pooled_" if number == 1 else f"pooled{number}_"
        made |= _files("", drawn, days.sheets(pool), prefix)
    for run, drawn in zip(runs, own, strict=True):
        sheets = run.sheets | {"stacks": comparison.sheet(run.stacks)}
        made |= _files(place(run.name, len(runs)), drawn, sheets)
    return made


def _files(
    folder: str, drawn: dict[str, str], sheets: dict[str, Rows], prefix: str = ""
) -> dict[str, str]:
    return {f"{folder}plots/{prefix}{name}.svg": svg for name, svg in drawn.items()} | {
        f"{folder}csv/{prefix}{name}.csv": _csv(rows) for name, rows in sheets.items() if rows
    }


def for_a_paper(runs: Sequence[Findings], labels: Sequence[str]) -> dict[str, bytes]:
    """Of a trial's stacks, or of several runs. A label that names none of them gets a warning."""
    groups = study(runs).groups if len(runs) > 1 else runs
    names = [name for each in groups for name in (each.name, *(s.label for s in each.stacks))]
    own, arms = paper.Labels.read(labels, names), []
    for word in own.unused:
        say(f"Warning: --label {word} names none of {', '.join(dict.fromkeys(names))}")
    for group in groups:
        setting = own.of(group.name, group.name) if len(groups) > 1 else ""
        arms += [paper.Arm(own.of(each.label), each.estimates, setting) for each in group.stacks]
        if setting and isinstance(group, Findings) and not group.stacks:
            arms.append(paper.Arm(setting, group.whole.estimates))
    return {f"plots/{paper.FOLDER}/{name}": data for name, data in paper.files(arms, own).items()}


def text(runs: Sequence[Findings]) -> str:
    whole, tables, notes = study(runs), [], []
    if alone := whole.alone:
        tables.append(_table((run.name for run in alone), comparison.totals(alone)))
    for pool in whole.pools:
        tables += _compared(pool.stacks, pool.name)
        tables += [_table(labels, rows, title) for title, labels, rows in days.tables(pool)]
        of = f"{pool.name}: " if len(whole.groups) > 1 else ""
        notes += [of + each.claim for each in days.findings(pool)]
    notes += [f"{each.claim} {each.detail}" for each in days.unpooled(whole)]
    notes += [each.claim for each in headlines.between(whole.columns)]
    for run in runs:
        said = trust.caveats(run)
        if any(run is each for each in alone):
            if len(run.stacks) > 1:
                tables += _compared(run.stacks, run.name if len(runs) > 1 else "")
            if flows := run.summary["flows"]:
                names = (f"{run.name}: {flow}" if len(runs) > 1 else flow for flow in flows)
                tables.append(_table(names, comparison.flows(run)))
            said = [each.claim for each in headlines.of(run)] + said
        notes += [f"{run.name}: {note}" if len(runs) > 1 else note for note in said]
    return "\n\n".join([*tables, "\n".join(map(printable, notes))])


def _compared(stacks: Sequence[Column], title: str) -> list[str]:
    return [
        _table((column.label for column in stacks), comparison.estimates(stacks), title),
        *(_table(comparison.PAIRED, rows, pair) for pair, rows in comparison.paired(stacks)),
    ]


def _table(labels: Iterable[str], rows: Iterable[comparison.Row], title: str = "") -> str:
    lines = [[title, *labels], *([row.label, *row.cells] for row in rows)]
    return aligned([list(map(printable, line)) for line in lines])


def _csv(rows: list[dict[str, Any]]) -> str:
    return as_csv(rows[0], (row.values() for row in rows))


def _page(**contents: object) -> str:
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": figures.number, "percent": percent, "inline": _inline}
    templates.globals |= {
        "colour": colour,
        "comparison": comparison,
        "days": days,
        "figures": figures,
        "headlines": headlines,
        "percent": percent,
        "trust": trust,
        "scene": _scene,
    }
    script = (package_files(__name__) / "slider.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates.get_template("page.html").render(
        contents, script=Markup(script), digest=digest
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
