// The review page: one detection at a time, and one key for each decision.

import {
  $,
  act,
  coloured,
  field,
  forgetPictures,
  hueOf,
  isForControl,
  note,
  poll,
  preload,
  recording,
  redraw,
  shortened,
  showSaving,
  showTraining,
  tell,
  viewer,
  wireButtons,
} from "./page.js";
import { call, Refusal, Saver } from "./server.js";
import { clockTime, element, keyOf } from "./viewer.js";

/** @import { Training } from "./page.js" */
/** @import { View } from "./viewer.js" */

/**
 * A detection's key is this, as JSON.
 * @typedef {[name: string, onset: number, offset: number, label: string]} Detection
 * @typedef {{ status: "confirmed" | "absent" | "unsure" | null, label: string | null }} Decision
 * @typedef {{ label: string, detections: number, reviewed: number, sampled: number, right: number, interval: number[] }} Tally
 * @typedef {{ file: string, project: string, classes: string[], tallies: Tally[], queue: string[], training: Training,
 *   comparison: Record<string, string | number>[] }} Status
 */

// On each side of a detection: so many times its length, within these limits in seconds.
const CONTEXT = { share: 3, least: 0.15, most: 3 };
const KEYS = [..."1234567890"];

/** @type {Pick<Status, "file" | "classes" | "queue">} */
let status = { file: "", classes: [], queue: [] };
/** @type {{ key: string, decision: Decision } | null} */
let shown = null;
// A key counts only for the detection that was on screen when it was pressed.
let moving = 0;
// Whether the next detection failed to come, as when the server is away.
let isStuck = false;
/** @type {string[]} */
const visited = [];
/** @type {{ key: string, decision: Decision }[]} */
const undoable = [];

/** @type {(key: string) => Detection} */
const parsed = JSON.parse;
/** @param {Decision} decision */
const worded = ({ status, label }) =>
  label ? `renamed to ${label}` : status === "absent" ? "rejected" : (status ?? "");

/** @type {Saver<Decision>} */
const saver = new Saver({
  stored: "undecided",
  describe: ({ name, after }) => `${parsed(name)[0]} at ${clockTime(parsed(name)[1])} (${worded(after) || "undone"})`,
  onChange: () => showSaving(saver, status.file),
  onOverruled(key, decision) {
    if (shown?.key === key) showDecision(decision);
    const [name, onset] = parsed(key);
    saver.setAside.set(
      key,
      `${name} at ${clockTime(onset)} was ${worded(decision) || "undone"} in another tab, and stays so.`,
    );
  },
});

/** @type {(key: string, whole: View) => View} */
function viewOf(key, whole) {
  const [, onset, offset] = parsed(key);
  const context = Math.max(CONTEXT.least, Math.min(CONTEXT.most, CONTEXT.share * (offset - onset)));
  return { ...whole, start: Math.max(0, onset - context), end: Math.min(whole.end, offset + context) };
}

/** @type {(...cells: (string | number)[]) => HTMLElement} */
const row = (label, ...cells) =>
  element(
    "tr",
    {},
    element("th", { title: `${label}` }, shortened(`${label}`, 20)),
    ...cells.map((cell) => element("td", {}, `${cell}`)),
  );

/** @param {Status} latest */
function showStatus({ classes, tallies, training, comparison }) {
  const all = tallies.reduce((sum, own) => sum + own.detections, 0);
  const done = tallies.reduce((sum, own) => sum + own.reviewed, 0);
  Object.assign($("progress"), { max: all || 1, value: done });
  $("counted").textContent = `${done} of ${all} reviewed`;
  showTraining(training);
  /** @param {number} share */
  const percent = (share) => Math.round(100 * share);
  redraw("tallies", tallies, () =>
    tallies.map(({ label, detections, reviewed, sampled, right, interval }) =>
      row(
        label,
        `${reviewed}/${detections}`,
        sampled ? `${percent(right / sampled)}% (${interval.map(percent).join("–")})` : "",
      ),
    ),
  );
  const only = sessionStorage.getItem("only");
  redraw(
    "only",
    tallies.map((own) => own.label),
    () => [
      new Option("Every class", ""),
      ...tallies.map(({ label }) => new Option(label, label, false, label === only)),
    ],
  );
  redraw("known", classes, () => classes.map((label) => new Option(label)));
  redraw("classes", classes, () =>
    classes.slice(0, KEYS.length).map((label, index) => {
      const button = element("button", { title: `It is ${label}`, onclick: () => rename(label) });
      button.append(element("kbd", {}, KEYS[index]), " ", element("span", {}, shortened(label, 24)));
      return coloured(button, hueOf(classes, label));
    }),
  );
  $("comparison").hidden = !comparison.length;
  redraw("changes", comparison, () =>
    comparison.map((own) =>
      row(
        own.label,
        ...["confirmed", "rejected", "unreviewed"].map((group) => `${own[`${group}_kept`]} of ${own[group]}`),
        own.new,
      ),
    ),
  );
}

async function refresh() {
  /** @type {Status} */
  const latest = await call("status", { order: field("order").value, label: field("only").value });
  status = latest;
  if (saver.project && saver.project !== latest.project) {
    visited.length = undoable.length = 0;
    forgetPictures();
    clear("");
    move(next);
  }
  saver.project = latest.project;
  showStatus(latest);
  showSaving(saver, latest.file);
}

/** @param {Decision} decision */
function showDecision(decision) {
  if (shown) shown.decision = decision;
  $("decision").textContent = worded(decision);
}

/** @param {string} reason */
function clear(reason) {
  shown = null;
  viewer.show(null);
  $("name").textContent = reason;
  $("claim").textContent = $("decision").textContent = "";
  history.replaceState(null, "", "#");
}

/** @param {string} key */
async function open(key) {
  const [name, onset, offset, label] = parsed(key);
  const unsaved = saver.latest(key);
  const [{ confidence, decision, near }, source] = await Promise.all([
    call("detection", { name: key }),
    recording(name).catch((error) => (error instanceof Refusal ? error : Promise.reject(error))),
  ]);
  shown = { key, decision };
  history.replaceState(null, "", `#${encodeURIComponent(key)}`);
  $("name").textContent = `${name}, ${clockTime(onset)}`;
  const chip = coloured(element("span", { className: "chip" }, label), hueOf(status.classes, label));
  $("claim").replaceChildren(
    chip,
    element("small", {}, confidence === null ? "" : `confidence ${confidence.toFixed(2)}`),
  );
  showDecision(saver.latest(key) ?? unsaved ?? decision);
  tell(source instanceof Refusal ? source.message : "", "clip");
  const drawn = source instanceof Refusal ? viewer.show(null) : viewer.show(source, viewOf(key, source.whole));
  /** @type {[number, number, string][]} */
  const others = near.filter((/** @type {[number, number, string]} */ own) => own[0] !== onset || own[2] !== label);
  const marks = others.map((own) => ({ onset: own[0], offset: own[1], label: own[2], className: "proposed" }));
  viewer.mark(
    [...marks, { onset, offset, label, className: "selected" }].map((own) => ({
      ...own,
      hue: hueOf(status.classes, own.label),
    })),
  );
  viewer.play(Math.max(viewer.view.start, onset - CONTEXT.least), [
    viewer.view.start,
    Math.min(viewer.view.end, offset + 2 * CONTEXT.least),
  ]);
  await drawn;
}

async function next() {
  isStuck = true;
  await Promise.race([saver.send(), new Promise((resolve) => setTimeout(resolve, 500))]);
  await refresh();
  const [first, second] = status.queue.filter((key) => key !== shown?.key && !saver.latest(key)?.status);
  const last = shown?.key;
  isStuck = false;
  if (first) await open(first);
  else if (!last || !status.queue.includes(last) || shown?.decision.status)
    clear("Nothing is left to review in this list.");
  else return note("This is the last one.");
  if (last) visited.push(last);
  if (second) preload(parsed(second)[0], (whole) => viewOf(second, whole));
}

/** @param {() => unknown} action */
function move(action) {
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  main.ariaBusy = String(++moving > 0);
  act(() => Promise.try(action).finally(() => (main.ariaBusy = String(--moving > 0))));
}

/** @param {Decision} decision */
function decide(decision) {
  if (moving || !shown) return;
  undoable.push({ ...shown });
  saver.save(shown.key, shown.decision, decision);
  showDecision(decision);
  move(next);
}

/** @param {string} label */
const rename = (label) =>
  shown && decide(label === parsed(shown.key)[3] ? { status: "confirmed", label: null } : { status: "absent", label });

async function undo() {
  const last = undoable.at(-1);
  if (!last) return tell("Nothing to undo.");
  await open(last.key);
  undoable.pop();
  if (shown) saver.save(last.key, shown.decision, last.decision);
  showDecision(last.decision);
}

function chooseList() {
  for (const id of ["order", "only"]) {
    sessionStorage.setItem(id, field(id).value);
    $(id).blur();
  }
  clear("");
  move(next);
}

/** @param {string} id */
function turnList(id) {
  const list = /** @type {HTMLSelectElement} */ ($(id));
  list.selectedIndex = (list.selectedIndex + 1) % list.length;
  chooseList();
}

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  y: () => decide({ status: "confirmed", label: null }),
  n: () => decide({ status: "absent", label: null }),
  u: () => decide({ status: "unsure", label: null }),
  ...Object.fromEntries(KEYS.map((key, index) => [key, () => status.classes[index] && rename(status.classes[index])])),
  Backspace: () => move(undo),
  ArrowLeft: () => move(() => visited.length && open(visited[visited.length - 1]).then(() => visited.pop())),
  ArrowRight: () => move(async () => (shown && (await call("skip", { name: shown.key }, "POST")), next())),
  "/": () => $("search").focus(),
  L: () => turnList("order"),
  C: () => turnList("only"),
  T: () => act(async () => (await saver.send(), await call("train", {}, "POST"), refresh())),
  P: () => act(() => call("cancel", {}, "POST").then(refresh)),
  M: () => $("comparison").hidden || move(async () => (await call("adopt", {}, "POST"), clear(""), next())),
};

$("search").addEventListener("keydown", ({ key, isComposing }) => {
  const typed = field("search").value.trim();
  if (isComposing || !["Enter", "Escape"].includes(key)) return;
  field("search").value = "";
  $("search").blur();
  if (key === "Enter" && typed)
    rename(status.classes.find((known) => known.toLowerCase() === typed.toLowerCase()) ?? typed);
});

addEventListener("keydown", (event) => {
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  const action = isForControl(event) || isShortcut ? null : (viewer.action(event) ?? ACTIONS[keyOf(event)]);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || viewer.action(event)) action();
});

wireButtons(ACTIONS, (action) => action());
for (const id of ["order", "only"]) $(id).addEventListener("change", chooseList);
field("order").value = sessionStorage.getItem("order") ?? field("order").value;
move(async () => {
  saver.send();
  await refresh();
  const wanted = decodeURIComponent(location.hash.slice(1));
  await (wanted ? Promise.try(open, wanted).catch(next) : next());
});
poll(async () => (await refresh(), isStuck && !moving && move(next)));
