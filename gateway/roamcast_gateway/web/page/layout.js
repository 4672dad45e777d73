// Where nodes go on the map, in units of about one link's length.

import { extent } from "./values.js";

const METRES_PER_DEGREE = 111195;
const REPELS = 3.5; // up to this distance
const WORK = 4e6; // pairs of nodes to look at in one layout, which a phone does in a blink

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
    { x: offsets[at].x / degrees, y: offsets[at].y / degrees, pinned: true },
  ]);
  return { places: new Map(places), metres: degrees * METRES_PER_DEGREE };
}

/** Places the other nodes by springs along links. Starting from `before` keeps them steady. */
export function arrange(nodes, links, pinned, before) {
  const centre = { x: mean([...pinned.values()], "x"), y: mean([...pinned.values()], "y") };
  const places = new Map(
    nodes.map(({ id }, at) => {
      const { x, y } = before.get(id) ?? spiral(centre, at);
      return [id, pinned.get(id) ?? { x, y }];
    }),
  );
  const all = [...places.values()];
  const free = all.filter((place) => !place.pinned);
  if (!free.length) return places;
  const springs = links.map(({ a, b }) => [places.get(a), places.get(b)]);
  const rounds = Math.min(300, Math.floor(WORK / (free.length * all.length)));
  const heat = nodes.every(({ id }) => before.has(id)) ? 0.02 : 0.6;
  for (let round = 0; round < rounds; round++) {
    relax(all, free, springs, centre, heat * (1 - round / rounds));
  }
  return places;
}

// One round of Fruchterman and Reingold's method, with gravity to hold loose nodes.
function relax(all, free, springs, centre, reach) {
  for (const place of all) {
    place.dx = (centre.x - place.x) * 0.08;
    place.dy = (centre.y - place.y) * 0.14;
  }
  for (const place of free) {
    for (const other of all) {
      const [x, y] = [place.x - other.x, place.y - other.y];
      // Far nodes don't push, or one without links would be driven off the map.
      const push = Math.max(0, 1 / (x * x + y * y + 1e-4) - 1 / REPELS ** 2);
      place.dx += x * push;
      place.dy += y * push;
    }
  }
  for (const [a, b] of springs) {
    const [x, y] = [b.x - a.x, b.y - a.y];
    const pull = Math.hypot(x, y);
    a.dx += x * pull;
    a.dy += y * pull;
    b.dx -= x * pull;
    b.dy -= y * pull;
  }
  for (const place of free) {
    const share = Math.min(0.1, reach / (Math.hypot(place.dx, place.dy) || 1));
    place.x += place.dx * share;
    place.y += place.dy * share;
  }
}

const mean = (places, axis) => places.reduce((sum, place) => sum + place[axis] / places.length, 0);

function spiral(centre, at) {
  const [radius, angle] = [0.6 * Math.sqrt(at + 0.5), 2.4 * at];
  return { x: centre.x + radius * Math.cos(angle), y: centre.y + radius * Math.sin(angle) };
}
