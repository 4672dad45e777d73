// A chart for each numeric attribute and unit of the feed's events, with a line for each node.

import { byId, html, patch, svg, textWidth } from "./dom.js";
import { clock, extent, isNumber, measure, roundStep, format } from "./values.js";

const CHARTS = 12;
const COLOURS = 8;
const HEIGHT = 132;
const PAD = { left: 46, right: 10, top: 8, bottom: 20 };
const REPORT_LABELS = ["v", "trial", "phase", "call"];
const WEEK = 604800;

export function drawCharts(events, network) {
  const holder = byId("charts");
  if (!holder.clientWidth) return; // hidden
  const measures = [...gather(events)].sort(([a], [b]) => a.localeCompare(b));
  const more = measures.length > CHARTS ? `; ${CHARTS} of ${measures.length} charts` : "";
  patch(byId("charted"), measures.length > 0 && `the newest ${events.length} events${more}`);
  const span = extent(events.map(({ at }) => at));
  const width = holder.clientWidth - 28;
  const charted = measures.slice(0, CHARTS);
  // A node has one colour in all the charts.
  const sources = ascending(new Set(charted.flatMap(([, { lines }]) => [...lines.keys()])));
  const colour = (source) => `colour-${sources.indexOf(source) % COLOURS}`;
  const charts = charted.map((each) => chart(...each, { span, width, colour, network }));
  const hint = "These events hold no readings. For the nodes' own, filter by roamcast = 'telemetry'.";
  patch(holder, charts.length ? charts : events.length > 0 && html("p", { class: "note" }, hint));
}

const ascending = (numbers) => [...numbers].sort((a, b) => a - b);
const text = (value) => (typeof value === "string" ? value : "");

/** The numbers in an event that measure something. docs/use/gateway.md lists those that don't. */
function readings(attrs) {
  const { trial, phase, patterns, payload, interval } = attrs;
  const ofTrial = Number.isInteger(trial) && Number.isInteger(phase);
  if (ofTrial && Array.isArray(patterns) && payload?.$bytes != null) return [];
  const skipped = "roamcast" in attrs ? [...REPORT_LABELS] : [];
  if (interval > 0 && interval <= WEEK) skipped.push("interval");
  return Object.entries(attrs).filter(([name, value]) => isNumber(value) && !skipped.includes(name));
}

/** For each measure and unit, the points by node, newest first. */
function gather(events) {
  const measures = new Map();
  for (const { at, source, attrs } of events) {
    const kind = `${text(attrs.mqtt)} ${text(attrs.kind)}`.trim();
    for (const [name, value] of readings(attrs)) {
      const unit = text(attrs[name === "value" ? "unit" : `${name}_unit`]);
      const title = measure(kind, name);
      const key = JSON.stringify([title, name, unit]);
      if (!measures.has(key)) measures.set(key, { title, unit, lines: new Map() });
      const { lines } = measures.get(key);
      if (!lines.has(source)) lines.set(source, []);
      lines.get(source).push({ at, value });
    }
  }
  return measures;
}

function chart(id, { title, unit, lines }, { span: [first, last], width, colour, network }) {
  const ticks = ticksFor(extent([...lines.values()].flat().map(({ value }) => value)));
  const left = Math.max(PAD.left, ...ticks.map((tick) => textWidth(format(tick), "11px") + 8));
  const x = scale(first, last, left, width - PAD.right);
  const y = scale(ticks[0], ticks.at(-1), HEIGHT - PAD.bottom, PAD.top);
  const sources = ascending(lines.keys());
  const drawing = svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": title },
    ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y(tick)}H${width - PAD.right}` }),
      svg("text", { class: "end", x: left - 6, y: y(tick) + 4 }, format(tick)),
    ]),
    svg("text", { x: left, y: HEIGHT - 4 }, clock(first)),
    svg("text", { class: "end", x: width - PAD.right, y: HEIGHT - 4 }, clock(last)),
    sources.map((source) => line(lines.get(source), x, y, colour(source), network.name(source))),
  );
  const key = (source) =>
    html(
      "li",
      { class: colour(source), "data-key": source },
      `${network.name(source)} `,
      html("b", {}, format(lines.get(source)[0].value)),
    );
  const keys =
    new Set(sources.map(colour)).size === sources.length
      ? sources.map(key)
      : html("li", { class: "many" }, `${sources.length} nodes: select one to see it alone`);
  const caption = html("figcaption", {}, title, unit && html("small", {}, unit));
  return html("figure", { "data-key": id }, caption, drawing, html("ul", { class: "legend" }, keys));
}

function line(points, x, y, colour, name) {
  const corners = points.map(({ at, value }) => `${x(at).toFixed(1)},${y(value).toFixed(1)}`);
  return svg(
    "g",
    { class: `series ${colour}` },
    svg("title", {}, name),
    svg("polyline", { points: corners.join(" ") }),
    svg("circle", { cx: x(points[0].at), cy: y(points[0].value), r: 2.5 }),
  );
}

// Differences are taken of halves, since that of two floats can overflow.
const half = (value) => Number(value) / 2;

function scale(low, high, from, to) {
  const range = half(high) - half(low);
  return (value) => from + (range > 0 ? (half(value) - half(low)) / range : 0.5) * (to - from);
}

/** Round numbers around the values, or where a float has none, the ends themselves. */
function ticksFor([low, high]) {
  if (half(low) === half(high)) return [low];
  const step = roundStep(half(high) - half(low));
  const [start, end] = [Math.floor(Number(low) / step), Math.ceil(Number(high) / step)];
  const precise = Math.max(Math.abs(start), Math.abs(end)) < 1e12;
  if (!(precise && Number.isFinite(end * step - start * step))) return [low, high];
  const tick = (_, at) => Number(((start + at) * step).toPrecision(14));
  return Array.from({ length: end - start + 1 }, tick);
}
