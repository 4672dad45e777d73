// The top of the page: whether it can be believed, how many nodes are in each state, and warnings.

import { hasToken } from "./api.js";
import { byId, html, patch } from "./dom.js";
import { STATES } from "./values.js";

const LINKS = { live: "Live", deaf: "Not receiving", lost: "Offline", locked: "Locked" };
const DEAF = "The gateway is receiving nothing, so the nodes' states are unknown.";
const LOST = "The gateway doesn't answer. This is what it last said.";
const WRONG_TOKEN = "That is not this gateway's token. The link may be old, or cut short.";

export function drawStatus({ storing, missed, problems, warnings }, nodes) {
  const counts = Object.entries(STATES).map(([state, words]) => {
    const count = nodes.filter((node) => node.state === state).length;
    return count > 0 && html("span", { class: state }, `${count} ${words}`);
  });
  const why = "They were dropped at the gateway's node before they could be stored";
  const losses = `${missed} ${missed === 1 ? "event" : "events"} missed`;
  patch(byId("counts"), counts, missed > 0 && html("span", { class: "missed", title: why }, losses));
  patch(byId("warnings"), warnings.map((text) => html("p", {}, text)));
  if (storing) show("live", problems);
  else show("deaf", [DEAF, ...problems]);
}

export function drawFailure({ status, message }) {
  if (status === 401) show("locked", hasToken() ? [WRONG_TOKEN] : [], true);
  else if (status === 403) show("locked", [message]);
  else show("lost", [status ? message : LOST]);
}

function show(link, problems, needsToken = false) {
  document.body.dataset.link = link;
  byId("sign-in").hidden = !needsToken;
  patch(byId("link"), LINKS[link]);
  patch(byId("problems"), problems.map((text) => html("p", { class: "problem" }, text)));
}
