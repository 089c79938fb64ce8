// The frame around the views: the tabs, the time cursor and the keys.

import { html, render, useState } from "./base/libraries.js";
import { clamp } from "./base/lists.js";
import { clip, counted, stepsFrom } from "./base/words.js";
import { followLink, remember } from "./store/address.js";
import { hold, holding, keepUp, loadWindow } from "./store/loading.js";
import { goTo, goToFailure, goToParting, moveSelection, play, reach, skipQuiet, turnTo } from "./store/moving.js";
import { spellsOf } from "./store/spells.js";
import { onUpdate, setFilters, state, update } from "./store/state.js";
import { Compare } from "./views/compare.js";
import { Conversations } from "./views/conversations.js";
import { Detail } from "./views/detail.js";
import { Learning } from "./views/learning.js";
import { Messages } from "./views/messages.js";
import { Patterns } from "./views/patterns.js";
import { hasWorld, World, WorldView } from "./views/world.js";

const TABS = new Map([
  ["messages", Messages],
  ["world", WorldView],
  ["conversations", Conversations],
  ["learning", Learning],
  ["patterns", Patterns],
]);
const KEYS = [
  ["← →", "one step back or on"],
  ["Shift ← →", "the last or next step in which something is listed"],
  ["↑ ↓", "the previous or next message, conversation or decision"],
  ["Space", "play or pause"],
  ["Home End", "the first or last step"],
  ["1 to 6", "the views"],
  ["/", "search; Enter goes to the next match, and Shift Enter to the one before"],
  ["E", "show or hide the environment's traffic"],
  ["Esc", "clear the selection, and then the filters"],
  ["?", "these keys"],
];

function Status() {
  const { status, failure } = state.overview;
  if (failure)
    return html`<button class="chip trouble" id="status" title="Go to the failure" onClick=${goToFailure}>${status}</button>`;
  const words = status === "running" && !state.served ? "running when saved" : status;
  return status !== "finished" && html`<span class="chip trouble" id="status">${words}</span>`;
}

function Header() {
  const { model, seed, steps, messages } = state.overview;
  return html`<header>
    ${
      state.runs.length > 1 &&
      html`<select aria-label="run" value=${state.side} onChange=${(event) => turnTo({ side: Number(event.target.value) })}>
      ${state.runs.map((run) => html`<option value=${run.side}>${"AB"[run.side]}: ${run.overview.name}</option>`)}</select>`
    }
    <h1 title=${model}>${clip(model, 40)}</h1>
    <span class="quiet about">seed ${seed} · ${counted(steps, "step")} · ${counted(messages, "message")}</span>
    <${Status} />
    <nav role="tablist">${[...TABS.keys()].map(
      (tab) => html`<button role="tab" aria-selected=${tab === state.tab}
      onClick=${() => turnTo({ tab })}>${tab[0].toUpperCase()}${tab.slice(1)}</button>`,
    )}</nav>
    <button aria-label="keys" title="Keys" onClick=${() => update({ help: true })}>?</button>
  </header>`;
}

/** The spells, the failure and the parting of two runs, along the timeline. */
function Landmarks({ first, last }) {
  const at = (kind, step, begins) => step != null && { kind, first: step, last: step, begins };
  const marks = [
    ...spellsOf(state.run),
    at("failure", state.overview.failure?.step, "the run failed"),
    at("parting", state.parting?.step, "the runs part"),
  ];
  const share = (step) => (100 * (clamp(step, first, last) - first)) / (last - first || 1);
  return html`<div class="landmarks">${marks
    .filter((mark) => mark && mark.last >= first && mark.first <= last)
    .map(
      (mark) => html`
    <i class=${mark.kind} title="${stepsFrom(mark.first, mark.last)}: ${mark.begins}" onClick=${() => goTo(mark.first)}
      style=${{ left: `${share(mark.first)}%`, width: `${share(mark.last) - share(mark.first)}%` }}></i>`,
    )}</div>`;
}

function Timeline() {
  const { held, served, step, playing } = state,
    [first, last] = reach();
  const [dragged, setDragged] = useState(null);
  // Dragging shows the held steps at once. Others are fetched on letting go.
  const drag = ({ target }) => {
    const to = Number(target.value);
    setDragged(to);
    if (held.first <= to && to <= held.last) goTo(to);
  };
  const drop = ({ target }) => goTo(Math.round(Number(target.value))).then(() => setDragged(null));
  return html`<footer>
    <button aria-label="step back" onClick=${() => goTo(step - 1)}>‹</button>
    <button id="play" onClick=${() => play(!playing)}>${playing ? "Pause" : "Play"}</button>
    <button aria-label="step on" onClick=${() => goTo(step + 1)}>›</button>
    <select aria-label="speed" value=${state.speed} onChange=${(event) => update({ speed: Number(event.target.value) })}>
      ${[1, 4, 20, 200].map((speed) => html`<option value=${speed}>${counted(speed, "step")}/s</option>`)}</select>
    <label>step <input id="step" type="number" min=${first} max=${last} value=${dragged ?? step}
      onInput=${(event) => setDragged(event.target.value)} onChange=${drop} /></label>
    <div class="time"><input type="range" aria-label="time" min=${first} max=${last} value=${dragged ?? step} onInput=${drag} onChange=${drop} />
      <${Landmarks} first=${first} last=${last} /></div>
    <span class="quiet" id="holding">${state.loading ? "Loading…" : holding()}</span>
    ${served && held.skip > 0 && html`<button onClick=${() => loadWindow({ step })}>Its first messages</button>`}
    ${served && held.rest && html`<button onClick=${() => loadWindow({ step, skip: held.rest })}>Its next messages</button>`}
  </footer>`;
}

function Help() {
  return html`<div id="help" onClick=${(event) => event.target === event.currentTarget && update({ help: false })}>
    <div role="dialog" aria-label="keys"><h2>Keys</h2>
      <dl>${KEYS.map(([key, does]) => html`<dt><kbd>${key}</kbd></dt><dd>${does}</dd>`)}</dl>
      <details><summary>Drawn with Preact, HTM, uPlot and d3-force: their licences</summary>
        <pre>${document.getElementById("licences").content.textContent}</pre></details>
    </div></div>`;
}

function App() {
  const { tab, run, notice, selected, side } = state;
  const pictured = hasWorld(run) && tab !== "world" && tab !== "compare" && selected?.is !== "conversation";
  return html`<${Header} />
    <main key=${tab === "compare" ? tab : `${tab} ${side}`}><${TABS.get(tab)} /></main>
    <aside>${pictured && html`<${World} key="world" run=${run} />`}<${Detail} key="detail" /></aside>
    <${Timeline} />
    ${notice && html`<p id="notice" role="alert" onClick=${() => update({ notice: "" })}>${notice}</p>`}
    ${state.help && html`<${Help} />`}`;
}

function stepOut() {
  if (state.help || state.notice) update({ help: false, notice: "" });
  else if (state.selected) update({ selected: null });
  else update({ filters: state.noFilters });
}

async function focusSearch() {
  if (!document.getElementById("search")) await update({ tab: "messages" });
  document.getElementById("search").focus();
}

function onKey(event) {
  const { target, key, shiftKey } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("select, input[type=search], input[type=number]")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (key === " " && target.matches("summary, input[type=checkbox], button:focus-visible")) return;
  const along = (by) => (shiftKey ? skipQuiet(by) : goTo(state.step + by));
  const actions = new Map([
    ["ArrowLeft", () => along(-1)],
    ["ArrowRight", () => along(1)],
    ["ArrowUp", () => moveSelection(-1)],
    ["ArrowDown", () => moveSelection(1)],
    ["Home", () => goTo(reach()[0])],
    ["End", () => goTo(reach()[1])],
    [" ", () => play(!state.playing)],
    ["Escape", stepOut],
    ["?", () => update({ help: !state.help })],
    ["e", () => setFilters({ environment: !state.filters.environment })],
    ["/", focusSearch],
    ...[...TABS.keys()].map((tab, n) => [String(n + 1), () => turnTo({ tab })]),
  ]);
  if (!actions.has(key)) return;
  event.preventDefault();
  actions.get(key)();
}

async function unpack() {
  const packed = Uint8Array.from(atob(document.getElementById("data").textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function begin() {
  const { served, parting, step, asked, unsearched, runs } = await unpack();
  Object.assign(state, { served, parting, unsearched: new RegExp(unsearched, "g") });
  state.runs = runs.map(({ overview, answers = {} }, side) => ({
    side,
    overview,
    answers,
    asked: new Map(),
    loads: 0,
  }));
  for (const [side, { window, conversations }] of runs.entries()) hold(state.runs[side], window, conversations);
  if (runs.length > 1) TABS.set("compare", Compare);
  // With no talk between agents, there would be nothing to see.
  state.noFilters.environment = state.held.rows.length > 0 && state.held.rows.every((row) => row.outside);
  const open = async () => {
    if (runs.length > 1) state.tab = "compare";
    await goTo(step);
    if (!asked && parting) await goToParting();
    else if (!asked && state.overview.failure) await goToFailure();
  };
  const follow = () => followLink([...TABS.keys()], open);
  await follow();
  onUpdate(() => render(html`<${App} />`, document.getElementById("app")));
  onUpdate(remember);
  update({});
  addEventListener("keydown", onKey);
  addEventListener("hashchange", follow);
  if (served) for (const run of state.runs) keepUp(run);
}

begin();
