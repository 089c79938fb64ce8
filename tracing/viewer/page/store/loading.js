// Asking the server for more of a run. A saved page holds its answers already.

import { counted, stepsFrom } from "../base/words.js";
import { indexWindow } from "./indexing.js";
import { state, update } from "./state.js";

const LIVE_PAUSE = 2000;

/** Ask the server. If that fails, say why and give null. */
export async function ask(what, query = {}, run = state.run) {
  try {
    const answer = await (await fetch(`${what}?${new URLSearchParams({ ...query, run: run.side })}`)).json();
    if (!answer.problem) return answer;
    update({ notice: answer.problem, playing: false });
  } catch {
    update({ notice: "The server has stopped. Run comity view again.", playing: false });
  }
  return null;
}

/** An answer about the whole run: undefined until it comes. A live run's is renewed as it grows. */
export function answerTo(what, query = {}, run = state.run) {
  const key = `${what}?${new URLSearchParams(query)}`,
    asked = run.asked.get(key);
  if (state.served && asked?.overview !== run.overview && !asked?.waiting) {
    const mine = { overview: run.overview, waiting: true };
    run.asked.set(key, mine);
    ask(what, query, run).then((answer) => {
      run.answers[key] = answer ?? { problem: state.notice };
      mine.waiting = false;
      update({});
    });
  }
  return run.answers[key];
}

/** Show a window. A served page follows its conversations afterwards, since that is slower. */
export function hold(run, window, conversations) {
  const held = indexWindow(window, run.side),
    { first, last } = held;
  held.followed = Promise.resolve(conversations ?? ask("conversations", { first, last }, run)).then((found) => {
    held.conversations = (found ?? []).map((talk) => ({ ...talk, is: "conversation", side: run.side }));
    held.talks = new Map(held.conversations.map((talk) => [talk.id, talk]));
    const { selected } = state;
    update(
      selected?.is === "conversation" && run.held === held && run === state.run
        ? { selected: held.talks.get(selected.id) }
        : {},
    );
  });
  run.held = held;
  run.overview.last = Math.max(run.overview.last, last);
  if (run === state.run && state.selected && state.selected.is !== "conversation") {
    state.selected = held.happenings.find((item) => item.id === state.selected.id);
  }
  update({ loading: false });
}

/** Replace a run's held window. False if that failed, or a later request overtook this one. */
export async function loadWindow(query, run = state.run) {
  const mine = ++run.loads;
  update({ loading: true });
  const window = await ask("window", query, run);
  if (mine !== run.loads) return false;
  if (window) hold(run, window);
  else update({ loading: false });
  return Boolean(window);
}

/** Take in what a live run adds, until it ends. A cursor at its last step moves on with it. */
export async function keepUp(run) {
  while (run.overview.status === "running") {
    await new Promise((done) => setTimeout(done, LIVE_PAUSE));
    const now = await ask("progress", {}, run),
      before = run.overview;
    if (!now) return;
    if (state.loading || Object.keys(now).every((name) => now[name] === before[name])) continue;
    const overview = await ask("overview", {}, run),
      loads = run.loads;
    if (!overview) return;
    const following = () => run === state.run && state.step >= before.last && before.last > 0 && !state.selected;
    const wanted = following() ? overview.last : state.step;
    const window = run.held.last >= before.last && (await ask("window", { step: wanted, skip: run.held.skip }, run));
    run.overview = overview;
    if (window && loads === run.loads) {
      if (following()) state.step = wanted;
      if (window.first <= state.step && state.step <= window.last) hold(run, window);
    }
    update({});
  }
}

export const holdsAll = ({ held, overview }) =>
  held.first === 0 && held.last >= overview.last && !held.skip && !held.rest;

export function holding() {
  const { held, served, run } = state;
  if (holdsAll(run)) return "This page holds the whole run.";
  const part = held.skip || held.rest ? ` (${counted(held.rows.length, "message")} of it)` : "";
  return `${served ? "Loaded:" : "This page holds only"} ${stepsFrom(held.first, held.last)}${part}.`;
}
