// Where nodes go on the map, in units of about one link's length.

import { extent } from "./values.js";

const METRES_PER_DEGREE = 111195;
const WORK = 50000; // nodes times rounds in one layout, which a phone does in a blink

/** The places of the nodes that have a position, and the metres in a unit. North is up. */
export function project(nodes) {
  const placed = nodes.filter((node) => node.position);
  const origin = placed[0]?.position;
  const offsets = placed.map(({ position: { lat, lon } }) => ({
    x: (((lon - origin.lon + 540) % 360) - 180) * Math.cos((origin.lat * Math.PI) / 180),
    y: origin.lat - lat,
  }));
  const spans = ["x", "y"].map((axis) => extent(offsets.map((place) => place[axis])));
  const degrees = Math.max(...spans.map(([low, high]) => high - low)) / Math.sqrt(nodes.length);
  if (!(degrees > 0)) return null;
  const places = placed.map(({ id }, at) => [
    id,
    { x: offsets[at].x / degrees, y: offsets[at].y / degrees, fixed: true },
  ]);
  return { places: new Map(places), metres: degrees * METRES_PER_DEGREE };
}

/** Places the other nodes by springs along links. Starting from `before` keeps them steady. */
export function arrange(nodes, links, pinned, before) {
  const mean = (axis) => d3.mean([...pinned.values()], (place) => place[axis]) ?? 0;
  const centre = { x: mean("x"), y: mean("y") };
  const places = new Map(
    nodes.map(({ id }, at) => {
      const { x, y } = before.get(id) ?? spiral(centre, at);
      return [id, { x, y, ...pinned.get(id) }];
    }),
  );
  if (pinned.size === nodes.length) return places;
  const force = d3.layout
    .force()
    .nodes([...places.values()])
    .links(links.map(({ a, b }) => ({ source: places.get(a), target: places.get(b) })))
    .size([2 * centre.x, 2 * centre.y]) // gravity pulls to its middle
    .gravity(0.06) // or a node without links would be driven off the map
    .linkDistance(0.5)
    .charge(-0.15)
    .start();
  if (nodes.every(({ id }) => before.has(id))) force.alpha(0.01);
  for (let work = 0; work < WORK && force.alpha(); work += nodes.length) force.tick();
  force.stop();
  return places;
}

function spiral(centre, at) {
  const [radius, angle] = [0.6 * Math.sqrt(at + 0.5), 2.4 * at];
  return { x: centre.x + radius * Math.cos(angle), y: centre.y + radius * Math.sin(angle) };
}
