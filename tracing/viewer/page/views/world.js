// Drawing a scene, with the step's messages between the agents in it.

import { GREY, INK, isPale, paint } from "../base/colours.js";
import { html, useMemo } from "../base/libraries.js";
import { clamp, firstFrom, grouped, inStep, least, range } from "../base/lists.js";
import { brief } from "../base/values.js";
import { clip, counted, number } from "../base/words.js";
import { Curve } from "../parts/arrows.js";
import { MessageTools } from "../parts/tools.js";
import { Zoomable } from "../parts/viewport.js";
import { Some, Switch, useSome } from "../parts/widgets.js";
import { isLost, passes, rowsPassing } from "../store/filters.js";
import { keyOf } from "../store/indexing.js";
import { answerTo } from "../store/loading.js";
import { goTo } from "../store/moving.js";
import { state, toggleAgent } from "../store/state.js";
import { sceneAt } from "./scenes.js";

const MOST_ARROWS = 4000,
  FEW = 60,
  SMALLEST_LETTERS = 6;

/** One shape. `to` turns the world's lengths and places into pixels. */
function Shape({ shape, to, few }) {
  const colour = paint(shape.colour ?? "black") ?? INK,
    pale = isPale(colour),
    { agent, kind } = shape;
  const label = String(shape.label ?? ""),
    title = shape.title ?? agent ?? (kind === "text" ? null : shape.label);
  const [width, height = width] = [shape.size].flat().map((side) => Math.max(side * to.scale, kind === "line" ? 1 : 2));
  const points = (shape.points ?? [shape.at]).map(to.point);
  if (!points.length) return null;
  const [x, y] = [0, 1].map((axis) => (points[points.length >> 1][axis] + points[(points.length - 1) >> 1][axis]) / 2);
  const fitting = kind === "text" ? height : Math.min(height * 0.62, (1.35 * width) / label.length, 40);
  const beside = kind === "line" || (kind !== "text" && few && fitting < 9 && label.length > 3);
  const outline = pale ? GREY : null;
  return html`<g class=${agent == null ? "" : `agent ${agent === state.filters.agent ? "chosen" : ""}`} data-agent=${agent} opacity=${shape.opacity}
    onClick=${agent == null ? null : () => toggleAgent(String(agent))}>
    ${title != null && html`<title>${String(title)}</title>`}
    ${
      kind === "line" &&
      html`<polyline points=${points.join(" ")} fill="none" stroke=${colour} stroke-width=${width}
      stroke-linecap="round" stroke-linejoin="round" />`
    }
    ${kind === "circle" && html`<circle cx=${x} cy=${y} r=${width / 2} fill=${colour} stroke=${outline} />`}
    ${
      kind === "rect" &&
      html`<rect x=${x - width / 2} y=${y - height / 2} width=${width} height=${height}
      rx=${Math.min(width / 10, height / 10, 8)} fill=${colour} stroke=${outline} />`
    }
    ${label && beside && html`<text class="beside" x=${x} y=${y - height / 2 - 8}>${label}</text>`}
    ${
      label &&
      !beside &&
      (kind === "text" || fitting >= SMALLEST_LETTERS) &&
      html`<text x=${x} y=${y} font-size=${fitting}
      fill=${kind === "text" ? colour : pale || shape.opacity < 0.45 ? INK : "white"}>${label}</text>`
    }
  </g>`;
}

/** The selected message, or else this step's that pass the filters, as a link for each pair of agents. */
function talkIn(run, scene, step) {
  const { selected } = state,
    chosen = selected?.is === "message" && state.tab !== "compare";
  const marks = new Map(
    scene.shapes.filter((shape) => shape.agent != null && shape.at).map((shape) => [String(shape.agent), shape]),
  );
  const sent = chosen ? [selected] : inStep(run.held.sent, step);
  const rows = sent.flatMap((message) =>
    rowsPassing(message)
      .filter((row) => !row.outside)
      .map((row) => ({ row, message })),
  );
  const placed = rows.filter(({ row }) => marks.has(row.sender) && marks.has(row.receiver));
  const links = [...grouped(placed, ({ row }) => keyOf(row.sender, row.receiver, isLost(row))).values()].map(
    ([first]) => first,
  );
  const notes = [
    placed.length > links.length && `${counted(placed.length, "message")} as ${counted(links.length, "arrow")}`,
    links.length > MOST_ARROWS &&
      `only the first ${number(MOST_ARROWS)} of ${number(links.length)} arrows are drawn; filter to see others`,
    marks.size > 0 &&
      rows.length > placed.length &&
      `${counted(rows.length - placed.length, "message")} of agents with no shape not drawn`,
  ];
  return { marks, links: links.slice(0, MOST_ARROWS), notes: notes.filter(Boolean) };
}

function Arrows({ talk: { marks, links }, to }) {
  const crowd = links.length / to.zoom ** 2,
    boldness = clamp(Math.sqrt(FEW / 2 / crowd), 0.3, 1);
  return links.map(({ row, message }) => {
    const ends = [row.sender, row.receiver].map((name) => marks.get(name));
    const [from, into] = ends.map(({ at }) => to.point(at));
    // A long arrow crosses many agents, so in a crowd it is the fainter.
    const long = Math.hypot(from[0] - into[0], from[1] - into[1]) > to.width / 12;
    return html`<${Curve} from=${from} to=${into} radii=${ends.map(({ size }) => (least([size].flat()) * to.scale) / 2)}
      width=${2.4 * boldness} head=${Math.max(5, 12 * boldness)} colour=${message.colour} dashed=${isLost(row)}
      opacity=${long ? Math.max(0.16, boldness ** 2) : Math.max(0.75, boldness)} />`;
  });
}

function Ground({ scene: { ground, frame, grid }, to }) {
  const { x, y, width, height } = ground ?? frame,
    [left, top] = to.point([x, y]),
    [right, bottom] = to.point([x + width, y + height]);
  const across = (start, count, end) =>
    range(Math.max(1, Math.floor(-start / to.scale)), Math.min(count, Math.ceil((end - start) / to.scale))).map(
      (n) => start + n * to.scale,
    );
  const lines =
    grid && to.scale >= 6
      ? [
          ...across(left, width, to.width).map((at) => `M${at},${top}V${bottom}`),
          ...across(top, height, to.height).map((at) => `M${left},${at}H${right}`),
        ]
      : [];
  return html`<path class="ground" d="M${left},${top}H${right}V${bottom}H${left}Z${lines.join("")}" />`;
}

function Picture({ scene, talk }) {
  // Arrows go over the scenery and under the agents.
  const first = Math.max(
    0,
    scene.shapes.findIndex((shape) => shape.agent != null),
  );
  const draw = (to) => {
    const shapes = scene.shapes.map(
      (shape) => html`<${Shape} shape=${shape} to=${to} few=${scene.shapes.length < FEW} />`,
    );
    const arrows = talk && html`<${Arrows} talk=${talk} to=${to} />`,
      under = talk?.links.length > FEW;
    return html`<${Ground} scene=${scene} to=${to} />${shapes.slice(0, first)}${under && arrows}${shapes.slice(first)}${!under && arrows}`;
  };
  return html`<${Zoomable} frame=${scene.frame} margin=${4} label="the world" draw=${draw} />`;
}

const hasFinal = ({ held, overview }, step) =>
  step >= overview.last && (Boolean(overview.space) || held.world.at(-1)?.step > overview.last);

export const hasWorld = ({ held, overview }) => held.world.length > 0 || Boolean(overview.space);

export function World({ run }) {
  const { held, overview } = run,
    { filters, selected, choices } = state;
  const final = hasFinal(run, state.step) && choices.final,
    step = final ? overview.last + 1 : Math.min(state.step, overview.last);
  const scene = useMemo(() => sceneAt(run, step), [held, step, choices.attribute]);
  const talk = useMemo(
    () => scene && choices.arrows && talkIn(run, scene, state.step),
    [scene, filters, selected, choices.arrows, state.step],
  );
  const [facts, more] = useSome(scene?.facts ?? [], 20);
  if (!scene) {
    return html`<div class="world"><p class="empty">There is no snapshot of the world here.
      An environment is drawn from what its snapshot() or positions() gives.</p></div>`;
  }
  const notes = [
    final && "after the last step",
    ...(talk?.notes ?? []),
    scene.recorded < step && (scene.moving ? scene.note : `as recorded in step ${number(scene.recorded)}`),
  ];
  return html`<div class="world">
    ${scene.frame && html`<${Picture} scene=${scene} talk=${talk || null} />`}
    <div class="legend ${scene.frame ? "" : "alone"}">
      ${facts.map(([name, value]) => html`<span>${name} <b>${clip(brief(value, 1), scene.frame ? 200 : 4000)}</b></span>`)}${more}
      ${scene.legend.map(
        ([name, colour, kind]) => html`<span><i class="dot ${kind === "rect" ? "square" : ""}"
        style=${{ background: paint(colour) }}></i>${String(name)}</span>`,
      )}
      ${notes.filter(Boolean).map((note) => html`<i class="note">${String(note)}</i>`)}
    </div>
    ${scene.problems.length > 0 && html`<div class="problems"><${Some} items=${scene.problems} first=${4} show=${(words) => words} /></div>`}
  </div>`;
}

function Episodes() {
  const starts = answerTo("episodes"),
    several = starts?.length > 1;
  const options = useMemo(
    () => several && starts.map(({ episode }, n) => html`<option value=${n}>episode ${clip(episode, 30)}</option>`),
    [starts],
  );
  if (!several) return null;
  const place = firstFrom(starts, state.step + 1) - 1;
  const jump = (to) => goTo(starts[clamp(to, 0, starts.length - 1)].step);
  return html`<span><button aria-label="previous episode" onClick=${() => jump(place - 1)}>‹</button>
    <select aria-label="episode" value=${place} onChange=${(event) => jump(Number(event.target.value))}>${options}</select>
    <button aria-label="next episode" onClick=${() => jump(place + 1)}>›</button></span>`;
}

export function WorldView() {
  const { run, held, filters, step } = state;
  state.listed = useMemo(() => held.happenings.filter(passes), [held, filters]);
  return html`<${MessageTools}><${Switch} label="Arrows" name="arrows" />
      ${hasFinal(run, step) && html`<${Switch} label="After the last step" name="final" />`}<${Episodes} /><//>
    <${World} run=${run} />`;
}
