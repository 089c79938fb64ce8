// Metrics over time, and the agents' decisions.

import { colourAt, PALETTE } from "../base/colours.js";
import { html, useMemo } from "../base/libraries.js";
import { byName } from "../base/lists.js";
import { gist } from "../base/values.js";
import { clip, counted, number, shortNames, stepsFrom } from "../base/words.js";
import { Chart } from "../parts/chart.js";
import { AgentChoice, Choice, LongTable } from "../parts/widgets.js";
import { answerTo, holdsAll } from "../store/loading.js";
import { ENVIRONMENT, setChoices, state } from "../store/state.js";

const ALWAYS_DRAWN = 12;
const titleOf = ({ decided, name }) => (decided ? `decided ${name}` : name);
const averaging = (line, width) =>
  line.averaged &&
  (width > 1 ? `each point is a mean over ${number(width)} steps` : "several values in a step are shown as their mean");

/** A line for each of a few agents. Of many: their mean and spread, and the chosen one. */
function plotOf(curve, agent, finer) {
  const { spread, own } = curve;
  const lineOf = (each, colour, label) => ({ steps: each.step, values: each.value, colour, label });
  if (own.length <= PALETTE.length) {
    const few = own.toSorted((a, b) => byName(a.agent, b.agent)),
      short = shortNames(
        few.map((each) => each.agent),
        24,
      );
    const colourOf = (each, n) =>
      few.some((one) => one.agent === agent) && each.agent !== agent ? `${colourAt(n)}40` : colourAt(n);
    return {
      lines: few.map((each, n) =>
        lineOf(
          each,
          colourOf(each, n),
          [ENVIRONMENT, "clock"].includes(each.agent) && few.length === 1 ? "value" : short.get(each.agent),
        ),
      ),
      notes: [averaging({ averaged: few.some((each) => each.averaged) }, curve.own_width)],
    };
  }
  const edges = [
    ["high", "highest"],
    ["upper", "upper quartile"],
    ["lower", "lower quartile"],
    ["low", "lowest"],
  ];
  const lines = [
    ...edges.map(([column, label]) => ({ steps: spread.step, values: spread[column], label })),
    { steps: spread.step, values: spread.mean, label: "mean", colour: PALETTE[0] },
  ];
  const source = finer?.own.length ? finer : curve,
    chosen = source.own.find((each) => each.agent === agent);
  if (chosen) lines.push(lineOf(chosen, PALETTE[1], agent));
  const coarser = chosen && source.own_width !== curve.width && averaging(chosen, source.own_width);
  return {
    lines,
    bands: [
      { series: [1, 4], fill: "#0072b21c" },
      { series: [2, 3], fill: "#0072b238" },
    ],
    notes: [
      `the mean of ${counted(own.length, "agent")}, their middle half and their range`,
      averaging(spread, curve.width),
      coarser && `for ${agent}, ${coarser}`,
      agent && !chosen && `${agent} has none`,
    ],
  };
}

function Figure({ curve, heading }) {
  const { agent } = state.filters;
  const agents = state.served && agent && curve.own_width > curve.width ? answerTo("curves", { agent }) : null;
  const finer = agents?.find?.((each) => titleOf(each) === titleOf(curve));
  const { lines, bands, notes } = useMemo(() => plotOf(curve, agent, finer), [curve, agent, finer]);
  const left = curve.not_finite > 0 && `${counted(curve.not_finite, "value")} not finite, and left out`;
  return html`<figure><figcaption><b>${heading ?? curve.name}</b></figcaption>
    ${lines.length > 0 && html`<${Chart} lines=${lines} bands=${bands} last=${state.overview.last} />`}
    <p class="note">${[...notes, left].filter(Boolean).join("; ")}</p></figure>`;
}

function Curves() {
  const curves = answerTo("curves");
  if (!Array.isArray(curves)) return html`<p class="quiet">${curves?.problem ?? "Reading the whole run…"}</p>`;
  const drawn = curves.filter((curve) => !curve.decided).slice(0, ALWAYS_DRAWN);
  const others = curves.slice(drawn.length).sort((a, b) => a.decided - b.decided || byName(a.name, b.name));
  const chosen = others.find((curve) => titleOf(curve) === state.choices.curve) ?? others[0];
  const chooser =
    chosen &&
    html`<select aria-label="curve" value=${titleOf(chosen)} onChange=${(event) => setChoices({ curve: event.target.value })}>
    ${others.map((curve) => html`<option value=${titleOf(curve)}>${curve.name}</option>`)}</select>
    <span class="note"> one of ${number(others.length)} to choose from</span>`;
  return html`${drawn.map((curve) => html`<${Figure} key=${curve.name} curve=${curve} />`)}
    ${chosen && html`<${Figure} curve=${chosen} heading=${chooser} />`}
    ${!drawn.length && html`<p class="quiet">No metric was recorded over time. Agents and environments do that with record().</p>`}`;
}

export function Learning() {
  const { held, filters, run } = state;
  const kinds = useMemo(() => new Set(held.decisions.map((decision) => decision.kind)), [held]);
  const items = useMemo(
    () =>
      held.decisions.filter(
        (decision) =>
          (!filters.agent || decision.agent === filters.agent) && (!filters.kind || decision.kind === filters.kind),
      ),
    [held, filters],
  );
  return html`<div id="curves"><${Curves} /></div>
    <div class="tools">
      <${AgentChoice} /><${Choice} name="kind" options=${kinds} />
      <span class="count" id="shown">${counted(items.length, "decision")}${holdsAll(run) ? "" : ` in ${stepsFrom(held.first, held.last)}`}</span>
    </div>
    <${LongTable} items=${items} widths="0.6fr 0.9fr 1fr 6fr" headings=${["step", "agent", "kind", "reasons"]}
      cells=${(decision) => [number(decision.step), decision.agent, decision.kind, clip(gist(decision), 200)]}
      empty="No decision here. An agent records one with decided()." />`;
}
