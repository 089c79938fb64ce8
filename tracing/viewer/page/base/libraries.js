// The libraries in vendor/. Users' text reaches the page only as text nodes and attribute values.

export const html = globalThis.htm.bind(globalThis.preact.h);
export const { render } = globalThis.preact;
export const { useEffect, useLayoutEffect, useMemo, useRef, useState } = globalThis.preactHooks;
export const { d3, uPlot } = globalThis;
