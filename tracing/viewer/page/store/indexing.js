// A window's tables, made ready to be looked up.

import { colourAt, GREY } from "../base/colours.js";
import { byName, grouped } from "../base/lists.js";
import { ENVIRONMENT } from "./state.js";

export const keyOf = (...parts) => JSON.stringify(parts);

function records(columns, more) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, place) => {
    const record = { ...more };
    for (const name of names) record[name] = columns[name][place];
    return record;
  });
}

/** A call's row as JSON. Its long columns are JSON already, unless they were cut short. */
function toldCall({ arguments: asked, result, error, attempts, seconds, reused }) {
  const whole = (text) =>
    text.endsWith("(cut short)") || /\b(NaN|Infinity)\b/.test(text) ? JSON.stringify(text) : text;
  const came = error === null ? `"result":${whole(result)}` : `"error":${JSON.stringify(error)}`;
  const cost = `${seconds.toPrecision(3)} s, ${attempts} attempt${attempts === 1 ? "" : "s"}${reused ? ", in an earlier run" : ""}`;
  return `{${came},"arguments":${whole(asked)},"cost":"${cost}"}`;
}

/** A message to many is one item, with a row for each receiver. */
export function indexWindow(window, side) {
  const messages = new Map(),
    colours = new Map(),
    agents = new Map(),
    rows = records(window.messages);
  for (const row of rows) {
    if (!messages.has(row.id)) messages.set(row.id, { ...row, is: "message", side, rows: [] });
    messages.get(row.id).rows.push(row);
    row.outside = row.sender === ENVIRONMENT || row.receiver === ENVIRONMENT;
    for (const name of [row.sender, row.receiver]) agents.set(name, (agents.get(name) ?? 0) + 1);
  }
  const sent = [...messages.values()],
    said = grouped(sent, (message) => message.conversation);
  for (const [id, own] of said) if (own[0].protocol || own.length > 1) colours.set(id, colourAt(colours.size));
  for (const message of sent) {
    message.outside = message.rows.every((row) => row.outside);
    message.colour = colours.get(message.conversation) ?? (message.outside ? GREY : "#4a5568");
  }
  const decisions = records(window.decisions, { is: "decision", side });
  // A change of watched state is listed, filtered and traced like a decision.
  const [earlier, changes] = [window.earlier_states, window.states].map((table) =>
    records(table, { is: "decision", side, watched: true }).map((change) =>
      Object.assign(change, { kind: change.attribute, reasons: change.value }),
    ),
  );
  // So is an outside call, where it was asked for. Its answer is the timer of the same id.
  const calls = records(window.calls, { is: "decision", side, call: true }).map((call) =>
    Object.assign(call, { timer: call.id, kind: call.function, reasons: toldCall(call) }),
  );
  const noted = [...decisions, ...calls, ...changes.filter(({ attribute }) => attribute !== "position")];
  for (const [name, own] of grouped(noted, ({ agent, step }) => `${agent}/${step}`)) {
    for (const [n, decision] of own.entries()) decision.id = `${name}/${n}`;
    agents.set(own[0].agent, agents.get(own[0].agent) ?? 0);
  }
  const byAttribute = grouped([...earlier, ...changes], ({ attribute }) => attribute);
  const timers = records(window.timers, { is: "timer", side });
  const functions = new Map(calls.map((call) => [call.timer, call.kind]));
  for (const timer of timers) timer.answers = functions.get(timer.id);
  // The sort is stable, so a decision comes just before what its round sent.
  const happenings = [...noted, ...sent].sort((a, b) => a.step - b.step || a.round - b.round);
  // Where the lanes are too many to see at once, a hub's comes first.
  const isHub = (name) => agents.size > 8 && agents.get(name) * agents.size > 8 * rows.length;
  const rank = (name) => (isHub(name) ? -1 : name === ENVIRONMENT ? 1 : 0);
  return {
    first: window.first,
    last: window.last,
    skip: window.skip,
    rest: window.rest,
    rows,
    messages,
    sent,
    decisions,
    calls,
    happenings,
    colours,
    agents: [...agents.keys()].sort((a, b) => rank(a) - rank(b) || byName(a, b)),
    conversations: null,
    talks: new Map(),
    timers: new Map(timers.map((timer) => [timer.id, timer])),
    effects: grouped([...happenings, ...timers], (item) => item.cause),
    actions: new Map(window.actions.map(([step, hearer, id]) => [keyOf(step, hearer), id])),
    answers: new Map(window.answers.map((move) => [keyOf(...move.slice(0, 4)), move[4]])),
    states: new Map([...byAttribute].map(([attribute, own]) => [attribute, grouped(own, ({ agent }) => agent)])),
    world: records(window.world),
  };
}
