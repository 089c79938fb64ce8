// The lists, tables and controls that several views use.

import { html, useMemo, useState } from "../base/libraries.js";
import { byName } from "../base/lists.js";
import { clip, number, shortNames } from "../base/words.js";
import { selectItem } from "../store/moving.js";
import { setChoices, setFilters, state } from "../store/state.js";
import { useViewport, useVisible } from "./viewport.js";

const PAGE = 40;

export const Dot = ({ colour }) => html`<i class="dot" style=${{ background: colour }}></i>`;

/** The first of many items, and a button for more. */
export function useSome(items, first = PAGE) {
  const [count, setCount] = useState(first),
    left = items.length - count;
  const more =
    left > 0 &&
    html`<button class="link more" onClick=${() => setCount(Math.max(count * 5, 200))}>
    and ${number(left)} more</button>`;
  return [items.slice(0, count), more];
}

export function Some({ items, show, first }) {
  const [some, more] = useSome(items, first);
  return html`<ul class="plain">${some.map((item) => html`<li>${show(item)}</li>`)}</ul>${more}`;
}

export function marksOf(item) {
  const now = item.step <= state.step && state.step <= (item.last_step ?? item.step);
  return item === state.selected ? "selected" : now ? "now" : "";
}

/** A table of any length, of which only the rows in view exist. */
export function LongTable({ items, headings, widths, cells, empty }) {
  const ROW = 30;
  const [element, box] = useViewport();
  const visible = useVisible(element, box, items, ROW, ROW);
  const grid = { gridTemplateColumns: widths };
  state.listed = items;
  return html`<div class="scroller" ref=${element}>
    <div class="line heading" style=${grid}>${headings.map((text) => html`<span>${text}</span>`)}</div>
    <div style=${{ height: `${items.length * ROW}px`, position: "relative" }}>
      ${visible.map(
        (place) => html`
        <div key=${place} class="line item ${marksOf(items[place])}" onClick=${() => selectItem(items[place])}
          style=${{ ...grid, top: `${place * ROW}px` }}>
          ${cells(items[place]).map((cell) => html`<span>${cell}</span>`)}
        </div>`,
      )}
    </div>
    ${!items.length && html`<p class="empty">${empty}</p>`}
  </div>`;
}

export function Table({ headings, rows }) {
  const [some, more] = useSome(rows, 24);
  const kind = (cell) => (typeof cell === "number" || cell == null ? "number" : "");
  return html`<table>
    <thead><tr>${headings.map((text, n) => html`<th class=${kind(rows[0]?.[n])}>${text}</th>`)}</tr></thead>
    <tbody>${some.map(
      (row) =>
        html`<tr>${row.map(
          (cell) => html`
      <td class=${kind(cell)} title=${kind(cell) ? cell : null}>${kind(cell) ? number(cell) : cell}</td>`,
        )}</tr>`,
    )}</tbody>
  </table>${more}`;
}

/** A filter's menu. `options` should be the same list from one drawing to the next. */
export function Choice({ name, options }) {
  const value = state.filters[name];
  const listed = useMemo(() => {
    const names = [...new Set([value, ...options])].filter(Boolean).sort(byName),
      short = shortNames(names, 40);
    return names.map((option) => html`<option value=${option}>${short.get(option)}</option>`);
  }, [options, value]);
  return html`<select aria-label=${name} class=${value ? "set" : ""} value=${value}
    onChange=${(event) => setFilters({ [name]: event.target.value })}>
    <option value="">All ${name}s</option>${listed}</select>`;
}

export function AgentChoice() {
  const { overview, held } = state;
  return html`<${Choice} name="agent" options=${useMemo(() => [...overview.agents, ...held.agents], [overview, held])} />`;
}

/** A checkbox for one of the filters or choices. */
export function Switch({ label, name }) {
  const [values, set] = name in state.filters ? [state.filters, setFilters] : [state.choices, setChoices];
  return html`<label><input type="checkbox" checked=${values[name]}
    onChange=${(event) => set({ [name]: event.target.checked })} /> ${label}</label>`;
}

/** The filters that are in force and that the view has no control for, each with a way to lift it. */
export function Chips({ names }) {
  return names
    .filter((name) => state.filters[name])
    .map(
      (name) => html`
    <button class="set" title="Lift this filter" onClick=${() => setFilters({ [name]: "" })}>
      ${name}: ${clip(state.filters[name], 30)} ×</button>`,
    );
}
