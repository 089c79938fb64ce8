// The panel that explains what is selected.

import { html, useLayoutEffect, useMemo, useRef, useState } from "../base/libraries.js";
import { grouped, inStep } from "../base/lists.js";
import { gist, parseExact } from "../base/values.js";
import { clip, counted, number, stepsFrom } from "../base/words.js";
import { receiversOf } from "../parts/diagram.js";
import { Value } from "../parts/value.js";
import { Dot, Some, useSome } from "../parts/widgets.js";
import { answersBefore, causesOf, isTimer } from "../store/causes.js";
import { isLost, passes } from "../store/filters.js";
import { keyOf } from "../store/indexing.js";
import { goTo, reveal, revealConversation, selectItem } from "../store/moving.js";
import { spellsOf } from "../store/spells.js";
import { state } from "../store/state.js";
import { ConversationDetail, Outcomes } from "./conversations.js";
import { hasWorld } from "./world.js";

const DEPTH = 20;

const toldTimer = ({ agent, answers, detail, id }) =>
  answers ? `${agent} has the answer of ${answers}()` : `${agent}'s timer: ${detail ?? id}`;
const markOf = ({ watched, call }) => (call ? "▲" : watched ? "■" : "◆");

/** One line for a message, decision or timer, which leads to it. */
function Mention({ item }) {
  const when = html`<span class="when">${number(item.step)}</span>`;
  if (item.is === "timer" || item.is === "opening") {
    const opens = `The world opens the step.${item.inferred ? " Its news may follow from:" : ""}`;
    return html`<span class="mention quiet" data-id=${item.id}>${when}
      <span>${item.is === "timer" ? toldTimer(item) : opens}</span></span>`;
  }
  if (item.is === "decision") {
    return html`<button class="mention" onClick=${() => selectItem(item)}>${when}
      <span>${markOf(item)} ${item.agent} ${item.call ? "calls" : item.watched ? "sets" : "decides"} <b>${item.kind}</b> <span class="quiet">${clip(gist(item), 90)}</span></span></button>`;
  }
  return html`<button class="mention" data-id=${item.id} onClick=${() => reveal(item.id)}>${when}
    <span><${Dot} colour=${item.colour} /><b>${item.performative}</b> ${item.sender} → ${receiversOf(item.rows)}
      ${" "}<span class="quiet">${item.content_type} ${clip(gist(item), 90)}</span></span></button>`;
}

const Mentions = ({ items, first }) =>
  html`<${Some} items=${items} first=${first} show=${(item) =>
    typeof item === "string"
      ? html`<button class="link" data-id=${item} onClick=${() => reveal(item)}>${item}, in an earlier step</button>`
      : html`<${Mention} item=${item} />`} />`;

function Causes({ item }) {
  const [depth, setDepth] = useState(DEPTH),
    { held, served } = state;
  const { chain, beyond, deeper } = causesOf(item, held, depth);
  const answers = item.is === "message" ? answersBefore(item, held) : [];
  let end = html`<p class="quiet">No earlier cause is followed.</p>`;
  if (deeper) end = html`<button class="link" onClick=${() => setDepth(depth * 5)}>Further back</button>`;
  else if (beyond?.endsWith("@0")) end = html`<p class="quiet">${beyond.slice(0, -2)} has left.</p>`;
  else if (beyond && served && !isTimer(beyond))
    end = html`<button class="link" onClick=${() => reveal(beyond)}>Further back: ${beyond}</button>`;
  else if (beyond) end = html`<p class="quiet">And so on, from ${beyond}, which is not among the loaded steps.</p>`;
  return html`${
    answers.length > 1 &&
    html`<section id="answers"><h3>${item.sender} had ${counted(answers.length, "answer")} by then</h3>
      <${Mentions} items=${answers.map((id) => held.messages.get(id) ?? id)} first=${10} /></section>`
  }
    <section id="causes"><h3>Causes, nearest first</h3><${Mentions} items=${chain} first=${200} />${end}</section>`;
}

function Effects({ message }) {
  const { effects, last } = state.held;
  const direct = effects.get(message.id) ?? [];
  const items = direct.flatMap((item) => (item.is === "timer" ? [item, ...(effects.get(item.id) ?? [])] : [item]));
  return html`<section id="effects"><h3>Effects${last < state.overview.last && `, up to step ${number(last)}`}</h3>
    <${Mentions} items=${items} />${!items.length && html`<p class="quiet">None.</p>`}</section>`;
}

function fateOf(row) {
  const delayed = row.delay > 0 && `held until step ${number(row.arrives)}`;
  const notes = [
    row.fate !== "delivered" && row.fate,
    row.dropped_by && `by ${row.dropped_by}`,
    row.copy > 0 && "a network copy",
    delayed,
  ];
  return notes.filter(Boolean).join(", ") || "delivered";
}

function Receivers({ fate, rows, alone }) {
  const [some, more] = useSome(rows);
  return html`<p class=${isLost(rows[0]) ? "fault" : ""}>
    ${!(alone && fate === "delivered") && html`<b>${rows.length > 1 && `${number(rows.length)} `}${fate}: </b>`}
    ${some.map((row) => row.receiver).join(", ")} ${more}</p>`;
}

function MessageDetail({ message }) {
  const talk = state.held.talks.get(message.conversation),
    { skip, rest } = state.held;
  const fates = [...grouped(message.rows, fateOf)].sort(([, a], [, b]) => isLost(b[0]) - isLost(a[0]));
  const fields = Object.entries(JSON.parse(message.fields ?? "{}")).filter(([, value]) => value != null);
  const altered = message.rows.filter((row) => row.content !== message.content);
  return html`<h2><${Dot} colour=${message.colour} />${message.performative}
      <a href=${`#${new URLSearchParams({ message: message.id, ...(state.side && { run: 1 }) })}`} title="A link to this message">${message.id}</a></h2>
    <dl>
      <dt>from</dt><dd>${message.sender}, in step ${number(message.step)}, round ${message.round}</dd>
      <dt>to</dt><dd id="receivers">${fates.map(([fate, rows]) => html`<${Receivers} fate=${fate} rows=${rows} alone=${fates.length === 1} />`)}
        ${Boolean(skip || rest) && html`<p class="note">Any receivers in another part of this step are not listed.</p>`}</dd>
      ${message.reply_by != null && html`<dt>reply by</dt><dd>step ${number(message.reply_by)}</dd>`}
      ${
        message.protocol &&
        html`<dt>within</dt><dd><button class="link" id="its-conversation"
        onClick=${() => revealConversation(message.conversation)}>${message.protocol} ${message.conversation}</button>
        ${talk && html` <${Outcomes} talk=${talk} />`}</dd>`
      }
    </dl>
    ${
      message.content != null &&
      html`<section id="content"><h3>Content <b>${message.content_type}</b></h3>
      <${Value} value=${parseExact(message.content)} />
      <details><summary>As recorded</summary><code>${message.content}</code></details></section>`
    }
    ${
      altered.length > 0 &&
      html`<section><h3>Some receivers got another content</h3>
      <${Some} items=${altered} show=${(row) => `${row.receiver}: ${gist(row)}`} /></section>`
    }
    ${
      message.text &&
      html`<section id="fields"><h3>In the log</h3>
      <dl>${fields.map(([name, value]) => html`<dt>:${name.replaceAll("_", "-")}</dt><dd>${String(value)}</dd>`)}</dl>
      <details><summary>As written</summary><code>${message.text}</code></details></section>`
    }
    <${Causes} item=${message} /><${Effects} message=${message} />`;
}

function DecisionDetail({ decision }) {
  const prompt = decision.timer ?? decision.cause;
  const alongside = (prompt && state.held.effects.get(prompt)) || [];
  const sent = alongside.filter((item) => item.sender === decision.agent);
  return html`<h2>${markOf(decision)} ${decision.kind}<span class="quiet">${decision.agent}, step ${number(decision.step)}</span></h2>
    <section id="reasons"><${Value} value=${parseExact(decision.reasons)} bars /></section>
    <${Causes} item=${decision} />
    ${sent.length > 0 && html`<section><h3>Sent with it</h3><${Mentions} items=${sent} /></section>`}`;
}

function Failure() {
  const { reason, traceback, agent, step, cause } = state.overview.failure,
    trace = useRef();
  useLayoutEffect(() => trace.current?.scrollTo(0, trace.current.scrollHeight), []);
  const timer = cause && isTimer(cause) && (state.held.timers.get(cause) ?? { agent });
  return html`<section id="failure"><h3>Why it failed${step != null && `, in step ${number(step)}`}</h3>
    <p class="fault"><${Value} value=${reason} /></p>
    ${traceback && html`<pre ref=${trace}>${traceback}</pre>`}
    ${timer && html`<${Causes} item=${{ is: "failure", agent: timer.agent, cause }} />`}</section>`;
}

/** What was said and decided in this step, beside the large picture. */
function StepDetail() {
  const items = inStep(state.held.happenings, state.step),
    shown = items.filter(passes);
  return html`<h2>Step ${number(state.step)}</h2><${Mentions} items=${shown} />
    ${!shown.length && html`<p class="quiet">${items.length ? "Nothing passes the filters." : "Nothing was said or decided."}</p>`}`;
}

function RunDetail() {
  const { overview } = state;
  const [metrics, settings] = useMemo(() => [overview.metrics, overview.settings].map(parseExact), [overview]);
  return html`<h2>This run</h2>
    <p class="quiet">Click a message to see its content, causes and effects. Press ? for the keys.</p>
    <${Some} items=${spellsOf(state.run)} first=${8} show=${(spell) => html`<p class="fault">
      <button class="link" onClick=${() => goTo(spell.first)}>${stepsFrom(spell.first, spell.last)}</button> ${spell.begins}</p>`} />
    ${metrics.size > 0 && html`<section id="metrics"><h3>Metrics</h3><${Value} value=${metrics} length=${90} /></section>`}
    <details><summary>Settings</summary><${Value} value=${settings} /></details>
    ${overview.digest && html`<details><summary>Digest</summary><code>${overview.digest}</code></details>`}`;
}

export function Detail() {
  const { selected, overview, tab, parting, side } = state,
    element = useRef();
  useLayoutEffect(() => {
    element.current.scrollTop = 0;
  }, [selected?.id]);
  const failed =
    overview.failure && (selected ? selected.is === "message" && selected.id === overview.failure.cause : true);
  const parted = tab === "compare" && parting && (!selected || selected.id === parting.ids[side]);
  return html`<div id="detail" ref=${element}><div key=${keyOf(side, selected?.is, selected?.id)}>
    ${failed && html`<${Failure} />`}
    ${parted && html`<details open id="difference"><summary>Where they part</summary><pre>${parting.text}</pre></details>`}
    ${!selected && html`<${tab === "world" && hasWorld(state.run) ? StepDetail : RunDetail} />`}
    ${selected?.is === "message" && html`<${MessageDetail} message=${selected} />`}
    ${selected?.is === "decision" && html`<${DecisionDetail} decision=${selected} />`}
    ${selected?.is === "conversation" && html`<${ConversationDetail} talk=${selected} />`}
  </div></div>`;
}
