// What passes the filters. searching.py asks the same of the steps that are not loaded.

import { ENVIRONMENT, state } from "./state.js";

export const isLost = (row) => ["dropped", "dead-letter", "down"].includes(row.fate);

const bare = (text) => text.replace(state.unsearched, "").toLowerCase();
let sought = { text: "", bare: "" };

function soughtText() {
  if (sought.text !== state.filters.search) sought = { text: state.filters.search, bare: bare(state.filters.search) };
  return sought.bare;
}

function hasText(item) {
  item.words ??= bare(
    (item.is === "decision"
      ? [item.agent, [item.kind, item.reasons].join(item.watched ? "=" : "")]
      : [item.id, item.sender, [item.performative, item.content_type, item.content].join(""), item.text]
    ).join("\x01"),
  );
  return item.words.includes(soughtText());
}

/** The receivers' rows of a message that pass. Each is judged alone, as in the table of messages. */
export function rowsPassing(message) {
  const { agent, protocol, performative, fate, conversation, search, environment } = state.filters;
  if (
    (protocol && message.protocol !== protocol) ||
    (performative && message.performative !== performative) ||
    (conversation && message.conversation !== conversation)
  )
    return [];
  const found = !search || hasText(message);
  return message.rows.filter(
    (row) =>
      (environment || !row.outside || conversation || agent === ENVIRONMENT) &&
      (!agent || row.sender === agent || row.receiver === agent) &&
      (!fate || row.fate === fate) &&
      (found || bare(row.receiver).includes(soughtText())),
  );
}

export function passes(item) {
  if (item.is === "message") return rowsPassing(item).length > 0;
  const { agent, protocol, performative, fate, conversation, search, decisions } = state.filters;
  return (
    decisions &&
    !(protocol || performative || fate || conversation) &&
    (!agent || item.agent === agent) &&
    (!search || hasText(item))
  );
}
