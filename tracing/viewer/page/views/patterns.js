// Who talks to whom, over the whole run or in the window at the time cursor.

import { INK, PALETTE } from "../base/colours.js";
import { html, useEffect, useState } from "../base/libraries.js";
import { byName, largest, range } from "../base/lists.js";
import { number, percent, shortNames } from "../base/words.js";
import { Chips, Switch, Table } from "../parts/widgets.js";
import { keyOf } from "../store/indexing.js";
import { answerTo } from "../store/loading.js";
import { goTo } from "../store/moving.js";
import { setChoices, state } from "../store/state.js";
import { Graph } from "./graph.js";

const measure = (name, value) => (name.endsWith("share") ? percent(value) : number(value));

function Matrix({ names, matrix }) {
  const most = largest(matrix.flat()) || 1,
    roomy = names.length <= 7;
  const order = range(0, names.length).sort((a, b) => byName(names[a], names[b]));
  const short = shortNames(names, 14);
  return html`<table id="matrix" class=${roomy ? "" : "tight"}>
    <tr><td></td>${order.map((to) => html`<th scope="col"><span>${short.get(names[to])}</span></th>`)}</tr>
    ${order.map(
      (from) =>
        html`<tr><th scope="row">${short.get(names[from])}</th>${order.map((to) => {
          const count = matrix[from][to],
            depth = count / most;
          return html`<td title="${names[from]} → ${names[to]}: ${number(count)}"
        style=${{ background: count ? `rgb(0 114 178 / ${0.08 + 0.92 * depth})` : "#f3f5f8", color: depth > 0.6 ? "white" : INK }}>
        ${roomy && count ? number(count) : ""}</td>`;
        })}</tr>`,
    )}
  </table>`;
}

/** A measure in each window, as bars that lead to it. */
function Shift({ name, windows, current, choose }) {
  const values = windows.map((span) => span.summary[name]),
    known = values.filter((value) => value != null);
  const low = Math.min(0, ...known),
    span = Math.max(0, ...known) - low || 1,
    y = (value) => 19 - (18 * (value - low)) / span;
  return html`<svg class="shift" width=${windows.length * 11} height="20">${values.map(
    (value, n) =>
      value != null &&
      html`
    <g onClick=${() => choose(windows[n])}>
      <title>steps ${number(windows[n].first)} to ${number(windows[n].last)}: ${measure(name, value)}</title>
      <rect x=${n * 11} width="11" height="20" fill="transparent" />
      <rect x=${n * 11} width="9" y=${Math.min(y(0), y(value))} height=${Math.max(1, Math.abs(y(0) - y(value)))}
        fill=${windows[n] === current ? PALETTE[0] : "#b6c2d1"} /></g>`,
  )}</svg>`;
}

function Measures({ found, span, current, choose }) {
  const rows = Object.entries(span.summary).filter(([name]) => found.whole.summary[name] != null);
  return html`<table id="measures">
    <thead><tr><th>measure</th><th class="number">value</th><th>window by window</th><th class="note">Fractions are rounded to four figures. Point at one for all.</th></tr></thead>
    <tbody>${rows.map(
      ([
        name,
        value,
      ]) => html`<tr><td>${name.replaceAll("_", " ")}</td><td class="number" title=${value}>${measure(name, value)}</td>
      <td><${Shift} name=${name} windows=${found.windows} current=${current} choose=${choose} /></td>
      <td class="quiet">${state.overview.measures[name]}</td></tr>`,
    )}</tbody></table>`;
}

function PatternTables({ span }) {
  const table = (title, rows, keys, wide) => html`<section class=${wide ? "wide" : ""}><h3>${title}</h3>
    <${Table} headings=${keys.map((key) => key.replaceAll("_", " "))} rows=${rows.map((row) => keys.map((key) => (key === "share" ? percent(row[key]) : key === "protocol" ? (row[key] ?? "none") : row[key])))} /></section>`;
  return [
    table(
      span.variants.length < span.summary.variants
        ? `The commonest ${span.variants.length} of ${number(span.summary.variants)} variants`
        : "Variants",
      span.variants,
      ["conversations", "share", "protocol", "variant"],
      true,
    ),
    table("Performatives", span.performatives, ["performative", "messages", "bytes", "lost"]),
    table("Outcomes", span.outcomes, ["protocol", "outcome", "conversations", "share"]),
    table(
      "Protocols",
      span.protocols,
      [
        "protocol",
        "messages",
        "bytes",
        "lost",
        "conversations",
        "messages_per_conversation",
        "latency_mean",
        "latency_p95",
      ],
      true,
    ),
    table(
      `Agents${span.estimated ? " (betweenness is estimated)" : ""}`,
      span.agents,
      ["agent", "sent", "received", "degree", "betweenness", "community"],
      true,
    ),
  ];
}

export function Patterns() {
  const { traffic, following } = state.choices;
  const found = answerTo("patterns", { environment: traffic === "1" ? 1 : 0 });
  const [chosen, setChosen] = useState(null);
  useEffect(() => setChosen(null), [state.step, traffic]);
  const current = chosen ?? found?.windows?.find(({ first, last }) => first <= state.step && state.step <= last);
  const span = (following && current) || found?.whole;
  // A saved file may not hold a window's steps, and then the cursor stays where it is.
  const choose = (window) => {
    setChoices({ following: true });
    setChosen(window);
    if (state.served || (state.held.first <= window.first && window.first <= state.held.last)) goTo(window.first);
  };
  state.listed = [];
  const names = span?.agents.slice(0, span.matrix.length).map(({ agent }) => agent);
  return html`<div class="tools">
      <select id="traffic" aria-label="traffic" value=${traffic} onChange=${(event) => setChoices({ traffic: event.target.value })}>
        <option value="0">Talk between agents</option><option value="1">The environment's traffic</option></select>
      <${Switch} label="Only the window at the cursor" name="following" /><${Chips} names=${["agent"]} />
      <span class="count" id="shown">${span && `steps ${number(span.first)} to ${number(span.last)}`}</span>
    </div>
    <div class="scroller">${
      !found?.whole?.agents.length
        ? html`<p class="empty">${span ? "There are no such messages in this run." : (found?.problem ?? "Measuring the whole run…")}</p>`
        : html`<div id="patterns">
        ${
          names.length === 0
            ? html`<p class="empty wide">There are no such messages in these steps.</p>`
            : html`
          <section class=${span.agents.length > 12 ? "wide" : ""}><${Graph} key=${keyOf(traffic, span.first, span.last)} span=${span} /></section>
          <section class=${span.agents.length > 12 ? "wide" : ""}>
            <h3>From each row to each column${span.agents.length > names.length && `: the busiest ${names.length} of ${number(span.agents.length)}`}</h3>
            <${Matrix} names=${names} matrix=${span.matrix} /></section>`
        }
        <section class="wide"><${Measures} found=${found} span=${span} current=${current} choose=${choose} /></section>
        <${PatternTables} span=${span} />
      </div>`
    }</div>`;
}
