// What both pages do alike. Names of files and classes only ever become text nodes.

import { address, call, causeOf } from "./server.js";
import { element, Viewer } from "./viewer.js";

/** @import { Saver } from "./server.js" */
/** @import { Source, View } from "./viewer.js" */
/** @typedef {{ state: "idle" | "running" | "done" | "failed", text: string, percent: number | null }} Training */

const POLL_MS = 1000;
const SOUND_SECONDS = 30;
const KEPT_PICTURES = 24;
const GOLDEN_ANGLE = 137.5;

/** @param {string} id */
export const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ ($(id));
export const viewer = new Viewer($("viewer"));

/** @type {Map<string, string>} By what they are about, the messages that still hold. */
const messages = new Map();

/**
 * A message lasts until its source says otherwise: the next action, poll or picture.
 * @param {string} text
 * @param {"action" | "poll" | "picture" | "clip"} [source]
 */
export function tell(text, source = "action") {
  messages.set(source, text);
  $("message").textContent = [...new Set(messages.values())].filter(Boolean).join(" ");
}

/** @param {string} text Of something that went well. */
export const note = (text) => ($("note").textContent = text);

viewer.onPicture = (error) => tell(error ? causeOf(error) : "", "picture");

/** @type {Promise<unknown>} */
let turn = Promise.resolve();

/**
 * Actions run in turn, so that a key pressed just after Enter goes to the next clip.
 * @param {() => unknown} action
 */
export function act(action) {
  turn = turn
    .then(() => (tell(""), note(""), action()))
    .catch((error) => tell(causeOf(error), error instanceof TypeError ? "poll" : "action"));
}

/** @param {() => Promise<unknown>} refresh */
export function poll(refresh) {
  const once = () =>
    refresh().then(
      () => (tell("", "poll"), messages.get("picture") ? viewer.look({}) : undefined),
      (error) => tell(causeOf(error), "poll"),
    );
  setInterval(() => document.hidden || once(), POLL_MS);
}

/** @param {Record<string, () => unknown>} actions By each button's `data-key`. */
export function wireButtons(actions, run = act) {
  addEventListener("click", (event) => {
    const button = /** @type {Element} */ (event.target).closest("button");
    if (button?.dataset.key) run(actions[button.dataset.key]);
    // After a click, Space and Enter should still play and go on.
    if (event.detail) button?.blur();
  });
}

/**
 * Whether a key belongs to the control that has the focus. Escape gives the keys back to the page.
 * @param {KeyboardEvent} event
 */
export function isForControl(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (document.querySelector("dialog[open]")) return true;
  if (event.key === "Escape") target.blur();
  const isNavigation = event.key.length > 1 || event.key === " ";
  return (
    target.matches("input[type=text]") ||
    (target.matches("select") && isNavigation) ||
    (target.matches("button") && [" ", "Enter"].includes(event.key))
  );
}

/** @type {Map<string, Promise<string>>} */
const pictures = new Map();

/**
 * A recording on the server, for the viewer.
 * @param {string} name
 * @returns {Promise<Source>}
 */
export async function recording(name) {
  const { seconds, topHz } = await call("recording", { name });
  return {
    whole: { start: 0, end: seconds, low: 0, high: topHz },
    async picture(view, width, height) {
      // Rounded, so that a picture that was loaded ahead is found again.
      const [start, end, low, high] = [view.start, view.end, view.low, view.high].map((edge) => edge.toFixed(6));
      const query = { name, start, end, low, high, width, height };
      const key = JSON.stringify(query);
      if (!pictures.has(key)) {
        pictures.set(key, call("picture", query).then(URL.createObjectURL));
        pictures.get(key)?.catch(() => pictures.delete(key));
      }
      const url = await /** @type {Promise<string>} */ (pictures.get(key));
      for (const [old, promised] of [...pictures].slice(0, -KEPT_PICTURES)) {
        if (old !== key && pictures.delete(old)) promised.then(URL.revokeObjectURL, () => {});
      }
      return { url, view };
    },
    sound(view, slowdown) {
      const end = Math.min(view.end, view.start + SOUND_SECONDS / slowdown);
      return { url: address("sound", { name, ...view, end, slowdown }), start: view.start, end, slowdown };
    },
  };
}

/**
 * Only a head start: what fails to load says so when it is opened.
 * @param {string} name
 * @param {(whole: View) => View} viewOf
 */
export function preload(name, viewOf) {
  const { clientWidth, clientHeight } = viewer.stage;
  recording(name)
    .then((source) => source.picture(viewOf(source.whole), clientWidth, clientHeight))
    .catch(() => {});
}

export const forgetPictures = () => pictures.clear();

/**
 * Cut in the middle, since long names often differ only at their ends.
 * @type {(name: string, most: number) => string}
 */
export const shortened = (name, most) =>
  name.length > most ? `${name.slice(0, most / 2)}…${name.slice(1 - most / 2)}` : name;

/** @type {(classes: string[], label: string) => number} */
export const hueOf = (classes, label) => (200 + classes.indexOf(label) * GOLDEN_ANGLE) % 360;

/**
 * @param {HTMLElement} made
 * @param {number} hue
 */
export function coloured(made, hue) {
  made.style.setProperty("--hue", String(hue));
  return made;
}

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Redraws only on a change, so that polling does not take a button from under the pointer.
 * @param {string} id
 * @param {unknown} content
 * @param {() => Node[]} make
 */
export function redraw(id, content, make) {
  if (drawn.get(id) !== JSON.stringify(content)) $(id).replaceChildren(...make());
  drawn.set(id, JSON.stringify(content));
}

/** @type {string | null} A failure is shown until the user does something else. */
let dismissed = null;
addEventListener("keydown", () => $("training").className && (dismissed = $("training").title), { capture: true });

/** @param {Training} training */
export function showTraining({ state, text, percent }) {
  if (state !== "failed") dismissed = null;
  const className = state === "failed" && text !== dismissed ? "bad" : "";
  Object.assign($("training"), { textContent: text, title: text, className });
  $("trained").hidden = $("cancel").hidden = state !== "running";
  if (percent === null) $("trained").removeAttribute("value");
  else $("trained").setAttribute("value", String(percent));
}

/**
 * @param {Saver<any>} saver
 * @param {string} file
 */
export function showSaving(saver, file) {
  const waiting = saver.trouble ? `Not saved yet: ${saver.trouble}. Keep this tab open.` : "Saving";
  $("saved").textContent = saver.pending.length ? waiting : `Saved to ${file}`;
  $("saved").className = saver.trouble ? "bad" : "";
  $("aside").hidden = !saver.setAside.size;
  redraw("aside", [...saver.setAside], () => [...saver.setAside.values()].map((text) => element("div", {}, text)));
}
