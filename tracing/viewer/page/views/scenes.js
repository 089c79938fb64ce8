// The world at a step, as a list of shapes: the snapshot's own, and those that the world's `drawing` makes of it.

import { COLOURS, colourAt, paint } from "../base/colours.js";
import { firstFrom, grouped, isRecord, largest, least } from "../base/lists.js";
import { parseExact } from "../base/values.js";
import { nearest, number, tagOf, unknownName } from "../base/words.js";
import { absentAt } from "../store/spells.js";
import { spaceAt } from "./space.js";

const SCENE_KEYS = ["shapes", "size", "grid", "positions", "legend", "drawing"];
const KINDS = ["circle", "rect", "line", "text"];
const SHAPE_KEYS = [
  "kind",
  "at",
  "points",
  "size",
  "colour",
  "opacity",
  "label",
  "title",
  "agent",
  "on",
  "offset",
  "spread",
  "each",
  "when",
  "unless",
  "via",
  "until",
  "trail",
];
const WHOLLY = /^\{([^{}]+)\}$/;

const isPoint = (point) => Array.isArray(point) && point.length >= 2 && point.slice(0, 2).every(Number.isFinite);
const listOf = (value) => (Array.isArray(value) ? value : []);

/** The place of the latest snapshot at or before a step. */
const snapshotPlace = (held, step) => firstFrom(held.world, step + 1) - 1;

function snapshotAt(held, place) {
  const row = held.world[place];
  if (row) row.parsed ??= JSON.parse(row.state);
  return isRecord(row?.parsed) ? row.parsed : null;
}

/** The shapes that one of a drawing's stands for. The snapshot's keys that it reads are added to `used`. */
function expand(template, snapshot, next, gone, used) {
  const { each, when = {}, unless = {}, via, until } = template;
  const routes = via ?? until;
  used.add(each).add(routes);
  return (each ? Object.entries(snapshot[each] ?? {}) : [[template.agent]]).flatMap(([key, item]) => {
    const own = { key, item, number: tagOf(key) };
    const read = (path) => {
      const [root, ...rest] = path.split(".");
      if (!Object.hasOwn(own, root)) used.add(root);
      return rest.reduce((value, part) => value?.[part], Object.hasOwn(own, root) ? own[root] : snapshot[root]);
    };
    const holds = ([path, wanted]) => [wanted].flat().includes(read(path));
    const fill = (value) => {
      if (typeof value !== "string") return value;
      if (WHOLLY.test(value)) return read(value.slice(1, -1));
      return value.replace(/\{([^{}]+)\}/g, (_, path) => [read(path)].flat().join(", "));
    };
    if (!Object.entries(when).every(holds) || Object.entries(unless).some(holds)) return [];
    const passed = listOf(next?.[routes]?.[key]).slice(0, gone);
    own.at = (via && passed.at(-1)) || fill(template.at);
    if (until && passed.some((cell) => String(cell) === String(own.at))) return [];
    return [
      { ...Object.fromEntries(Object.entries(template).map(([name, value]) => [name, fill(value)])), at: own.at },
    ];
  });
}

function drawnAt({ held }, templates, step, used = new Set()) {
  const place = snapshotPlace(held, step),
    snapshot = snapshotAt(held, place);
  if (!snapshot) return [];
  const gone = step - held.world[place].step,
    next = gone ? snapshotAt(held, place + 1) : null;
  return templates.flatMap((template) =>
    isRecord(template) ? expand(template, snapshot, next, gone, used) : [template],
  );
}

/** A line behind each agent with a `trail`, through where it has been in this episode. */
function trails(run, templates, shapes, step) {
  const trailing = shapes.filter((shape) => shape.trail > 0 && shape.agent),
    past = [];
  const episode = (then) => snapshotAt(run.held, snapshotPlace(run.held, then))?.episode;
  const longest = Math.min(200, largest(trailing.map((shape) => shape.trail))),
    movers = templates.filter((shape) => shape?.trail);
  for (let then = step; then >= step - longest && then >= 0 && episode(then) === episode(step); then--) {
    past.push(new Map(drawnAt(run, movers, then).map((shape) => [shape.agent, shape.at])));
  }
  return trailing.map(({ agent, trail, colour, size }, n) => {
    const aside = trailing.length > 5 ? 0 : (n - (trailing.length - 1) / 2) * 0.06;
    const points = past
      .slice(0, trail + 1)
      .map((places) => places.get(agent))
      .filter(isPoint);
    return { kind: "line", colour, opacity: 0.35, size: Number(size) / 8 || undefined, points, offset: [aside, aside] };
  });
}

function faultOf(shape) {
  if (!KINDS.includes(shape?.kind)) return `needs a kind: ${unknownName("kind", shape?.kind ?? null, KINDS)}`;
  if (shape.kind === "line" && !(Array.isArray(shape.points) && shape.points.every(isPoint)))
    return "needs points, each [x, y]";
  if (shape.kind !== "line" && !isPoint(shape.at) && shape.on == null) return "needs at, as [x, y]";
  const sides = shape.kind === "rect" && isPoint(shape.size) ? shape.size : [shape.size ?? 1];
  return sides.every((side) => Number.isFinite(side) && side >= 0) ? null : "has a size that is not a length";
}

/** The shapes that can be drawn. What is wrong with any is added to `problems`, once for each fault. */
function checked(shapes, problems) {
  const faults = [];
  const good = shapes.filter((shape, n) => {
    const fault = faultOf(shape);
    if (fault) faults.push([n, `is not drawn, as it ${fault}`]);
    for (const key of Object.keys(isRecord(shape) ? shape : {})) {
      if (!SHAPE_KEYS.includes(key)) faults.push([n, `has an ${unknownName("key", key, SHAPE_KEYS)}`]);
    }
    if (shape?.colour != null && !paint(shape.colour))
      faults.push([n, `has an ${unknownName("colour", shape.colour, [...COLOURS.keys()])}`]);
    return !fault;
  });
  for (const [fault, alike] of grouped(faults, ([, words]) => words)) {
    problems.push(
      `shape ${alike[0][0]} ${fault}${alike.length > 1 ? ` (and so ${number(alike.length - 1)} more)` : ""}`,
    );
  }
  return good;
}

/** Shapes at their final places: x first, moved by any offset, and apart where agents share a place. */
function placed(shapes, rowsFirst, usual) {
  const xy = (point) => (rowsFirst ? [point[1], point[0]] : point);
  const moved = (point, offset) => (isPoint(offset) ? xy(offset).map((by, axis) => point[axis] + by) : point);
  const all = shapes.map((shape) => ({
    ...shape,
    size: shape.size ?? (shape.kind === "line" ? usual / 10 : usual),
    at: isPoint(shape.at) ? moved(xy(shape.at), shape.offset) : null,
    points: shape.kind === "line" ? shape.points.map((point) => moved(xy(point), shape.offset)) : null,
  }));
  const movable = all.filter(
    (shape) => shape.at && (shape.spread ?? (shape.agent != null && shape.size <= Math.max(1, usual))),
  );
  for (const together of grouped(movable, (shape) => String(shape.at)).values()) {
    if (together.length === 1) continue;
    const room = largest(together.flatMap((shape) => shape.size)) * 1.35,
      across = Math.ceil(Math.sqrt(together.length));
    for (const [n, shape] of together.entries()) {
      const cell = [n % across, together.length === 2 ? n : Math.floor(n / across)];
      shape.at = cell.map((place, axis) => shape.at[axis] + room * ((place + 0.5) / across - 0.5));
      shape.size = [shape.size].flat().map((side) => (side * 1.3) / across);
    }
  }
  const carriers = new Map(
    all.filter((shape) => shape.agent != null && shape.at).map((shape) => [shape.agent, shape.at]),
  );
  for (const shape of all) if (carriers.has(shape.on)) shape.at = moved(carriers.get(shape.on), shape.offset);
  return all.filter((shape) => shape.at || shape.points);
}

function ownShapes({ shapes, positions }) {
  const circles = Object.entries(isRecord(positions) ? positions : {}).map(([agent, at], n) => ({
    kind: "circle",
    at: [at?.[0], at?.[1] ?? 0],
    colour: colourAt(n),
    label: tagOf(agent),
    agent,
  }));
  return [...listOf(shapes), ...circles];
}

function bounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return { x: least(xs), y: least(ys), width: largest(xs) - least(xs), height: largest(ys) - least(ys) };
}

const corners = ({ x, y, width, height }) => [
  [x, y],
  [x + width, y + height],
];

/** The corners of the ground that a shape covers. */
function cover({ kind, at, points, size, label }) {
  const [width, height = width] = [size ?? 0].flat();
  const across = kind === "text" ? 0.68 * width * String(label ?? "").length : width;
  return (kind === "line" ? points : [at]).filter(isPoint).flatMap(([x, y]) => [
    [x - across / 2, y - height / 2],
    [x + across / 2, y + height / 2],
  ]);
}

/** For a world that gives no size: the ground that a sample of the held steps cover, so that the picture keeps still. */
function extentOf({ held }) {
  if (!held.extent) {
    const bytes = held.world.reduce((sum, row) => sum + row.state.length, 0);
    const every = Math.ceil(Math.max(held.world.length / 300, bytes / 2e6));
    const shapes = held.world.flatMap((_, place) => (place % every ? [] : ownShapes(snapshotAt(held, place) ?? {})));
    const points = shapes.filter((shape) => !faultOf(shape)).flatMap(cover);
    held.extent = points.length ? corners(bounds(points)) : [];
  }
  return held.extent;
}

/** The size of a mark that gives none. The more there are, the smaller, and on whole numbers neighbours stay apart. */
function usualSize(shapes, ground, grid) {
  if (grid) return 0.7;
  const marks = shapes.filter((shape) => shape.size == null && isPoint(shape.at)),
    side = Math.max(ground.width, ground.height) || 12;
  const spacing = Math.sqrt((ground.width * ground.height) / marks.length) || side / marks.length;
  const onCells = marks.every(({ at }) => Number.isInteger(at[0]) && Number.isInteger(at[1])) && side < 200;
  return Math.min(side * 0.07, spacing * (onCells ? 0.7 : 0.3), onCells ? 0.8 : Infinity);
}

/** A run's world as a step opens, or null if it has no snapshot by then. */
export function sceneAt(run, step) {
  const { held, overview } = run,
    place = snapshotPlace(held, step),
    snapshot = snapshotAt(held, place) ?? (overview.space && {});
  if (!snapshot) return null;
  const space = spaceAt(run, step);
  const drawing = isRecord(overview.drawing) ? overview.drawing : {},
    templates = listOf(drawing.shapes);
  const { grid, legend, size } = { ...space, ...drawing, ...snapshot },
    used = new Set(SCENE_KEYS),
    problems = [];
  const sized = isPoint(size) && size[0] > 0 && size[1] > 0;
  if (size != null && !sized) problems.push("size must be [width, height]");
  if (snapshot.shapes != null && !Array.isArray(snapshot.shapes)) problems.push("shapes must be a list");
  const own = checked([...drawnAt(run, templates, step, used), ...ownShapes(snapshot)], problems);
  const drawn = new Set(own.map(({ agent }) => agent)),
    absent = absentAt(run, step);
  const given = [...own, ...space.shapes.filter(({ agent }) => !(agent && drawn.has(agent)))].map((shape) =>
    absent.get(shape.agent) === "crash" ? { ...shape, opacity: 0.25, title: `${shape.agent}, down` } : shape,
  );
  const front = given.findIndex((shape) => shape.trail);
  given.splice(front, 0, ...trails(run, templates, given, step));
  const edge = grid ? -0.5 : 0;
  const ground = sized
    ? { x: edge, y: edge, width: size[0], height: size[1] }
    : bounds([...extentOf(run), ...given.flatMap(cover)]);
  const usual = usualSize(given, ground, grid && sized),
    shapes = placed(given, drawing.rows_first, usual);
  const margin = grid && sized ? 0 : usual / 2;
  const outline = corners(ground).map((corner, end) => corner.map((along) => along + (end ? margin : -margin)));
  const others = Object.keys(snapshot).filter((key) => !used.has(key));
  for (const key of others.filter((name) => typeof snapshot[name] === "object")) {
    const meant = nearest(
      key,
      SCENE_KEYS.filter((name) => !(name in snapshot)),
      key.length > 5 ? 2 : 1,
    );
    if (meant) problems.push(`the snapshot's "${key}" is not drawn; did you mean "${meant}"?`);
  }
  const exact = others.length ? parseExact(held.world[place].state) : null;
  return {
    shapes,
    problems,
    ground: sized ? ground : null,
    grid: Boolean(grid && sized),
    frame: shapes.length || sized ? bounds([...outline, ...shapes.flatMap(cover)]) : null,
    facts: others.map((key) => [key, exact.get?.(key)]),
    legend: listOf(legend).filter(Array.isArray),
    recorded: held.world[place]?.step,
    moving: templates.some((shape) => shape?.via) && place + 1 < held.world.length,
    note: drawing.note,
  };
}
