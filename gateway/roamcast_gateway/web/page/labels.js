// The nodes' names on the map: each whole, within the map, and clear of the others and of the nodes.

import { svg, textWidth } from "./dom.js";

const MOST = 500;
const LINE = 14;
const DOT = 16;

/**
 * In a crowd some go unnamed until the map is zoomed. Those that matter most come first, and may
 * cover other nodes. `size` is that of the nodes, from 0 to 1.
 */
export function drawLabels(nodes, points, size, { selected, gateway }, frame) {
  const urgency = ({ id, state }) => 4 * (id === selected) + 2 * (state === "silent") + (id === gateway);
  const dot = ({ id }) => ({ ...points.get(id), width: DOT * size, height: DOT * size });
  const shown = nodes
    .filter((node) => within(dot(node), frame))
    .sort((a, b) => urgency(b) - urgency(a))
    .slice(0, MOST);
  const [dots, taken] = [shown.map(dot), []];
  const clearOf = (boxes) => (spot) => !boxes.some((box) => overlap(box, spot));
  return shown.flatMap((node) => {
    const lines = wrap(node.name, Math.min(200, frame.width / 2));
    const spots = spotsAround(dot(node), lines, frame).filter(clearOf(taken));
    const spot = spots.find(clearOf(dots)) ?? (urgency(node) && spots[0]);
    if (!spot) return [];
    taken.push(spot);
    const top = spot.y - spot.height / 2 + 11;
    const spans = lines.map((line, at) => svg("tspan", { x: spot.x, y: top + at * LINE }, line));
    return svg("text", { class: `label ${node.state}`, "data-key": node.id }, spans);
  });
}

const widthOf = (text) => textWidth(text, "bold 12px");

/** Breaks after a space or a dash, and within a word only if that is too long for a line. */
function wrap(name, room) {
  const words = name.split(/(?<=[ _-])/).flatMap((word) => (widthOf(word) > room ? [...word] : word));
  const lines = [""];
  for (const word of words) {
    if (lines.at(-1) && widthOf(lines.at(-1) + word) > room) lines.push(word);
    else lines[lines.length - 1] += word;
  }
  return lines;
}

/** Boxes by their centres: under the node, over it, to its right and to its left. */
function spotsAround({ x, y, ...dot }, lines, frame) {
  const [width, height] = [Math.max(...lines.map(widthOf)) + 4, lines.length * LINE];
  const inside = Math.min(Math.max(x, width / 2 + 1), frame.width - width / 2 - 1);
  const [across, down] = [width / 2 + 0.8 * dot.width, height / 2 + 0.8 * dot.height];
  const centres = [[inside, y + down], [inside, y - down], [x + across, y], [x - across, y]];
  return centres.map(([x, y]) => ({ x, y, width, height })).filter((spot) => within(spot, frame));
}

const within = ({ x, y, width, height }, frame) =>
  Math.abs(2 * x - frame.width) + width <= frame.width &&
  Math.abs(2 * y - frame.height) + height <= frame.height;

const overlap = (a, b) =>
  2 * Math.abs(a.x - b.x) < a.width + b.width && 2 * Math.abs(a.y - b.y) < a.height + b.height;
