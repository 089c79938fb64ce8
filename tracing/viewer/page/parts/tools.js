// The filters of the views that show messages.

import { html, useMemo } from "../base/libraries.js";
import { holdsAll } from "../store/loading.js";
import { findNext } from "../store/searching.js";
import { setChoices, setFilters, state } from "../store/state.js";
import { attributesOf, shownAttribute } from "../store/watched.js";
import { AgentChoice, Chips, Choice, Switch } from "./widgets.js";

const FATES = ["delivered", "late", "duplicate", "dead-letter", "down", "dropped", "pending"];

function Search() {
  const onKeyDown = (event) => {
    if (event.key === "Enter") findNext(event.shiftKey);
    if (event.key === "Escape") setFilters({ search: "" });
  };
  return html`<input id="search" type="search" placeholder="Search" aria-label="search" value=${state.filters.search}
      class=${state.filters.search ? "set" : ""} onInput=${(event) => setFilters({ search: event.target.value })} onKeyDown=${onKeyDown} />
    ${
      state.filters.search &&
      html`<button aria-label="previous match" onClick=${() => findNext(true)}>↑</button>
      <button aria-label="next match" onClick=${() => findNext(false)}>↓</button>`
    }`;
}

export function MessageTools({ children }) {
  const { held, overview } = state;
  const watched = attributesOf(state.run);
  const options = useMemo(() => {
    const partly = !holdsAll(state.run),
      moves = partly ? overview.protocols.flatMap(([, own]) => own) : [];
    return {
      protocols: new Set([...held.sent.map((message) => message.protocol), ...(partly ? overview.used : [])]),
      performatives: new Set([...held.sent.map((message) => message.performative), ...moves.map((move) => move[2])]),
      fates: partly ? FATES : new Set(held.rows.map((row) => row.fate)),
    };
  }, [held]);
  return html`<div class="tools">
    <${Search} /><${AgentChoice} />
    <${Choice} name="protocol" options=${options.protocols} />
    <${Choice} name="performative" options=${options.performatives} />
    <${Choice} name="fate" options=${options.fates} />
    <${Switch} label="Environment" name="environment" />
    ${(held.decisions.length + held.calls.length > 0 || watched.length > 0 || !state.filters.decisions) && html`<${Switch} label=${held.calls.length ? (watched.length ? "Decisions, calls and changes" : "Decisions and calls") : watched.length ? "Decisions and changes" : "Decisions"} name="decisions" />`}
    ${
      watched.length > 0 &&
      html`<select aria-label="watched" value=${shownAttribute(state.run)} onChange=${(event) => setChoices({ attribute: event.target.value })}>
      ${watched.map((name) => html`<option value=${name}>Colour by ${name}</option>`)}</select>`
    }
    <${Chips} names=${["conversation"]} />${children}
  </div>`;
}
