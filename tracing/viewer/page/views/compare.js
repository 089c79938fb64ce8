// Two runs side by side, step against step, with what only one of them has marked.

import { html, useMemo, useRef } from "../base/libraries.js";
import { grouped, inStep, largest, least } from "../base/lists.js";
import { counted, number, stepsFrom } from "../base/words.js";
import { Diagram, layOut } from "../parts/diagram.js";
import { MessageTools } from "../parts/tools.js";
import { keyOf } from "../store/indexing.js";
import { holdsAll } from "../store/loading.js";
import { goToParting } from "../store/moving.js";
import { state } from "../store/state.js";
import { hasWorld, World } from "./world.js";

function likeness(item) {
  if (item.is === "decision") return keyOf(item.agent, item.kind, item.reasons);
  if (item.is !== "message") return item.words ?? item.is;
  // Not the id, since one more message would make all its sender's later ones differ.
  const fates = item.rows.map((row) => [row.receiver, row.fate, row.delay, row.content]);
  return keyOf(item.sender, item.performative, item.protocol, item.reply_by, item.content_type, fates);
}

/** One step's rows in pairs. Equal ones are level, and what lies between them is set side by side. */
function paired(ours, theirs) {
  const waiting = grouped(theirs.keys(), (place) => likeness(theirs[place])),
    pairs = [],
    unlike = [];
  let mine = 0,
    other = 0;
  const fill = (myEnd, otherEnd) => {
    while (mine < myEnd || other < otherEnd)
      pairs.push([mine < myEnd ? ours[mine++] : null, other < otherEnd ? theirs[other++] : null]);
  };
  for (const [place, item] of ours.entries()) {
    const match = waiting.get(likeness(item))?.shift();
    if (match === undefined) unlike.push(item);
    else if (match >= other) {
      fill(place, match);
      fill(place + 1, match + 1);
    }
  }
  fill(ours.length, theirs.length);
  return { pairs, unlike: [...unlike, ...[...waiting.values()].flat().map((place) => theirs[place])] };
}

function align() {
  const { runs } = state,
    sides = runs.map(layOut),
    rows = [[], []],
    unlike = new Set();
  // Only steps that both have loaded can be compared. A run that has ended has all its later steps.
  const first = largest(runs.map(({ held, overview }) => (overview.last < state.step ? 0 : held.first)));
  const last = least(runs.map(({ held, overview }) => (held.last >= overview.last ? Infinity : held.last)));
  const steps = [...new Set(sides.flatMap((side) => side.rows.map(({ step }) => step)))];
  for (const step of steps.filter((each) => first <= each && each <= last).sort((a, b) => a - b)) {
    const both = sides.map((side) => inStep(side.rows, step));
    const heading = both.map((own) => own[0]).find((item) => item?.is === "step");
    const found = paired(...both.map((own) => own.filter((item) => item.is !== "step")));
    for (const item of found.unlike) unlike.add(item);
    for (const pair of heading ? [[heading, heading], ...found.pairs] : found.pairs) {
      for (const side of [0, 1]) rows[side].push(pair[side] ?? { is: "gap", step });
    }
  }
  for (const [n, { held }] of runs.entries()) unlike.add(held.messages.get(state.parting?.ids[n]));
  const lanes = [...new Set(sides.flatMap((side) => side.lanes))];
  return sides.map((side, n) => ({ ...side, rows: rows[n], lanes, unlike }));
}

export function Compare() {
  const { runs, filters, parting } = state,
    element = useRef(),
    echo = useRef();
  const sides = useMemo(align, [runs[0].held, runs[1].held, filters]);
  const together = ({ target }) => {
    if (echo.current === target) {
      echo.current = null;
      return;
    }
    const other = [...element.current.querySelectorAll(".diagram")].find((each) => each !== target);
    const before = [other.scrollLeft, other.scrollTop];
    other.scrollTo(target.scrollLeft, target.scrollTop);
    if (before[0] !== other.scrollLeft || before[1] !== other.scrollTop) echo.current = other;
  };
  const partly = runs.some(({ held }) => held.skip || held.rest)
    ? " Only part of this step is loaded, so the marks may be too many."
    : "";
  return html`<${MessageTools} />
    <p class="banner" id="parting">${
      parting
        ? html`<button class="link" onClick=${goToParting}>The runs part in step ${number(parting.step)}.</button>
        ${parting.columns.length > 0 && ` Their messages differ in ${parting.columns.join(", ").replaceAll("_", " ")}.`}
        ${" "}A marked row has no equal in the other run's step.${partly}`
        : "The two runs have the same messages."
    }</p>
    <div id="compare" ref=${element}>${runs.map(
      (run, n) => html`<section>
      <h3><b>${"AB"[n]}</b> ${run.overview.name} · ${counted(sides[n].messages, "message")}
        ${holdsAll(run) ? "" : ` in ${stepsFrom(run.held.first, run.held.last)}`}
        ${state.step > run.overview.last && ` · ended in step ${number(run.overview.last)}`}</h3>
      ${hasWorld(run) && html`<${World} run=${run} />`}
      <${Diagram} run=${run} ...${sides[n]} narrowest=${76} onScroll=${together} /></section>`,
    )}</div>`;
}
