// Places a graph's nodes so that distance on the page follows distance in the graph, and labels
// stay apart. Cytoscape's own force layout spreads so far that no label can be read once it fits.
//
// This is stress minimisation by stochastic gradient descent, in units of one label's room.
"use strict";

const ROOM = { x: 134, y: 74 };

// `links` are pairs of indexes into `start`, which holds a position or null for each node.
function layOut(start, links, width, height) {
  const stretch = Math.sqrt(Math.max(1, (1.9 * start.length * ROOM.x * ROOM.y) / (width * height)));
  const frame = { x: (Math.max(width / ROOM.x, 2) * stretch - 1) / 2, y: ((height / ROOM.y) * stretch - 1) / 2 };
  const pairs = pairsOf(start.length, links);
  const settled = start.some(Boolean);
  let seed = 1; // the same graph always looks the same
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const tries = Array.from({ length: settled || start.length > 60 ? 1 : 12 }, () => {
    const points = start.map((at) => (at ? { x: at.x / ROOM.x, y: at.y / ROOM.y } : { x: random() - 0.5, y: random() - 0.5 }));
    descend(points, pairs, frame, settled ? 2 : 40, random);
    return { points, tangle: tangle(points, links) };
  });
  const { points } = tries.sort((a, b) => a.tangle - b.tangle)[0];
  for (const axis of "xy") {
    const values = points.map((point) => point[axis]);
    const spare = Math.min((2 * frame[axis]) / (Math.max(...values) - Math.min(...values) || 1), 1.9);
    for (const point of points) point[axis] *= ROOM[axis] * spare;
  }
  return points;
}

// Every two nodes with the number of hops between them, which is undefined if no path joins them.
function pairsOf(size, links) {
  const neighbours = Array.from({ length: size }, () => []);
  for (const [a, b] of links) neighbours[a].push(b), neighbours[b].push(a);
  return neighbours.flatMap((_, from) => {
    const hops = new Map([[from, 0]]);
    for (const [at, far] of hops) for (const next of neighbours[at]) if (!hops.has(next)) hops.set(next, far + 1);
    return Array.from({ length: from }, (_, to) => [from, to, hops.get(to)]);
  });
}

function descend(points, pairs, frame, firstStep, random) {
  const [rounds, tidying] = [70, 50];
  for (let round = 0; round < rounds + tidying; round++) {
    const step = firstStep * (0.02 / firstStep) ** (round / rounds);
    for (let n = pairs.length - 1; n >= 0; n--) {
      const drawn = Math.floor(random() * (n + 1));
      [pairs[n], pairs[drawn]] = [pairs[drawn], pairs[n]];
      const [a, b, hops] = [points[pairs[n][0]], points[pairs[n][1]], pairs[n][2]];
      const [dx, dy] = [a.x - b.x || random() / 100, a.y - b.y || random() / 100];
      const distance = Math.hypot(dx, dy);
      let push = hops ? Math.min(step / hops ** 2, 1) * (1.35 * hops - distance) : Math.min(step, 1) * Math.max(2 - distance, 0);
      const apart = Math.max(Math.abs(dx), Math.abs(dy));
      if (round > rounds / 2 && apart < 1) push = Math.min(distance / apart - distance, 0.5);
      const share = push / distance / 2;
      (a.x += dx * share), (a.y += dy * share), (b.x -= dx * share), (b.y -= dy * share);
    }
    for (const point of points) for (const axis of "xy") point[axis] = Math.max(-frame[axis], Math.min(frame[axis], point[axis]));
  }
}

// Crossings, lines that run through a node, and length: by which to choose among several tries.
function tangle(points, links) {
  const side = (a, b, c) => (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
  const length = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  const lines = links.map(([a, b]) => [points[a], points[b]]);
  let sum = 0;
  for (const [a, b] of lines) {
    sum += length(a, b) / 2;
    for (const c of points) sum += 2 * (c !== a && c !== b && length(a, c) + length(c, b) - length(a, b) < 0.06);
    for (const [c, d] of lines) sum += side(a, b, c) * side(a, b, d) < 0 && side(c, d, a) * side(c, d, b) < 0;
  }
  return sum;
}
