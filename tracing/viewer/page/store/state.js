// The page's one state. Each of `runs` has an `overview`, and `held`, its window of loaded steps.

export const ENVIRONMENT = "environment";

export const state = {
  runs: [],
  side: 0,
  served: false,
  parting: null,
  tab: "messages",
  step: 0,
  selected: null,
  filters: null,
  noFilters: {
    agent: "",
    protocol: "",
    performative: "",
    fate: "",
    outcome: "",
    kind: "",
    conversation: "",
    search: "",
    environment: false,
    decisions: true,
  },
  choices: null,
  noChoices: { traffic: "0", following: false, curve: "", attribute: "", arrows: true, final: true },
  playing: false,
  speed: 4,
  notice: "",
  help: false,
  loading: false,
  // What the open view lists, for the up and down keys.
  listed: [],
  get run() {
    return this.runs[this.side];
  },
  get held() {
    return this.run.held;
  },
  get overview() {
    return this.run.overview;
  },
  /** The runs that the open view shows. */
  get shown() {
    return this.tab === "compare" ? this.runs : [this.run];
  },
};

const listeners = [];
let drawing = null;

export const onUpdate = (listener) => listeners.push(listener);

/** Change the state. The page is drawn once for all changes made together; this gives when. */
export function update(changes) {
  Object.assign(state, changes);
  drawing ??= Promise.resolve().then(() => {
    drawing = null;
    for (const listener of listeners) listener();
  });
  return drawing;
}

export const setFilters = (changes) => update({ filters: { ...state.filters, ...changes } });
export const setChoices = (changes) => update({ choices: { ...state.choices, ...changes } });
export const toggleAgent = (name) => setFilters({ agent: state.filters.agent === name ? "" : name });
