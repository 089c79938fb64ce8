// The sequence diagram. Only the rows and lanes in view are drawn.

import { html, useLayoutEffect, useMemo } from "../base/libraries.js";
import { clamp, grouped, largest, least } from "../base/lists.js";
import { gist } from "../base/values.js";
import { clip, number, shortNames } from "../base/words.js";
import { isLost, passes, rowsPassing } from "../store/filters.js";
import { goTo, selectItem } from "../store/moving.js";
import { spellsAt, spellsOf } from "../store/spells.js";
import { state, toggleAgent } from "../store/state.js";
import { changeBy, scaleOf, shownAttribute } from "../store/watched.js";
import { arrowhead } from "./arrows.js";
import { useViewport, useVisible } from "./viewport.js";
import { marksOf } from "./widgets.js";

const ROW = 34,
  LANE_HEADS = 38,
  GUTTER = 20,
  LETTER = 7;

/** A run's rows that pass the filters, with a heading for each step, and the lanes that they need. */
export function layOut(run) {
  const { held, overview } = run,
    rows = [],
    lanes = new Set(),
    passing = new Map();
  const stepped = overview.placement !== "imported"; // a log has a step for each message
  const turns = spellsOf(run)
    .flatMap((spell) => [
      { is: "turn", step: spell.first, words: spell.begins, agent: spell.agent },
      { is: "turn", step: spell.last + 1, words: spell.ends, agent: spell.agent },
    ])
    .filter(({ step }) => held.first <= step && step <= held.last)
    .filter(({ agent }) => !(agent && state.filters.agent) || agent === state.filters.agent);
  let messages = 0;
  for (const item of [...turns, ...held.happenings].sort((a, b) => a.step - b.step)) {
    const own = item.is === "message" ? rowsPassing(item) : [];
    if (item.is === "message" ? !own.length : item.is !== "turn" && !passes(item)) continue;
    if (stepped && rows.at(-1)?.step !== item.step) rows.push({ is: "step", step: item.step });
    rows.push(item);
    lanes.add(item.agent ?? item.sender);
    for (const row of own) lanes.add(row.receiver);
    passing.set(item, own);
    messages += own.length;
  }
  return {
    rows,
    messages,
    passing,
    lanes: [...new Set([...held.agents, ...overview.agents])].filter((name) => lanes.has(name)),
  };
}

export function receiversOf(rows) {
  const names = [...new Set(rows.map((row) => row.receiver))];
  return names.length > 2 ? `${number(names.length)} agents` : names.join(", ");
}

function fateNote(row) {
  const notes = [
    row.fate !== "delivered" && row.fate,
    row.copy > 0 && row.fate !== "duplicate" && "copy",
    row.delay > 0 && `+${row.delay}`,
  ];
  return notes.filter(Boolean).join(" ");
}

/** A row's words, beginning near `x` but kept in view. */
function Label({ x, y, view, strong, rest }) {
  const wanted = Math.min((strong.length + rest.length + 5) * LETTER, 560);
  const start = clamp(x, view.left + 8, Math.max(view.left + 8, view.right - wanted));
  const room = Math.floor((view.right - start) / LETTER) - strong.length - 3;
  return html`<text class="label" x=${start} y=${y}>
    <tspan class="strong">${strong}</tspan><tspan dx="7">${clip(rest, Math.max(room, 2))}</tspan></text>`;
}

function Arrow({ message, rows, xOf, view }) {
  const from = xOf(message.sender),
    y = ROW - 9,
    { colour } = message;
  const ends = rows.map((row) => xOf(row.receiver));
  const left = Math.min(from, least(ends)),
    right = Math.max(from, largest(ends));
  const seen = rows.filter((_, n) => view.left - 60 < ends[n] && ends[n] < view.right + 60);
  const cut = left < view.left || right > view.right,
    lost = rows.filter(isLost).length;
  const words = [
    cut && `${message.sender} → ${receiversOf(rows)}${lost ? ` (${number(lost)} lost)` : ""}`,
    rows.length < message.rows.length && `(${number(rows.length)} of ${number(message.rows.length)} receivers)`,
    message.content_type,
    gist(message),
  ];
  return html`
    <line x1=${left} x2=${right} y1=${y} y2=${y} stroke=${colour} stroke-width="2"
      stroke-dasharray=${lost === rows.length ? "4 4" : null} />
    <circle cx=${from} cy=${y} r="3.5" fill=${colour} />
    ${[...grouped(seen, (row) => row.receiver)].map(([receiver, own]) => {
      const x = xOf(receiver),
        way = x > from ? 1 : -1,
        note = own.map(fateNote).filter(Boolean).join(", ");
      return html`
        ${x === from && html`<path d="M${x},${y - 6}h22v6h-20" fill="none" stroke=${colour} stroke-width="2" />`}
        ${
          own.every(isLost)
            ? html`<path class="lost" d="M${x - 5},${y - 5}l10,10m0,-10l-10,10" />`
            : html`<path class="head" d=${arrowhead(x, y, way, 0, 11)} fill=${colour} />`
        }
        ${note && html`<text class="fate" x=${x + 9 * way} y=${y + 12} text-anchor=${way > 0 ? "start" : "end"}>${note}</text>`}`;
    })}
    <${Label} x=${left + 12} y=${y - 8} view=${view} strong=${message.performative} rest=${words.filter(Boolean).join("  ")} />`;
}

function markOf({ watched, call }, lane) {
  if (call) return `M${lane},10l7,13h-14z`;
  return watched ? `M${lane - 5},12h10v10h-10z` : `M${lane},10l7,7l-7,7l-7,-7z`;
}

function Thought({ item, xOf, view }) {
  const lane = xOf(item.agent),
    x = clamp(lane, view.left - 5, view.right + 5),
    flipped = x > (view.left + view.right) / 2;
  const room = Math.floor((flipped ? x - view.left : view.right - x) / LETTER) - item.kind.length - 6;
  return html`<path class="diamond" d=${markOf(item, lane)} />
    <text class="label thought" x=${x + (flipped ? -13 : 13)} y="21" text-anchor=${flipped ? "end" : "start"}>
      <tspan class="strong">${item.kind}${item.watched && " ="}${item.call && "()"}</tspan>
      <tspan dx="7">${clip((x === lane ? "" : `by ${item.agent}  `) + gist(item), Math.max(room, 2))}</tspan></text>`;
}

/** How each kind of row is drawn. */
const ROWS = {
  step: ({ item, view }) => html`<line class="rule" x1=${view.left} x2=${view.right} y1="0.5" y2="0.5" />
    <text class="step" x=${view.left + 10} y="22">step ${number(item.step)}</text>`,
  turn: ({ item, view }) => html`<text class="turn" x=${view.left + 10} y="21"><title>${item.words}</title>
    ${clip(item.words, Math.floor((view.right - view.left) / 8))}</text>`,
  message: ({ item, passing, ...rest }) => html`<${Arrow} message=${item} rows=${passing.get(item)} ...${rest} />`,
  decision: Thought,
  gap: () => null,
};

/** Along each lane in one row: the watched value's colour, and beside it those of any spells. */
function Stripes({ run, item, lanes, xOf, y }) {
  const spells = spellsAt(run, item.step),
    attribute = shownAttribute(run);
  return lanes.map((name) => {
    const change = changeBy(run, attribute, name, item.step, item.round ?? -1),
      own = spells.filter((spell) => spell.colourOf(name));
    return html`${change && html`<rect class="watched" x=${xOf(name) - 4} y=${y} width="8" height=${ROW} fill=${scaleOf(run, attribute).colourOf(change)} />`}
      ${own.map((spell, n) => html`<rect class="spell ${spell.kind}" x=${xOf(name) - 6 + 12 * (n + Boolean(change))} y=${y} width="12" height=${ROW} fill=${spell.colourOf(name)} />`)}`;
  });
}

export function Diagram({ run, rows, lanes, passing, unlike, narrowest = 104, onScroll }) {
  const [element, box] = useViewport();
  const visible = useVisible(element, box, rows, ROW, LANE_HEADS, run.side);
  const places = useMemo(() => new Map(lanes.map((name, place) => [name, place])), [lanes]);
  const lane = Math.max(narrowest, Math.floor((box.width - 2 * GUTTER) / (lanes.length || 1)));
  const width = Math.max(box.width, lanes.length * lane + 2 * GUTTER);
  const xOf = (name) => GUTTER + (places.get(name) + 0.5) * lane;
  const view = { left: box.left, right: box.left + box.width };
  const seen = lanes.slice(Math.max(0, Math.floor(view.left / lane) - 1), Math.ceil(view.right / lane));
  const short = useMemo(() => shortNames(lanes, Math.floor(lane / 9.8)), [lanes, lane]);
  const { selected } = state,
    yOf = (place) => LANE_HEADS + place * ROW - box.top;
  useLayoutEffect(() => {
    const x = xOf(selected?.sender ?? selected?.agent);
    if (box.width && (x < view.left || x > view.right)) element.current.scrollLeft = x - box.width / 2;
  }, [selected?.id, box.width]);
  const faded = (item) =>
    selected?.protocol &&
    item.is === "message" &&
    !unlike &&
    item.conversation !== (selected.conversation ?? selected.id);
  const failed = (item) => item.is === "message" && item.id === run.overview.failure?.cause;
  // Under each name stands its watched value at the cursor.
  const watching = (name) => changeBy(run, shownAttribute(run), name, state.step, selected?.round ?? Infinity);
  if (run === state.run) state.listed = rows;
  return html`<div class="scroller diagram" ref=${element} onScroll=${onScroll}>
    ${!rows.length && html`<p class="empty">No message in the loaded steps passes these filters.</p>`}
    <div style=${{ height: `${rows.length && rows.length * ROW + LANE_HEADS + 8}px`, width: `${width}px` }}>
      ${
        rows.length > 0 &&
        html`
      <svg class="pinned" width=${box.width} height=${box.height} viewBox="${box.left} 0 ${box.width} ${box.height}">
        ${visible.map(
          (place) => html`<rect class="band ${marksOf(rows[place])}" x=${view.left}
          y=${yOf(place)} width=${box.width} height=${ROW} />`,
        )}
        ${visible.map((place) => html`<${Stripes} run=${run} item=${rows[place]} lanes=${seen} xOf=${xOf} y=${yOf(place)} />`)}
        ${seen.map((name) => html`<line class="lifeline" x1=${xOf(name)} x2=${xOf(name)} y1="0" y2=${box.height} />`)}
        ${visible.map((place) => {
          const item = rows[place],
            marked = failed(item) ? "failed" : unlike?.has(item) ? "unlike" : "";
          return html`<g key=${place} class="row ${item.is} ${faded(item) ? "faded" : ""} ${marked}" data-id=${item.id}
            transform="translate(0 ${yOf(place)})" onClick=${() => (item.side === undefined ? goTo(item.step) : selectItem(item))}>
            <rect class="target" x=${view.left} width=${box.width} height=${ROW} />
            ${marked && html`<rect class="flag" x=${view.left} width="5" height=${ROW} />`}
            <${ROWS[item.is]} item=${item} passing=${passing} xOf=${xOf} view=${view} />
            ${failed(item) && html`<text class="fate" x=${view.right - 8} y="13" text-anchor="end">the run failed on this</text>`}
          </g>`;
        })}
        <rect class="heads" x=${view.left - 1} y="-1" width=${box.width + 2} height=${LANE_HEADS} />
        ${seen.map(
          (
            name,
          ) => html`<text class="lane" x=${xOf(name)} y=${watching(name) ? 16 : 24} onClick=${() => toggleAgent(name)}>
          <title>${name}</title><tspan>${short.get(name)}</tspan></text>
          ${watching(name) && html`<text class="held" x=${xOf(name)} y="31">${clip(gist(watching(name)), Math.floor(lane / LETTER))}</text>`}`,
        )}
      </svg>`
      }
    </div>
  </div>`;
}
