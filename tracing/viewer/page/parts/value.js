// A run's own value in a panel, exactly as it was recorded.

import { html, useState } from "../base/libraries.js";
import { brief, Exact, isNested } from "../base/values.js";
import { clip, counted } from "../base/words.js";
import { Some, useSome } from "./widgets.js";

const LONG_TEXT = 4000,
  MOST_BARS = 40;

/** A name that wraps between its words, where it has to. */
const breakable = (name) => name.split(/(?<=[_.])/).map((word) => [word, html`<wbr />`]);

/** Numbers side by side, as bars from zero. */
function Bars({ entries }) {
  const values = entries.map(([, value]) => Number(value.text));
  const low = Math.min(0, ...values),
    span = Math.max(0, ...values) - low || 1,
    best = Math.max(...values);
  return html`<div class="bars">${entries.map(
    ([name, { text }], n) => html`
    <span>${name}</span>
    <span class="track"><i class=${values[n] === best ? "best" : ""} style=${{
      marginLeft: `${(100 * (Math.min(values[n], 0) - low)) / span}%`,
      width: `${(100 * Math.abs(values[n])) / span}%`,
    }}></i></span>
    <span class="number">${text}</span>`,
  )}</div>`;
}

function Text({ text, length }) {
  const [whole, setWhole] = useState(false);
  if (whole || text.length <= length) return text;
  return html`${clip(text, length)} <button class="link" onClick=${() => setWhole(true)}>all ${counted(text.length, "character")}</button>`;
}

function Fields({ entries, ...rest }) {
  const [some, more] = useSome(entries, 60);
  return html`<dl>${some.map(
    ([key, item]) => html`<dt>${breakable(key)}</dt>
    <dd class=${item instanceof Map || (rest.bars && isWeighed(item)) ? "below" : ""}><${Value} value=${item} ...${rest} /></dd>`,
  )}</dl>${more}`;
}

function isWeighed(value) {
  const items = isNested(value) ? [...value.values()] : [];
  // A pair is more likely a place than two things weighed.
  return (
    items.length > (Array.isArray(value) ? 2 : 1) &&
    items.length <= MOST_BARS &&
    items.every((item) => item instanceof Exact)
  );
}

/** What `parseExact` gave. With `bars`, numbers that were weighed against each other are drawn. */
export function Value({ value, bars, length = LONG_TEXT, depth = 0 }) {
  if (bars && depth > 0 && isWeighed(value)) return html`<${Bars} entries=${[...value.entries()]} />`;
  if (value instanceof Map && value.size && depth < 4)
    return html`<${Fields} entries=${[...value]} bars=${bars} length=${length} depth=${depth + 1} />`;
  if (Array.isArray(value) && value.some((item) => item instanceof Map)) {
    return html`<${Some} items=${value} show=${(item) => html`<${Text} text=${brief(item, 1)} length=${400} />`} />`;
  }
  return html`<${Text} text=${brief(value, 1)} length=${length} />`;
}
