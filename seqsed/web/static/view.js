// Drawing the page. Names of files and classes only ever become text nodes.

/** @import { Aligned, Answer, Class, Proposed, Saver, Status } from "./server.js" */

/**
 * @typedef {object} Clip
 * @property {string} name
 * @property {number} seconds 0 if there is no sound to label.
 * @property {Answer} answer
 * @property {Aligned | null} [aligned]
 * @property {Proposed[] | null} [proposal]
 * @property {string} [fault] Why it cannot be read.
 * @property {string} [picture]
 * @property {string} [sound]
 */

/**
 * A handle's `edge` counts along the answer's onsets and offsets.
 * @typedef {{ edge?: number }} Handle
 */

/**
 * The elements of index.html that are used as more than an HTMLElement.
 * @typedef {object} Controls
 * @property {HTMLSelectElement} order
 * @property {HTMLInputElement} search
 * @property {HTMLImageElement} picture
 * @property {HTMLProgressElement} trained
 */

const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
const GOLDEN_ANGLE = 137.5;

/**
 * @template {string} Id
 * @param {Id} id
 */
export const $ = (id) =>
  /** @type {Id extends keyof Controls ? Controls[Id] : HTMLElement} */ (document.getElementById(id));

/** @type {Map<string, number>} */
let hues = new Map();

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Partial<HTMLElement> & Handle} properties
 * @param {...(Node | string)} children
 */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {HTMLElement} made
 * @param {string} label
 */
function coloured(made, label) {
  made.style.setProperty("--hue", String(hues.get(label) ?? 0));
  return made;
}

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

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Redraws only on a change, so that polling does not take a button from under the pointer.
 * @param {string} id
 * @param {unknown} content
 * @param {() => Node[]} make
 */
function redraw(id, content, make) {
  if (drawn.get(id) !== JSON.stringify(content)) $(id).replaceChildren(...make());
  drawn.set(id, JSON.stringify(content));
}

/**
 * @param {Class[]} classes
 * @param {string} typed
 * @param {(label: string) => void} add
 */
export function showClasses(classes, typed, add) {
  hues = new Map(classes.map(([label], index) => [label, (200 + index * GOLDEN_ANGLE) % 360]));
  const keys = new Map([...keysOf(classes)].map(([key, label]) => [label, key]));
  const text = typed.trim();
  redraw("classes", [classes, typed], () => {
    const buttons = matching(classes, typed).map(([label, count]) => {
      const key = keys.get(label);
      const hint = key ? [element("kbd", {}, key), " "] : [];
      const button = element("button", { onclick: () => add(label) }, ...hint, label, element("small", {}, `${count}`));
      return coloured(button, label);
    });
    if (text && !hues.has(text)) {
      buttons[0]?.prepend(element("kbd", {}, "Tab"), " ");
      buttons.unshift(element("button", { onclick: () => add(text) }, element("kbd", {}, "Enter"), ` Add “${text}”`));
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
  const { state, text, percent } = status.training;
  Object.assign($("training"), { textContent: text, title: text, className: state === "failed" ? "bad" : "" });
  $("trained").hidden = state !== "running";
  if (percent === null) $("trained").removeAttribute("value");
  else $("trained").value = percent;
  $("nudging").hidden = !status.model;
  const ranking = status.unranked ? `The model has ${status.unranked} clips left to rank.` : "";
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
 * @param {Saver} saver
 * @param {string} file
 */
export function showSaving(saver, file) {
  const waiting = saver.trouble ? `Not saved yet: ${saver.trouble}. Keep this tab open.` : "Saving";
  $("saved").textContent = saver.pending.length ? waiting : `Saved to ${file}`;
  $("saved").className = saver.trouble ? "bad" : "";
  $("aside").hidden = !saver.setAside.size;
  redraw("aside", [...saver.setAside], () => [...saver.setAside.values()].map((text) => element("div", {}, text)));
}

/** @param {number} count */
export function showQuestion(count) {
  $("question").hidden = !count;
  $("blanks").textContent = `The table has ${count} ${count === 1 ? "row" : "rows"} with no labels. What does that mean?`;
}

/** @param {Clip} clip */
export function showClip(clip) {
  $("name").textContent = clip.name;
  $("picture").hidden = !clip.picture;
  if (clip.picture) $("picture").src = clip.picture;
  const ticks = clip.seconds ? [0, 1, 2, 3, 4, 5] : [];
  $("axis").replaceChildren(...ticks.map((n) => element("span", {}, `${((clip.seconds * n) / 5).toFixed(1)} s`)));
}

/**
 * @param {Clip} clip
 * @param {number | null} picked
 */
export function showAnswer(clip, picked) {
  /** @type {(labels: string[] | null | undefined, none?: string) => HTMLElement[]} */
  const chips = (labels, none = "") =>
    labels?.length
      ? labels.map((label) => coloured(element("span", { className: "chip" }, label), label))
      : [element("small", {}, labels ? "no events" : none)];
  const { sequence, times } = clip.answer;
  $("sequence").replaceChildren(...chips(sequence, "Press a class's key for each sound, in order."));
  $("sequence").lastElementChild?.scrollIntoView({ block: "nearest" });
  $("proposed").hidden = !clip.proposal;
  $("proposal").replaceChildren(...chips(clip.proposal?.map((event) => event[2])));
  $("fit").textContent = times ? "timed" : clip.aligned ? `fit ${clip.aligned.fit.toFixed(2)}` : "";

  const spans = times ?? clip.aligned?.times ?? [];
  const placed = sequence && spans.map((span, index) => /** @type {const} */ ([...span, sequence[index]]));
  const boxes = (placed ?? clip.proposal ?? []).map(([onset, offset, label], index) => {
    const box = element("div", { className: sequence ? "event" : "event proposed" }, element("span", {}, label));
    for (const [side, name] of sequence ? ["onset", "offset"].entries() : []) {
      const edge = 2 * index + side;
      box.append(element("div", { className: `handle ${name}${edge === picked ? " picked" : ""}`, edge }));
    }
    box.style.left = `${(100 * onset) / clip.seconds}%`;
    box.style.width = `${(100 * (offset - onset)) / clip.seconds}%`;
    return coloured(box, label);
  });
  $("events").replaceChildren(...boxes);
}

/**
 * @param {number} seconds
 * @param {number} length
 */
export function showPlayhead(seconds, length) {
  $("playhead").style.left = `${length ? (100 * seconds) / length : 0}%`;
  $("clock").textContent = length ? `${seconds.toFixed(1)} / ${length.toFixed(1)} s` : "";
}
