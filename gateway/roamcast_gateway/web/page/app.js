// Asks the gateway about the network every two seconds, and hands the answers to the views.

import { recall, remember, takeToken } from "./address.js";
import { get, useToken } from "./api.js";
import { byId } from "./dom.js";
import { Feed } from "./feed.js";
import { drawFiles, SHOWN } from "./files.js";
import { drawFailure, drawStatus } from "./header.js";
import { NetworkMap } from "./map.js";
import { NodeTable } from "./nodes.js";
import { drawTrial } from "./trial.js";

const POLL_MS = 2000;

const network = {
  nodes: new Map(),
  gateway: null,
  selected: /^\d{1,10}$/.test(recall("node")) ? Number(recall("node")) : null,
  name: (id) => network.nodes.get(id)?.name ?? String(id),
  select(id) {
    network.selected = id === network.selected ? null : id;
    remember("node", network.selected);
    draw();
    table.revealSelected();
    feed.restart();
  },
};

const map = new NetworkMap(network);
const table = new NodeTable(network);
const feed = new Feed(network);

function draw() {
  map.draw();
  table.draw();
}

async function refresh() {
  let status, nodes;
  try {
    [status, { nodes }] = await Promise.all([get("status"), get("nodes")]);
  } catch (error) {
    return drawFailure(error);
  }
  network.gateway = status.node;
  network.nodes = new Map(nodes.map((node) => [node.id, node]));
  drawStatus(status, nodes);
  draw();
  feed.drawSoon(); // for the nodes' names
  // Without its node the gateway can't follow a trial. The card stays, and the header says why.
  const trials = await get("trial").catch(() => null);
  if (trials) drawTrial(trials, network);
  const files = await get("files", { limit: SHOWN }).catch(() => null);
  if (files) drawFiles(files, network);
}

async function enter(token) {
  if (token !== null) useToken(token);
  feed.restart();
  await refresh();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  enter(byId("token").value);
});
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== null) enter(token);
});

await enter(takeToken());
table.revealSelected();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (!document.hidden) await refresh();
}
