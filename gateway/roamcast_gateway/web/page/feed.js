// The newest events that match the filter box. The gateway checks the filter, with its own parser.

import { recall, remember } from "./address.js";
import { get, stream } from "./api.js";
import { drawCharts } from "./charts.js";
import { byId, html, patch, toggle } from "./dom.js";
import { clock, format } from "./values.js";

const HELD = 2000;
const LISTED = 100;
const TYPING_MS = 200;
const DRAW_MS = 500;
const RETRY_MS = 2000;
const SEARCH_MS = 30000; // the gateway gives up sooner
const LATE = "A later event of its publisher arrived first";
const QUOTED = /'[^']*'|"[^"]*"|`[^`]*`/g;
const BARE_WORD = /[=<>]\s*(?!(?:true|false)\b)([\p{L}_][\p{L}\p{N}_.]*)/iu;

export class Feed {
  #box = byId("filter");
  #events = []; // newest first, and only ever of the present filter and node
  #note = ""; // why there are none
  #connection = new AbortController();
  #drawing = null;

  constructor(network) {
    this.network = network;
    this.paused = toggle(byId("pause"), () => this.#draw());
    this.#box.value = recall("filter");
    let typing;
    this.#box.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.restart(), TYPING_MS);
    });
    byId("selection").addEventListener("click", () => network.select(null));
    addEventListener("resize", () => this.drawSoon());
  }

  /** Follows the filter and the selected node from now on, through any outage. */
  async restart() {
    this.#connection.abort();
    const { signal } = (this.#connection = new AbortController());
    // A phone's keyboard curls quotes.
    const filter = this.#box.value.replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
    const query = { filter, source: this.network.selected };
    remember("filter", filter);
    byId("pause").setAttribute("aria-pressed", false);
    this.#showMistake("");
    this.#show([], "Waiting for the gateway…");
    while (!signal.aborted) {
      try {
        await this.#follow(query, signal);
      } catch (error) {
        // The page's header tells of the other failures.
        if (error.status === 400 && !signal.aborted) return this.#showMistake(error.message);
        if (error.status === 500 && !signal.aborted) this.#show([], error.message);
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  drawSoon() {
    this.#drawing ??= setTimeout(() => {
      this.#drawing = null;
      if (!this.paused()) this.#draw();
    }, DRAW_MS);
  }

  async #follow(query, signal) {
    const patience = AbortSignal.any([signal, AbortSignal.timeout(SEARCH_MS)]);
    const { events, latest } = await get("events", { ...query, limit: HELD }, patience);
    this.#show(events.map(placed), whyNone(query.filter));
    for await (const arrived of stream({ ...query, after: latest }, signal)) {
      if (!arrived.length) continue;
      const all = [...arrived.reverse().map(placed), ...this.#events];
      this.#events = all.sort((a, b) => b.at - a.at || b.number - a.number).slice(0, HELD);
      this.drawSoon();
    }
  }

  #show(events, note) {
    [this.#events, this.#note] = [events, note];
    if (!this.paused()) this.#draw();
  }

  #showMistake(message) {
    const [cause, ...place] = message.split("\n");
    patch(byId("mistake"), html("span", {}, cause), place.join("\n"));
    byId("mistake").hidden = !message;
    this.#box.setAttribute("aria-invalid", Boolean(message));
    if (message) this.#show([], "");
  }

  #draw() {
    const { selected, name } = this.network;
    byId("selection").hidden = selected === null;
    patch(byId("selection"), `${name(selected)} ×`);
    // A row that holds selected text stays, however many have come since.
    const pinned = [...byId("feed").children].findLast((each) => getSelection().containsNode(each, true));
    const count = Math.max(LISTED, this.#events.findIndex(({ id }) => id === pinned?.dataset.key) + 1);
    const rows = this.#events.slice(0, count).map((event) => row(event, name));
    patch(byId("feed"), rows.length ? rows : html("li", { class: "note" }, this.#note));
    drawCharts(this.#events, this.network);
  }
}

/** Adds what events are ordered by. An id ends in the number that its publisher gave it. */
const placed = (event) => ({ ...event, at: Date.parse(event.time), number: event.id.split("-").at(-1) });

function whyNone(filter) {
  if (!filter.trim()) return "No events yet.";
  const word = filter.replace(QUOTED, "''").match(BARE_WORD)?.[1];
  const hint = word ? ` Without quotes, ${word} names an attribute: for the text, write '${word}'.` : "";
  return `No stored event matches.${hint}`;
}

function row({ id, at, time, time_bound, late, source, attrs }, name) {
  const pairs = Object.entries(attrs).map(([attribute, value]) =>
    html("span", {}, html("i", {}, attribute), " ", format(value)),
  );
  const title = time_bound ? `${time} or earlier` : time;
  return html(
    "li",
    { "data-key": id },
    html("time", { datetime: time, title }, time_bound && "≤ ", clock(at)),
    html("b", {}, name(source)),
    html("div", {}, late && html("small", { class: "late", title: LATE }, "late"), pairs),
  );
}
