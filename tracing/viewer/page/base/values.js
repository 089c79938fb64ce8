// A run's own values. They are shown as they were recorded, and never rounded.

import { isRecord } from "./lists.js";

/** A number with all its digits, which a double may not hold. */
export class Exact {
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:\d[\d.eE+-]*|Infinity)|NaN/g;

/** JSON, with an Exact for each number and a Map for each object. What is not JSON stays text. */
export function parseExact(text) {
  if (text == null) return null;
  const tagged = text.replace(TOKEN, (token) => (token[0] === '"' ? `"s${token.slice(1)}` : `"n${token}"`));
  try {
    return JSON.parse(tagged, (_, value) => {
      if (typeof value === "string") return value[0] === "n" ? new Exact(value.slice(1)) : value.slice(1);
      return isRecord(value) ? new Map(Object.entries(value).map(([key, item]) => [key.slice(1), item])) : value;
    });
  } catch {
    return text;
  }
}

export const isNested = (value) => value instanceof Map || Array.isArray(value);

/** What `parseExact` gave, on one line. */
export function brief(value, depth = 0) {
  if (!isNested(value)) return String(value);
  if (Array.isArray(value)) return `[${value.map((item) => brief(item, depth + 1)).join(", ")}]`;
  const fields = [...value].map(([key, item]) => `${key}: ${brief(item, depth + 1)}`);
  return depth ? `{${fields.join(", ")}}` : fields.join(", ");
}

/** A message's content or a decision's reasons, on one line. */
export function gist(item) {
  const text = item.content ?? item.reasons;
  item.gist ??= text == null ? "" : brief(parseExact(text));
  return item.gist;
}
