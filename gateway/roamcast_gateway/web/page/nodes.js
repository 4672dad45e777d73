// The table of nodes, with those that need attention first.

import { byId, html, patch } from "./dom.js";
import { ago, duration, measure, format } from "./values.js";

const ORDER = ["silent", "unknown", "unheard", "alive"];
const VERSIONS = ["app", "image", "key"]; // all that a leaf reports
const LOW_BATTERY = 20;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const rank = ({ state, full, differs }) => 2 * ORDER.indexOf(state) + (full.length || differs.length ? 0 : 1);

export class NodeTable {
  #body = byId("nodes");

  constructor(network) {
    this.network = network;
    this.#body.addEventListener("click", ({ target }) => {
      const id = target.closest("tr")?.querySelector("button")?.value;
      const selecting = !target.matches("button") && !getSelection().isCollapsed;
      if (id && !selecting) network.select(Number(id));
    });
  }

  draw() {
    const { network } = this;
    const focused = this.#body.querySelector(":focus");
    const nodes = [...network.nodes.values()].sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
    const rows = (node) => [row(node, network), node.id === network.selected && details(node, network)];
    patch(this.#body, nodes.flatMap(rows));
    focused?.focus({ preventScroll: true }); // a row that moves loses it
  }

  /** Scrolls the table, but not the page. */
  revealSelected() {
    const details = this.#body.querySelector(".details");
    if (!details) return;
    const pane = this.#body.closest(".scroll");
    const top = details.previousElementSibling.offsetTop - this.#body.offsetTop;
    const bottom = details.offsetTop + details.offsetHeight - pane.clientHeight;
    pane.scrollTop = Math.min(top, Math.max(pane.scrollTop, bottom));
  }
}

function row(node, network) {
  const { battery, volts, free, uptime } = node.telemetry;
  const reports = Object.keys(node.telemetry).some((name) => !VERSIONS.includes(name));
  const charge = battery != null ? `${fixed(battery, 0)}%` : volts && `${fixed(volts, 2)} V`;
  const role = node.id === network.gateway ? "gateway" : "";
  const open = node.id === network.selected;
  const tags = [node.leaf && "leaf", node.state === "unknown" && "unknown"].filter(Boolean);
  const name = html("button", { value: node.id, class: role, "aria-expanded": open }, node.name);
  const full = node.full.length > 0 && html("small", { class: "full" }, "table full");
  const differs = node.differs.length > 0 && html("small", { class: "differs" }, `other ${node.differs.join(", ")}`);
  return html(
    "tr",
    { class: node.state, "data-key": node.id },
    html("th", { scope: "row" }, name, tags.map((tag) => html("small", {}, tag)), full, differs),
    html("td", { class: "heard" }, heard(node)),
    html("td", {}, reports && node.neighbours.length),
    html("td", { class: battery < LOW_BATTERY ? "low" : "" }, charge),
    html("td", { class: "wide" }, free != null && memory(free)),
    html("td", { class: "wide" }, uptime != null && duration(uptime)),
  );
}

const fixed = (value, decimals) => Number(value).toFixed(decimals);

function heard({ state, age_ms }) {
  if (state === "unheard") return "never";
  return state === "silent" ? `silent ${duration(age_ms / 1000)}` : ago(age_ms);
}

function memory(kib) {
  if (kib < 1024) return `${kib} KiB`;
  const mib = Number(kib) / 1024;
  return mib < 1024 ? `${fixed(mib, 0)} MiB` : `${fixed(mib / 1024, 1)} GiB`;
}

function details(node, network) {
  const { stack, tx, rx, published, delivered, drops, free, uptime } = node.telemetry;
  const link = ({ id, quality }) => `${network.name(id)} ${Math.round(quality * 100)}%`;
  const reading = ({ kind, attribute, value, unit, age_ms, time_bound }) => [
    measure(kind, attribute),
    [`${format(value)} ${unit}`, html("small", {}, time_bound && "at least ", ago(age_ms))],
  ];
  const version = (name) => [
    name,
    node.telemetry[name] && [node.telemetry[name], node.differs.includes(name) && html("small", { class: "differs" }, "differs")],
  ];
  const facts = [
    ...node.values.map(reading),
    ["id", node.id],
    ["reports", node.interval && `every ${duration(node.interval)} (${node.interval_from})`],
    ["stack", stack],
    ...VERSIONS.map(version),
    ["up", uptime != null && duration(uptime)],
    ["free", free != null && memory(free)],
    ["hears", node.neighbours.map(link).join(", ")],
    ["frames", tx != null && `${tx} sent, ${rx} received`],
    ["events", published != null && `${published} published, ${delivered} delivered`],
    ["drops", drops],
    ["full tables", node.full.join(", ")],
    ["position", node.position && `${format(node.position.lat)}, ${format(node.position.lon)}`],
  ].filter(([, value]) => value || value === 0);
  const list = facts.flatMap(([name, value]) => [
    html("dt", { "data-key": name }, name),
    html("dd", { "data-key": name }, value),
  ]);
  const cell = html("td", { colspan: 6 }, html("dl", {}, list));
  return html("tr", { class: "details", "data-key": "details" }, cell);
}
