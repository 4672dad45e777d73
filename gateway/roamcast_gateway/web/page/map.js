// The map: nodes at their positions, or else laid out as a graph, and the links that they report.

import { byId, patch, svg, toggle } from "./dom.js";
import { drawLabels } from "./labels.js";
import { arrange, project } from "./layout.js";
import { STATES, extent, roundStep } from "./values.js";

const MARGIN = 38;
const SCALE_BAR = 20;
const ROOMY = 50; // pixels to a link; with fewer, the nodes are drawn smaller
const GOOD_LINK = 0.7;

export class NetworkMap {
  #element = byId("map");
  #places = new Map();
  #shape = "";
  #zoom = 1;
  #pan = { x: 0, y: 0 };

  constructor(network) {
    this.network = network;
    this.asGraph = toggle(byId("as-graph"), () => this.draw());
    byId("zoom-in").addEventListener("click", () => this.#zoomBy(2));
    byId("zoom-out").addEventListener("click", () => this.#zoomBy(0.5));
    this.#element.addEventListener("pointerdown", (event) => this.#press(event));
    new ResizeObserver(() => this.draw()).observe(this.#element);
  }

  draw() {
    const { width, height } = this.#element.getBoundingClientRect();
    if (width <= 2 * MARGIN || height <= 2 * MARGIN) return; // hidden
    const nodes = withNeighbours(this.network.nodes);
    if (!nodes.length) {
      const middle = { x: width / 2, y: height / 2, class: "note" };
      return patch(this.#element, svg("text", middle, "No node has reported yet."));
    }
    const links = linksOf(nodes);
    const projection = project(nodes);
    byId("as-graph").hidden = !projection;
    const ground = this.asGraph() ? null : projection;
    this.#lay(nodes, links, ground?.places ?? new Map());
    const { scale, points } = this.#fit(width, height);
    const size = Math.min(Math.max(scale / ROOMY, 0.5), 1);
    patch(
      this.#element,
      links.map((link) => drawLink(link, points, this.network.selected)),
      nodes.map((node) => this.#drawNode(node, points.get(node.id), size, ground && !node.position)),
      drawLabels(nodes, points, size, this.network, { width, height: height - SCALE_BAR }),
      ground && drawScale(ground.metres / scale, height),
    );
  }

  #lay(nodes, links, pinned) {
    const shape = JSON.stringify([nodes.map(({ id }) => id), links.map(({ key }) => key), ...pinned]);
    if (shape !== this.#shape) this.#places = arrange(nodes, links, pinned, this.#places);
    this.#shape = shape;
  }

  #fit(width, height) {
    const places = [...this.#places.values()];
    const [[left, right], [top, bottom]] = ["x", "y"].map((axis) =>
      extent(places.map((place) => place[axis])),
    );
    const fits = [(width - 2 * MARGIN) / (right - left), (height - 2 * MARGIN) / (bottom - top)];
    const scale = this.#zoom * Math.min(...fits, 200);
    const point = ({ x, y }) => ({
      x: width / 2 + (x - (left + right) / 2) * scale + this.#pan.x,
      y: height / 2 + (y - (top + bottom) / 2) * scale + this.#pan.y - SCALE_BAR / 2 - 4,
    });
    return { scale, points: new Map([...this.#places].map(([id, place]) => [id, point(place)])) };
  }

  #drawNode(node, { x, y }, size, guessed) {
    const gateway = node.id === this.network.gateway;
    const selected = node.id === this.network.selected;
    const notes = [node.name, STATES[node.state], gateway && "gateway", guessed && "position unknown"];
    const classes = ["node", node.state, selected && "selected", guessed && "guessed"];
    const attributes = { class: classes.filter(Boolean).join(" "), "data-key": node.id };
    return svg(
      "g",
      { ...attributes, transform: `translate(${x} ${y}) scale(${size})` },
      svg("title", {}, notes.filter(Boolean).join(", ")),
      svg("circle", { class: "halo", r: 15 }),
      gateway
        ? svg("rect", { class: "dot", x: -9, y: -9, width: 18, height: 18, rx: 4 })
        : svg("circle", { class: "dot", r: 8 }),
      node.state === "silent" && svg("path", { class: "cross", d: "M-3-3 3 3M3-3-3 3" }),
    );
  }

  #zoomBy(factor) {
    const zoom = Math.min(Math.max(this.#zoom * factor, 1), 64);
    const ratio = zoom > 1 ? zoom / this.#zoom : 0;
    this.#pan = { x: this.#pan.x * ratio, y: this.#pan.y * ratio };
    this.#zoom = zoom;
    this.#element.classList.toggle("zoomed", zoom > 1);
    this.draw();
  }

  // A press is followed on the map itself, since what was pressed may move meanwhile.
  #press(start) {
    const id = start.target.closest(".node")?.dataset.key;
    const pan = this.#pan;
    this.#element.setPointerCapture(start.pointerId);
    this.#element.onpointermove = (event) => {
      if (this.#zoom === 1 || !event.buttons) return;
      this.#pan = { x: pan.x + event.x - start.x, y: pan.y + event.y - start.y };
      this.draw();
    };
    this.#element.onpointerup = (event) => {
      this.#element.onpointermove = this.#element.onpointerup = null;
      const still = Math.hypot(event.x - start.x, event.y - start.y) < 6;
      if (still && id !== undefined) this.network.select(Number(id));
    };
  }
}

/** What a silent node once said no longer counts. */
const believed = ({ state }) => state !== "silent";

/** The nodes, and those that are only known as another's neighbour. */
function withNeighbours(known) {
  const nodes = new Map(known);
  for (const node of known.values()) {
    for (const { id } of believed(node) ? node.neighbours : []) {
      if (!nodes.has(id)) nodes.set(id, { id, name: String(id), state: "unheard", neighbours: [] });
    }
  }
  return [...nodes.values()];
}

/** A link is as good as its worse direction. */
function linksOf(nodes) {
  const links = new Map();
  for (const node of nodes.filter(believed)) {
    for (const { id, quality } of node.neighbours) {
      const [a, b] = [Math.min(node.id, id), Math.max(node.id, id)];
      const key = `${a} ${b}`;
      links.set(key, { key, a, b, qualities: [...(links.get(key)?.qualities ?? []), quality] });
    }
  }
  return [...links.values()].sort((one, other) => one.a - other.a || one.b - other.b);
}

function drawLink({ a, b, qualities }, points, selected) {
  const good = qualities.length === 2 && Math.min(...qualities) >= GOOD_LINK;
  const classes = `link ${good ? "strong" : "weak"} ${[a, b].includes(selected) ? "selected" : ""}`;
  const [from, to] = [points.get(a), points.get(b)];
  const shares = qualities.map((quality) => `${Math.round(quality * 100)}%`).join(" and ");
  const ends = { x1: from.x, y1: from.y, x2: to.x, y2: to.y };
  return svg("line", { class: classes, ...ends }, svg("title", {}, shares));
}

function drawScale(metresPerPixel, height) {
  const metres = roundStep(90 * metresPerPixel);
  const length = metres / metresPerPixel;
  return svg(
    "g",
    { class: "scale", transform: `translate(14 ${height - 10})` },
    svg("path", { d: `M0-5V0H${length}V-5` }),
    svg("text", { x: length + 6 }, metres < 1000 ? `${metres} m` : `${metres / 1000} km`),
  );
}
