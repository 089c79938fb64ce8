// The view of one run's messages.

import { html, useEffect, useMemo, useState } from "../base/libraries.js";
import { counted, number, stepsFrom } from "../base/words.js";
import { Diagram, layOut } from "../parts/diagram.js";
import { MessageTools } from "../parts/tools.js";
import { ask, holdsAll } from "../store/loading.js";
import { state } from "../store/state.js";

/** How many pass the filters in the whole run, when a served page has only part of it loaded. */
function useWholeCount() {
  const { served, run, filters, overview } = state,
    [count, setCount] = useState(null);
  const partly = served && !holdsAll(run);
  useEffect(() => {
    setCount(null);
    if (!partly) return undefined;
    let wanted = true;
    const typing = setTimeout(() => ask("count", filters).then((found) => wanted && setCount(found)), 300);
    return () => {
      wanted = false;
      clearTimeout(typing);
    };
  }, [filters, overview, partly]);
  return count;
}

export function Messages() {
  const { run, held, filters } = state;
  const laidOut = useMemo(() => layOut(run), [held, filters]),
    whole = useWholeCount();
  const decisions =
    filters.search && whole?.decisions
      ? ` and ${counted(whole.decisions, held.states.size ? "other row" : "decision")}`
      : "";
  const where = holdsAll(run) ? "" : ` in ${stepsFrom(held.first, held.last)}`;
  return html`<${MessageTools}>
      <span class="count" id="shown">${counted(laidOut.messages, "message")}${where}
        ${whole && `; ${number(whole.messages)}${decisions} in the whole run`}</span>
    <//>
    <${Diagram} run=${run} ...${laidOut} />`;
}
