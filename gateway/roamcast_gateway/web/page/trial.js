// The progress of the trial that the gateway's node follows, and then how it ended.

import { byId, html, patch } from "./dom.js";
import { duration } from "./values.js";

const PARTS = { warmup: "warming up", measure: "measuring", drain: "draining" };
const NAMED = 8;

byId("trial").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  localStorage.setItem("closed trial", target.value);
  byId("trial").hidden = true;
});

export function drawTrial({ trial: running, ended }, network) {
  const trial = running ?? ended;
  byId("trial").hidden = !trial || localStorage.getItem("closed trial") === String(ended?.id);
  if (!trial) return;
  const finished = trial.outcome === "finished";
  const phases = trial.phases.map((stack, at) => {
    const state = finished || at + 1 < trial.phase ? "done" : at + 1 === trial.phase ? "now" : "";
    return html("li", { class: state }, stack);
  });
  const close = ended && html("button", { value: trial.id, "aria-label": "Close" }, "×");
  const title = [html("h2", {}, `Trial ${trial.name}`), html("span", {}, standing(trial)), close];
  byId("trial").dataset.outcome = trial.outcome ?? "";
  patch(
    byId("trial"),
    html("div", { class: "title" }, title),
    html("progress", { max: trial.total_ms, value: finished ? trial.total_ms : trial.elapsed_ms }),
    html("div", { class: "phases" }, html("ol", {}, phases), running && following(trial, network)),
  );
}

function standing({ outcome, phase, phases, part, elapsed_ms, total_ms }) {
  const left = `${duration(Math.max(0, total_ms - elapsed_ms) / 1000)} left`;
  const place = `${phase} of ${phases.length}`;
  if (outcome === "finished") return "Finished";
  if (outcome === "stopped") return `Stopped early, ${phase ? `in phase ${place}` : "before it began"}`;
  if (outcome) return `Ended while the gateway was away · last seen with ${left}`;
  return `${phase ? `Phase ${place}, ${PARTS[part]}` : "About to begin"} · ${left}`;
}

function following(trial, network) {
  const awake = [...network.nodes.values()].filter(({ leaf }) => !leaf);
  const others = awake.filter(({ id }) => !trial.following.includes(id));
  const silent = ({ state }) => state === "silent";
  others.sort((a, b) => silent(b) - silent(a));
  const label = (node) => (silent(node) ? `${node.name} (silent)` : node.name);
  const names = others.slice(0, NAMED).map(label).join(", ");
  return html(
    "p",
    {},
    `${awake.length - others.length} of ${awake.length} nodes confirmed. `,
    others.length > 0 && html("strong", {}, `Not ${names}${others.length > NAMED ? "…" : "."}`),
  );
}
