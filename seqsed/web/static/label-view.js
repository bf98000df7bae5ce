// Drawing the labelling page.

import { $, coloured, hueOf, redraw, shortened, showTraining, viewer } from "./page.js";
import { element } from "./viewer.js";

/** @import { Answer, Span } from "./answers.js" */
/** @import { Training } from "./page.js" */

/**
 * @typedef {[label: string, count: number]} Class
 * @typedef {[onset: number, offset: number, label: string, confidence: number | null]} Proposed
 * @typedef {object} Status
 * @property {string} file
 * @property {string} project
 * @property {number} unsettled How many blank rows may be still to do.
 * @property {number} clips
 * @property {number} labelled
 * @property {Class[]} classes
 * @property {number} model How many have been loaded, so it changes with each new one.
 * @property {number} unranked
 * @property {[name: string, doubtOrFit: number | null][]} queue
 * @property {Training} training
 */

/**
 * @typedef {object} Clip
 * @property {string} name
 * @property {number} seconds 0 if there is no sound to label.
 * @property {Answer} answer
 * @property {{ times: Span[], fit: number } | null} [aligned]
 * @property {Proposed[] | null} [proposal]
 * @property {number | null} [caret] Counts the gaps and the labels in turn: odd is a label. Null is the end.
 * @property {number | null} [side] Of the selected event, the onset (0) or the offset (1) that keys move.
 */

const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];

/** @type {string[]} */
let names = [];

/**
 * Each class in turn takes the next free key, or its own name if that is a key. So keys never change.
 * @param {Class[]} classes
 */
export function keysOf(classes) {
  /** @type {Map<string, string>} */
  const keys = new Map();
  for (const [label] of classes) {
    const key = [label, ...KEYS].find((key) => KEYS.includes(key) && !keys.has(key));
    if (key) keys.set(key, label);
  }
  return keys;
}

/**
 * An exact name first, then those that start with the text, then those that hold it.
 * @param {Class[]} classes
 * @param {string} typed
 */
export function matching(classes, typed) {
  const text = typed.trim().toLowerCase();
  /** @param {Class} entry */
  const rank = ([label]) => (label === typed.trim() ? -1 : Math.min(1, label.toLowerCase().indexOf(text)));
  return classes.filter(([label]) => label.toLowerCase().includes(text)).sort((a, b) => rank(a) - rank(b));
}

/**
 * @param {Class[]} classes
 * @param {string} typed
 * @param {(label: string) => void} add
 */
export function showClasses(classes, typed, add) {
  names = classes.map(([label]) => label);
  const keys = new Map([...keysOf(classes)].map(([key, label]) => [label, key]));
  const text = typed.trim();
  redraw("classes", [classes, typed], () => {
    const buttons = matching(classes, typed).map(([label, count]) => {
      const key = keys.get(label);
      const hint = key ? [element("kbd", {}, key), " "] : [];
      const button = element(
        "button",
        { onclick: () => add(label), title: label },
        ...hint,
        element("span", {}, shortened(label, 24)),
        element("small", {}, `${count}`),
      );
      return coloured(button, hueOf(names, label));
    });
    if (text && !names.includes(text)) {
      buttons[0]?.prepend(element("kbd", {}, "Tab"), " ");
      buttons.unshift(
        element("button", { onclick: () => add(text) }, element("kbd", {}, "Enter"), ` Add the class “${text}”`),
      );
    }
    if (text) buttons[0].classList.add("first");
    return buttons.length ? buttons : [element("small", {}, "Press /, type a class's name, then Enter.")];
  });
}

/**
 * @param {Status} status
 * @param {string} current
 * @param {(name: string) => void} open
 */
export function showStatus(status, current, open) {
  Object.assign($("progress"), { max: status.clips, value: status.labelled });
  $("counted").textContent = `${status.labelled} of ${status.clips} labelled`;
  showTraining(status.training);
  $("question").hidden = !status.unsettled;
  const rows = `${status.unsettled} ${status.unsettled === 1 ? "row" : "rows"}`;
  $("blanks").textContent = `The table has ${rows} with no labels. What does that mean?`;
  const ranking = status.unranked ? `Clips that the model has yet to rank: ${status.unranked}` : "";
  $("ranking").textContent = status.model ? ranking : "Train to get proposals, boundaries and a ranking.";
  redraw("queue", [status.queue, current], () =>
    status.queue.map(([name, value]) => {
      const figure = element("small", {}, value !== null && value >= 0 && value <= 1 ? value.toFixed(2) : "");
      const properties = { className: name === current ? "current" : "", title: name, onclick: () => open(name) };
      return element("li", {}, element("button", properties, element("span", {}, name), figure));
    }),
  );
}

/**
 * @param {Clip} clip
 * @param {(caret: number) => void} moveCaret
 */
export function showAnswer(clip, moveCaret) {
  const { sequence, times } = clip.answer;
  const caret = clip.caret ?? 2 * (sequence?.length ?? 0);
  /** @type {(label: string, className?: string) => HTMLElement} */
  const chip = (label, className = "chip") =>
    coloured(element("span", { className, title: label }, shortened(label, 32)), hueOf(names, label));
  const parts = Array.from({ length: sequence?.length ? 2 * sequence.length + 1 : 0 }, (_, place) => {
    const state = place === caret ? " selected" : "";
    const part =
      place % 2 ? chip(sequence?.[place >> 1] ?? "", `chip${state}`) : element("span", { className: `gap${state}` });
    return Object.assign(part, { onclick: () => moveCaret(place) });
  });
  const hint = sequence
    ? "no events"
    : "Press a class's key for each sound, in order. Or drag over a sound first, to time it.";
  $("sequence").replaceChildren(...(parts.length ? parts : [element("small", {}, hint)]));
  parts[caret]?.scrollIntoView({ block: "nearest" });
  $("proposed").hidden = !clip.proposal;
  const proposed = clip.proposal?.map((event) => chip(event[2])) ?? [];
  $("proposal").replaceChildren(...(proposed.length ? proposed : [element("small", {}, "no events")]));
  $("fit").textContent = times ? "timed" : clip.aligned ? `fit ${clip.aligned.fit.toFixed(2)}` : "";

  const own = (times ?? clip.aligned?.times ?? []).map(([onset, offset], index) => {
    const [label, isSelected] = [sequence?.[index] ?? "", caret === 2 * index + 1];
    const handles = ["onset", "offset"].map((name, side) =>
      isSelected && side === clip.side ? `${name} picked` : name,
    );
    return { onset, offset, label, handles, className: isSelected ? "selected" : "" };
  });
  const marks = sequence
    ? own
    : (clip.proposal ?? []).map(([onset, offset, label]) => ({ onset, offset, label, className: "proposed" }));
  viewer.mark(marks.map((mark) => ({ ...mark, hue: hueOf(names, mark.label) })));
}
