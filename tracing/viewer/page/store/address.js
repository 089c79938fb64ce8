// The address holds what is shown, so that it can be shared and reloaded, and Back goes back.

import { clamp } from "../base/lists.js";
import { findConversation, goTo, isOutside, reveal, selectItem } from "./moving.js";
import { state, update } from "./state.js";

let following = 0,
  waiting,
  lastPlace;

const changed = (values, usual) => Object.entries(values).filter(([name, value]) => value !== usual[name]);

function taken(link, usual) {
  const read = (name) => (typeof usual[name] === "boolean" ? link.get(name) === "true" : link.get(name));
  return Object.fromEntries(Object.keys(usual).map((name) => [name, link.has(name) ? read(name) : usual[name]]));
}

// In an address, `conversation` names the one that is selected.
const outwards = ({ conversation, ...filters }) => ({ ...filters, only: conversation });
const inwards = ({ only, ...filters }) => ({ ...filters, conversation: only });

function address() {
  const { selected, step, tab, side, filters, noFilters, choices, noChoices } = state;
  const link = new URLSearchParams(selected ? { [selected.is]: selected.id } : {});
  if (selected?.step !== step || selected.is === "decision") link.set("step", step);
  const rest = { view: tab, run: side, ...outwards(filters), ...choices };
  const usual = { view: usualTab(link), run: 0, ...outwards(noFilters), ...noChoices };
  for (const [name, value] of changed(rest, usual)) link.set(name, value);
  return link;
}

const usualTab = (link) => (link.has("conversation") ? "conversations" : "messages");

/** A new view, selection or filter is a page of the history. Moving the cursor and typing are not. */
export function remember() {
  if (following || state.playing || state.loading) return;
  const link = address(),
    hash = `#${link}`;
  link.delete("step");
  link.delete("search");
  const moved = lastPlace !== undefined && lastPlace !== String(link);
  lastPlace = String(link);
  if (moved) {
    flush();
    history.pushState(null, "", hash);
  } else if (hash !== location.hash) {
    // Browsers limit how often the address may change.
    waiting ??= { timer: setTimeout(flush, 150) };
    waiting.hash = hash;
  } else {
    forget();
  }
}

function forget() {
  clearTimeout(waiting?.timer);
  waiting = undefined;
}

function flush() {
  if (waiting) history.replaceState(null, "", waiting.hash);
  forget();
}

/** Show what the address names, or what `otherwise` does if it names nothing. */
export async function followLink(tabs, otherwise) {
  forget();
  following++;
  const link = new URLSearchParams(location.hash.slice(1));
  const tab = tabs.includes(link.get("view")) ? link.get("view") : usualTab(link);
  Object.assign(state, {
    tab,
    selected: null,
    side: link.get("run") === "1" ? state.runs.length - 1 : 0,
    filters: inwards(taken(link, outwards(state.noFilters))),
    choices: taken(link, state.noChoices),
  });
  const step = /^\d+$/.test(link.get("step")) ? Number(link.get("step")) : null;
  if (step !== null) await goTo(step);
  if (link.has("message")) await reveal(link.get("message"), tab);
  else if (link.has("conversation") || link.has("decision")) {
    const item = link.has("decision")
      ? state.held.happenings.find(({ id }) => id === link.get("decision"))
      : await findConversation(link.get("conversation"));
    if (item?.is === "conversation" && isOutside(item)) state.filters.environment = true;
    if (item) selectItem(item);
    if (item && step !== null) state.step = clamp(step, state.held.first, state.held.last);
  } else if (step === null) await otherwise();
  following--;
  lastPlace = undefined;
  await update({});
}
