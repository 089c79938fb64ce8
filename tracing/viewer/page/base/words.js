// Counts, measures and names, put into words.

import { grouped, largest, least, range } from "./lists.js";

/** A count in full, or a measure with all its whole digits and at least four figures. */
export function number(value) {
  if (value == null) return "–";
  return value.toLocaleString(
    "en",
    Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 },
  );
}

export function percent(share) {
  if (share == null) return "–";
  return share < 1 && share > 0.9999 ? "over 99.99%" : `${number(100 * share)}%`;
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const stepsFrom = (first, last) =>
  first === last ? `step ${number(first)}` : `steps ${number(first)} to ${number(last)}`;

/** Text cut to a length. A number is never cut among its whole digits, where it would pass for a smaller one. */
export function clip(text, length) {
  if (text.length <= length) return text;
  const kept = text.slice(0, length - 1),
    rest = text.slice(length - 1, length + 24);
  const misleads = /^\d*(\.\d*)?e[+-]?\d/.test(rest) || (/^\d/.test(rest) && !/\.\d*$/.test(kept));
  return `${misleads ? kept.replace(/-?[\d.]+$/, "") : kept}…`;
}

/** A short form of each name, in which they still differ. What they share is what is left out. */
export function shortNames(names, length) {
  const local = names.map((name) => name.split("@")[0] || name);
  // Another platform's names end in its address, which is left out where they differ without it.
  const plain = new Set(local).size === names.length ? local : names;
  const short = apart(plain, Math.max(length, 6));
  return new Map(names.map((name, n) => [name, short.get(plain[n])]));
}

function apart(names, length) {
  const short = new Map();
  const cut = (name) => (name.length > length ? `${name.slice(0, length - 1)}…` : name);
  for (const [head, alike] of grouped(names, cut)) {
    if (alike.length === 1) {
      short.set(alike[0], head);
      continue;
    }
    let shared = 0;
    while (alike.every((name) => name[shared] === alike[0][shared]) && shared < alike[0].length) shared++;
    const from = shared - Math.min(shared - 1, alike[0].slice(0, shared).match(/\d{0,4}$/)[0].length);
    const tails = alike.map((name) => name.slice(from)),
      ends = apart(tails, Math.max(5, length - 3));
    const room = Math.max(2, length - 1 - largest([...ends.values()].map((end) => end.length)));
    for (const [n, name] of alike.entries()) {
      short.set(name, `${name.slice(0, Math.min(room, from))}${room < from ? "…" : ""}${ends.get(tails[n])}`);
    }
  }
  return short;
}

function edits(a, b) {
  let row = range(0, b.length + 1);
  for (const [i, letter] of [...a].entries()) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (letter === b[j] ? 0 : 1)));
    row = next;
  }
  return row.at(-1);
}

/** The known name that this one may be a slip for. */
export function nearest(name, names, slips = 2) {
  const distances = names.map((each) => edits(String(name).slice(0, 40).toLowerCase(), each));
  return least(distances) <= slips ? names[distances.indexOf(least(distances))] : null;
}

export function unknownName(kind, name, names) {
  const meant = nearest(name, names);
  return `unknown ${kind} ${clip(JSON.stringify(name), 40)}; ${meant ? `did you mean "${meant}"?` : `choose from ${names.join(", ")}`}`;
}

/** The few letters that fit on an agent's mark. */
export const tagOf = (name) => String(name).match(/\d+$/)?.[0] ?? String(name).slice(0, 2);
