// The chain of causes that `trace why` gives. Every link in it is worked out by tracing/trace/causes.py.

import { keyOf } from "./indexing.js";
import { ENVIRONMENT } from "./state.js";

export const isTimer = (id) => /@\d+$/.test(id);
const openedStep = (id) => id.match(/^environment@(\d+)$/)?.[1];

/** The ids of the answers that an initiator had had when it made this move. */
export function answersBefore(message, held) {
  return held.answers.get(keyOf(message.conversation, message.sender, message.step, message.round)) ?? [];
}

/** What led to an item, nearest first, and the id at which the held steps or `depth` give out. */
export function causesOf(item, held, depth) {
  const chain = [],
    seen = new Set();
  let { cause } = item,
    actor = item.sender ?? item.agent,
    hearer = item.receiver,
    guessed = false;
  while (cause && !seen.has(cause) && seen.size < depth) {
    seen.add(cause);
    const made = cause === item.cause && item.is === "decision" ? [] : (held.effects.get(cause) ?? []);
    chain.push(...made.filter((other) => other.is === "decision" && other.agent === actor).reverse());
    const step = openedStep(cause);
    if (step) {
      const action = guessed ? null : held.actions.get(keyOf(Number(step), hearer));
      chain.push({ is: "opening", id: cause, step: Number(step), inferred: Boolean(action) });
      [cause, actor, guessed] = [action, ENVIRONMENT, true];
      continue;
    }
    const link = held.messages.get(cause) ?? held.timers.get(cause);
    if (!link) break;
    chain.push(link);
    [cause, hearer, actor] = [link.cause, actor, link.sender ?? link.agent];
  }
  return { chain, beyond: cause, deeper: Boolean(cause) && seen.size >= depth };
}
