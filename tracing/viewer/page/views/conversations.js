// The list of conversations, and one conversation's path through its protocol's states.

import { GREY, INK } from "../base/colours.js";
import { html, useMemo } from "../base/libraries.js";
import { grouped, largest } from "../base/lists.js";
import { clip, counted, number, stepsFrom } from "../base/words.js";
import { arrowhead } from "../parts/arrows.js";
import { AgentChoice, Choice, Dot, LongTable, Some, Switch, useSome } from "../parts/widgets.js";
import { holdsAll } from "../store/loading.js";
import { isOutside, participants } from "../store/moving.js";
import { state, update } from "../store/state.js";

const TROUBLE = new Set(["violation", "departed", "lost", "timed-out", "unanswered", "misunderstood", "failed"]);

const outcomes = (talk) => talk.threads.map((thread) => thread.outcome);
const Outcome = ({ name }) => html`<span class="chip ${TROUBLE.has(name) ? "trouble" : ""}">${name}</span>`;

const headCount = (threads) => threads.reduce((sum, thread) => sum + thread.participants.length, 0);

/** A conversation's outcome, and beside it whatever went wrong in any of its threads. */
export function Outcomes({ talk }) {
  const troubled = talk.threads.filter(({ outcome }) => TROUBLE.has(outcome) && outcome !== talk.outcome);
  const notes = [...grouped(troubled, ({ outcome }) => outcome)].map(
    ([name, threads]) => `${number(headCount(threads))} ${name}`,
  );
  if (talk.lost && !outcomes(talk).includes("lost")) notes.push(`${counted(talk.lost, "message")} lost`);
  return html`<${Outcome} name=${talk.outcome} />${notes.map((note) => html` <span class="chip trouble">${note}</span>`)}`;
}

function everyone(names) {
  return names.length > 3 ? `${names.slice(0, 2).join(", ")} and ${number(names.length - 2)} more` : names.join(", ");
}

function Participants({ names }) {
  const [some, more] = useSome(names, 4);
  return html`<b>${some.join(", ")}</b> ${more}`;
}

export function Conversations() {
  const { held, filters } = state,
    all = held.conversations;
  const items = useMemo(
    () =>
      (all ?? []).filter(
        (talk) =>
          (filters.environment || !isOutside(talk)) &&
          (!filters.agent || talk.initiator === filters.agent || participants(talk).includes(filters.agent)) &&
          (!filters.protocol || talk.protocol === filters.protocol) &&
          (!filters.outcome || outcomes(talk).includes(filters.outcome)),
      ),
    [all, filters],
  );
  const options = useMemo(
    () => [(talk) => talk.protocol, outcomes].map((of) => new Set((all ?? []).flatMap(of))),
    [all],
  );
  const cells = (talk) => [
    html`<${Dot} colour=${held.colours.get(talk.id) ?? GREY} />${talk.id}`,
    talk.step === talk.last_step ? number(talk.step) : `${number(talk.step)} to ${number(talk.last_step)}`,
    talk.protocol ?? "none",
    `${talk.initiator} → ${everyone(participants(talk))}`,
    number(talk.messages),
    html`<${Outcomes} talk=${talk} />`,
  ];
  return html`<div class="tools">
      <${AgentChoice} />
      <${Choice} name="protocol" options=${options[0]} />
      <${Choice} name="outcome" options=${options[1]} />
      <${Switch} label="Environment" name="environment" />
      <span class="count" id="shown">${all && counted(items.length, "conversation")}${holdsAll(state.run) ? "" : ` in ${stepsFrom(held.first, held.last)}`}</span>
    </div>
    <${LongTable} items=${items} cells=${cells} widths="1.2fr 1fr 1.4fr 1.7fr 5.8em 2.2fr"
      headings=${["conversation", "steps", "protocol", "between", "messages", "outcome"]}
      empty=${all ? "No conversation in the loaded steps passes these filters." : "Following the conversations…"} />
    <p class="banner">Lone messages that simply arrived, outside any protocol, are not listed.</p>`;
}

/** A protocol's states in layers from the start, with the moves that this conversation made. */
function States({ moves, talk }) {
  const WIDTH = 380,
    LAYER = 54,
    HALF = 11;
  const taken = new Map(),
    reached = new Set(["start"]);
  for (const thread of talk.threads) {
    let at = "start";
    for (const [, then] of thread.moves.filter(([, then]) => then)) {
      taken.set(`${at}\n${then}`, (taken.get(`${at}\n${then}`) ?? 0) + thread.participants.length);
      reached.add(then);
      at = then;
    }
  }
  const depths = new Map([["start", 0]]);
  for (const [name, depth] of depths) {
    for (const [from, , , then] of moves) if (from === name && !depths.has(then)) depths.set(then, depth + 1);
  }
  const ongoing = (name) => moves.some(([from]) => from === name);
  const places = new Map(),
    layers = grouped(depths.keys(), (name) => depths.get(name));
  const widest = largest([...layers.values()].map((names) => names.length));
  const stride = Math.min(170, (WIDTH - 125) / (widest - 0.5)),
    left = Math.max(125, (WIDTH - stride * (widest - 1)) / 2);
  for (const [depth, names] of layers) {
    names.sort((a, b) => ongoing(b) - ongoing(a));
    for (const [n, name] of names.entries()) places.set(name, [left + n * stride, HALF + 2 + depth * LAYER]);
  }
  const halfWidth = (name) => Math.min(stride / 2 - 3, name.length * 3.6 + 10);
  const colour = state.held.colours.get(talk.id) ?? INK;
  const edges = [...grouped(moves, ([from, , , then]) => `${from}\n${then}`)].map(([key, alike]) => {
    const [from, , , then] = alike[0],
      [x1, y1] = places.get(from),
      [x2, y2] = places.get(then);
    const count = taken.get(key),
      stroke = count ? colour : "#c3cad4";
    const words = alike.map((move) => move[2]).join(", ") + (count > 1 ? ` ×${number(count)}` : "");
    let path, head, label;
    if (y2 > y1) {
      path = `M${x1},${y1 + HALF}L${x2},${y2 - HALF}`;
      head = arrowhead(x2, y2 - HALF, x2 - x1, y2 - y1 - 2 * HALF, 8);
      label = x1 === x2 ? [x1 - 7, y2 - 24, "end"] : [x1 + (x2 - x1) * 0.75, y2 - 25, "start"];
    } else if (y2 === y1 && from !== then) {
      path = `M${x1 + 12},${y1 + HALF}Q${(x1 + x2) / 2},${y1 + 34} ${x2},${y2 + HALF}`;
      head = arrowhead(x2, y2 + HALF, (x2 - x1) / 2, -23, 8);
      label = [x2 + 4, y2 + 27, "middle"];
    } else {
      const a = x1 + halfWidth(from),
        b = x2 + halfWidth(then),
        out = Math.max(a, b) + 24;
      path = `M${a},${y1 + 4}C${out},${y1 + 8} ${out},${y2 - 8} ${b},${y2 - 4}`;
      head = arrowhead(b, y2 - 4, -1, 0, 8);
      label = [out - 4, y1 - 12, "start"];
    }
    // A move back that was not made is named only on hovering.
    return html`<g class="move ${count ? "taken" : ""}"><title>${words}</title>
      <path d=${path} fill="none" stroke=${stroke} stroke-width=${count ? 2 : 1.2} /><path d=${head} fill=${stroke} />
      ${(count || y2 > y1) && html`<text x=${label[0]} y=${label[1]} text-anchor=${label[2]}>${clip(words, 22)}</text>`}</g>`;
  });
  return html`<svg id="states" viewBox="0 0 ${WIDTH} ${(layers.size - 1) * LAYER + 48}">${edges}
    ${[...places].map(
      ([name, [x, y]]) => html`<g class="state ${reached.has(name) ? "reached" : ""}">
      <rect x=${x - halfWidth(name)} y=${y - HALF} width=${2 * halfWidth(name)} height=${2 * HALF}
        rx=${ongoing(name) ? HALF : 2} stroke=${reached.has(name) ? colour : "#c3cad4"} />
      <text x=${x} y=${y + 4}>${name}</text></g>`,
    )}
  </svg>`;
}

export function ConversationDetail({ talk }) {
  const moves = new Map(state.overview.protocols).get(talk.protocol);
  const showOnly = () => {
    state.filters = { ...state.noFilters, conversation: talk.id };
    update({ tab: "messages" });
  };
  return html`<h2><${Dot} colour=${state.held.colours.get(talk.id) ?? GREY} />${talk.protocol ?? "conversation"}
      <a href=${`#${new URLSearchParams({ conversation: talk.id })}`} title="A link to this conversation">${talk.id}</a></h2>
    <p><${Outcomes} talk=${talk} /> Begun by ${talk.initiator} in step ${number(talk.step)}.${" "}
      <button class="link" id="its-messages" onClick=${showOnly}>Show its ${counted(talk.messages, "message")}</button></p>
    ${moves && html`<${States} moves=${moves} talk=${talk} />`}
    <section id="threads"><h3>Each participant's path</h3><${Some} items=${talk.threads} show=${(thread) => html`
      <p><${Participants} names=${thread.participants} /> <${Outcome} name=${thread.outcome} /><br />
        ${thread.moves.map(([said, then]) => then ?? `(${said})`).join(" → ")}${thread.more > 0 && ` and ${number(thread.more)} more`}</p>
      <${Some} items=${thread.violations} show=${(fault) => html`<p class="fault">${fault}</p>`} />`} /></section>`;
}
