const SVG = "http://www.w3.org/2000/svg";
const CIRCLE = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

/** Strokes on a grid of 24. */
const PATHS = {
  alert: `${CIRCLE}M12 7.5v5.5M12 16.5v.01`,
  bell: "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10.5 21h3",
  book: "M12 6.5C10 5 7 4.5 3.5 5v13.5c3.5-.5 6.5 0 8.5 1.5c2-1.5 5-2 8.5-1.5V5C17 4.5 14 5 12 6.5V20",
  calendar:
    "M6 5h12a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2M4 10h16M8 3v4M16 3v4",
  chart: "M5 20v-7M12 20V4M19 20V9",
  check: `${CIRCLE}M8 12.5l2.7 2.7L16 9.5`,
  clock: `${CIRCLE}M12 7v5l3 2`,
  history: "M4.5 9A8 8 0 1 1 4 13M4 4v5h5M12 8v4.5l3 1.5",
  key: "M3 16a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M10.8 12.7L20 3.5M16.5 7l3 3",
  leave: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4l-4 4",
  list: "M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5",
  people:
    "M5.5 8a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M3 20a6 6 0 0 1 12 0M16 4.7a3.5 3.5 0 0 1 0 6.6M18 15a6 6 0 0 1 3 5",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7l4 14l3-7h4",
  retry: "M4.5 9A8 8 0 1 1 4 13M4 4v5h5",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4.5 4.5",
  send: "M20.5 3.5L10.5 13.5M20.5 3.5l-6 17l-4-7l-7-4z",
  sliders: "M4 7h9M17 7h3M15 4.5v5M4 17h3M11 17h9M9 14.5v5",
  stop: `${CIRCLE}M5.7 5.7l12.6 12.6`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
