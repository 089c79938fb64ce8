// Small tools for numbers and lists.

export const byName = new Intl.Collator("en", { numeric: true }).compare;
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const range = (from, to) => Array.from({ length: Math.max(0, to - from) }, (_, n) => from + n);
export const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
export const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
export const least = (values) => values.reduce((most, value) => Math.min(most, value), Infinity);

export function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The place of the first item at or after `step`, among items in order of step. */
export function firstFrom(items, step) {
  let low = 0,
    high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].step < step) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const inStep = (items, step) => items.slice(firstFrom(items, step), firstFrom(items, step + 1));
