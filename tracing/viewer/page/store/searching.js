// Going from one match to the next, through the whole run.

import { firstFrom, inStep } from "../base/lists.js";
import { passes } from "./filters.js";
import { ask, holding, holdsAll } from "./loading.js";
import { findMessage, haveStep, reveal, selectItem } from "./moving.js";
import { state, update } from "./state.js";

const BEYOND_ALL = 1e15;

async function namesMessage(text) {
  if (state.held.messages.has(text)) return true;
  return state.served && /:\d+$/.test(text) && Boolean((await ask("is-id", { id: text }))?.found);
}

/** The step, round and seq + 1 past which nothing is loaded. */
function edge(backwards) {
  const { first, last, skip, rest, rows } = state.held,
    row = rows.at(backwards ? 0 : -1);
  if (row && (backwards ? skip : rest)) return { step: row.step, round: row.round, seq: row.seq + 1 };
  return backwards ? { step: first, round: 0, seq: 0 } : { step: last, round: BEYOND_ALL, seq: 0 };
}

/** To the message whose id was typed, or else to the next match or the one before. */
export async function findNext(backwards) {
  const text = state.filters.search.trim();
  if (state.selected?.id !== text && (await namesMessage(text))) return reveal(text);
  const { held, selected, step } = state,
    matches = held.happenings.filter(passes);
  const place = matches.indexOf(selected),
    by = backwards ? -1 : 1;
  const near = matches[place < 0 ? firstFrom(matches, step) - Number(backwards) : place + by];
  if (near) return selectItem(near);
  let found = matches.at(backwards ? -1 : 0),
    wrapped = true;
  if (state.served && !holdsAll(state.run)) {
    update({ loading: true });
    const answer = await ask("search", { ...state.filters, ...edge(backwards), backwards: Number(backwards) });
    update({ loading: false });
    if (!answer) return;
    found = answer.match && (await loaded(answer.match, backwards));
    wrapped = answer.match?.wrapped;
  }
  const where = state.served || holdsAll(state.run) ? "" : ` ${holding()}`;
  if (!found) return update({ notice: `Nothing matches under these filters.${where}` });
  selectItem(found);
  if (wrapped) update({ notice: `The search went on from the ${backwards ? "end" : "start"}.${where}` });
}

async function loaded({ id, step }, backwards) {
  if (id) return findMessage(id);
  await haveStep(step);
  return inStep(state.held.happenings, step)
    .filter(({ is }) => is === "decision")
    .filter(passes)
    .at(backwards ? -1 : 0);
}
