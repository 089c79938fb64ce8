// Moving the time cursor and the selection.

import { clamp, firstFrom, largest, least } from "../base/lists.js";
import { number } from "../base/words.js";
import { isTimer } from "./causes.js";
import { passes } from "./filters.js";
import { holding, loadWindow } from "./loading.js";
import { ENVIRONMENT, state, update } from "./state.js";

const lastOfShown = () => largest(state.shown.map((run) => run.overview.last));

/** The first and last step that the cursor can reach. */
export function reach() {
  if (state.served) return [0, lastOfShown()];
  return [least(state.shown.map(({ held }) => held.first)), largest(state.shown.map(({ held }) => held.last))];
}

/** Load the step in each shown run that lacks it. */
export async function haveStep(step) {
  const loads = state.shown.map((run) => {
    const own = Math.min(step, run.overview.last);
    if (state.served && (own < run.held.first || own > run.held.last)) return loadWindow({ step: own }, run);
    run.loads++;
    return true;
  });
  return (await Promise.all(loads)).every(Boolean);
}

export async function goTo(wanted) {
  const step = clamp(wanted, ...reach());
  if (!(await haveStep(step))) return;
  const ongoing =
    state.selected?.is === "conversation" && state.selected.step <= step && step <= state.selected.last_step;
  const beyond = step !== wanted && wanted >= 0 && wanted <= lastOfShown();
  const notice = beyond ? `Step ${number(wanted)} is not here. ${holding()}` : "";
  await update({ step, selected: ongoing ? state.selected : null, notice, loading: false });
}

/** Open a view, or the other run, at the same step. */
export async function turnTo(changes) {
  update({ ...changes, selected: (changes.side ?? state.side) === state.side ? state.selected : null });
  const step = clamp(state.step, ...reach());
  if (await haveStep(step)) await update({ step });
}

export function selectItem(item) {
  const { held } = state.runs[item.side];
  update({
    selected: item,
    side: item.side,
    step: clamp(item.step, held.first, held.last),
    playing: false,
    notice: "",
  });
  if (state.shown.length > 1) haveStep(state.step);
}

/** The message with this id, loaded if need be. If there is none, the page says so. */
export async function findMessage(id) {
  if (!state.held.messages.has(id) && state.served && !(await loadWindow({ id }))) return null;
  if (!state.held.messages.has(id)) update({ notice: `There is no message ${id} here. ${holding()}` });
  return state.held.messages.get(id);
}

export async function findConversation(id) {
  await state.held.followed;
  if (!state.held.talks.has(id) && state.served && !(await loadWindow({ id }))) return null;
  await state.held.followed;
  if (!state.held.talks.has(id)) update({ notice: `There is no conversation ${id} here. ${holding()}` });
  return state.held.talks.get(id);
}

/** Select a message by its id, wherever it is, and lift any filter that would hide it. */
export async function reveal(id, tab = ["world", "compare"].includes(state.tab) ? state.tab : "messages") {
  const message = await findMessage(id);
  if (!message) return;
  if (!passes(message))
    state.filters = { ...state.noFilters, environment: message.outside || state.filters.environment };
  state.tab = tab;
  selectItem(message);
}

export const participants = (talk) => talk.threads.flatMap((thread) => thread.participants);
export const isOutside = (talk) =>
  talk.initiator === ENVIRONMENT || participants(talk).every((name) => name === ENVIRONMENT);

export async function revealConversation(id) {
  const talk = await findConversation(id);
  if (!talk) return;
  state.tab = "conversations";
  state.filters = { ...state.noFilters, environment: state.filters.environment || isOutside(talk) };
  selectItem(talk);
}

/** To the step in which the run failed, with the message that was being handled. */
export async function goToFailure() {
  const { step, cause } = state.overview.failure;
  if (step != null) await goTo(step);
  if (cause && !isTimer(cause) && (state.served || state.held.messages.has(cause))) await reveal(cause);
}

export async function goToParting() {
  const { step, ids } = state.parting;
  await turnTo({ tab: "compare" });
  await goTo(step);
  const side = ids.findIndex((id, n) => state.runs[n].held.messages.get(id)?.step === step);
  if (side < 0) return;
  state.side = side;
  await reveal(ids[side]);
}

export function moveSelection(by) {
  const { listed, selected, step } = state;
  const place = listed.indexOf(selected);
  let next = place < 0 ? firstFrom(listed, step) - (by < 0 ? 1 : 0) : place + by;
  while (listed[next] && listed[next].side === undefined) next += by;
  if (listed[next]) selectItem(listed[next]);
}

/** To the next or previous step in which the open view lists anything. */
export function skipQuiet(by) {
  const { listed, step, held } = state;
  const item = by > 0 ? listed[firstFrom(listed, step + 1)] : listed[firstFrom(listed, step) - 1];
  goTo(item ? item.step : by > 0 ? held.last + 1 : held.first - 1);
}

let ticking;

export function play(playing) {
  clearTimeout(ticking);
  update({ playing });
  if (!playing) return;
  ticking = setTimeout(async () => {
    const before = state.step;
    if (state.playing) await goTo(before + Math.ceil(state.speed / 20));
    if (state.playing) play(state.step > before);
  }, 1000 / Math.min(state.speed, 20));
}
