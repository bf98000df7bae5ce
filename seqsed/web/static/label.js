// The labelling page: which clip is open, its classes, and where each key goes.

import { inserted, UNLABELLED } from "./answers.js";
import { Editor } from "./label-editor.js";
import { keysOf, matching, showClasses, showStatus } from "./label-view.js";
import {
  $,
  act,
  field,
  forgetPictures,
  isForControl,
  note,
  poll,
  preload,
  recording,
  showSaving,
  tell,
  viewer,
  wireButtons,
} from "./page.js";
import { call, Refusal, Saver } from "./server.js";
import { keyOf } from "./viewer.js";

/** @import { Answer } from "./answers.js" */
/** @import { Status } from "./label-view.js" */
/** @import { View } from "./viewer.js" */

const FIRST_VIEW_SECONDS = 30;

/** @type {string[]} */
const visited = [];
/** @type {Pick<Status, "classes" | "queue" | "model" | "file" | "unsettled">} */
let status = { classes: [], queue: [], model: 0, file: "", unsettled: 0 };
/** @type {string | null | undefined} */
let upcoming = null;

/** @type {Saver<Answer>} */
const saver = new Saver({
  stored: "unsaved",
  describe: ({ name, after }) => `${name} (${after.sequence ? after.sequence.join(", ") || "no events" : "no labels"})`,
  append: (answer, label) => (answer.times ? null : inserted(answer, Infinity, label)),
  onChange: () => showSaving(saver, status.file),
  onOverruled(name, answer) {
    editor.forget();
    if (name !== editor.clip.name) return tell(`${name} was changed in another tab; check it.`);
    editor.show(answer);
    tell("This clip was changed in another tab. These are its labels now.");
  },
});
const editor = new Editor(saver);
const dialog = /** @type {HTMLDialogElement} */ ($("renaming"));

/** @param {View} whole */
const firstView = (whole) => ({ ...whole, end: Math.min(whole.end, FIRST_VIEW_SECONDS) });
const following = () => status.queue.map(([name]) => name).find((name) => name !== editor.clip.name);

async function refresh() {
  const before = status.model;
  /** @type {Status} */
  const latest = (status = await call("status", { order: field("order").value, search: field("find").value }));
  if (saver.project && saver.project !== latest.project) leaveProject();
  saver.project = latest.project;
  editor.hasModel = latest.model > 0;
  showStatus(latest, editor.clip.name, (name) => act(() => open(name)));
  drawClasses();
  showSaving(saver, status.file);
  const { clip } = editor;
  if (status.model !== before && clip.seconds) {
    clip.proposal = await call("proposal", { name: clip.name });
    if (clip === editor.clip) editor.show(clip.answer);
  }
}

// The server came back with other audio or another table, so nothing that the page holds applies.
function leaveProject() {
  visited.length = 0;
  editor.forget();
  forgetPictures();
  editor.clip = { name: "", seconds: 0, answer: UNLABELLED };
  act(start);
}

function drawClasses() {
  showClasses(status.classes, field("search").value, (label) => (leave("search"), act(() => enter(label))));
}

/** @param {string} name */
async function open(name, { remember = true } = {}) {
  /** @param {unknown} error */
  const refused = (error) => (error instanceof Refusal ? error : Promise.reject(error));
  const unsaved = saver.latest(name);
  const [answer, source, proposal] = await Promise.all([
    call("answer", { name }),
    recording(name).catch(refused),
    status.model ? call("proposal", { name }).catch(refused) : null,
  ]);
  if (remember && editor.clip.name) visited.push(editor.clip.name);
  const readable = source instanceof Refusal ? null : source;
  editor.clip = {
    name,
    seconds: readable?.whole.end ?? 0,
    answer,
    proposal: proposal instanceof Refusal ? null : proposal,
  };
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  $("name").textContent = name;
  viewer.show(readable, readable ? firstView(readable.whole) : {});
  editor.show(saver.latest(name) ?? unsaved ?? answer);
  tell(source instanceof Refusal ? source.message : "", "clip");
  viewer.play();
  upcoming = null;
  refresh().then(
    () => (upcoming = following()) && preload(upcoming, firstView),
    () => {},
  );
}

const reopen = () => (editor.clip.name ? open(editor.clip.name, { remember: false }) : start());

async function advance() {
  if (!editor.clip.name) return start();
  await call("skip", { name: editor.clip.name, order: field("order").value }, "POST");
  if (!upcoming) await refresh();
  const name = upcoming ?? following();
  return name ? open(name) : tell("That was the last clip of this list.");
}

/** @param {string} typed A class's name labels the clip. Any other text only adds a class. */
async function enter(typed) {
  const isKnown = (/** @type {string} */ name) => status.classes.some(([known]) => known === name);
  if (isKnown(typed)) return editor.enter(typed);
  const before = status.classes.map(([known]) => known);
  const label = await call("classes", {}, "POST", { label: typed });
  await refresh();
  if (before.includes(label)) return editor.enter(label);
  const key = [...keysOf(status.classes)].find(([, known]) => known === label)?.[0];
  note(`Added the class “${label}”.${key ? ` Its key is ${key}.` : ""}`);
}

async function chooseList() {
  sessionStorage.setItem("order", field("order").value);
  $("order").blur();
  await refresh();
  if (status.queue.length) await open(status.queue[0][0]);
}

function askRename() {
  $("renamed").replaceChildren(...status.classes.map(([label, count]) => new Option(`${label} (${count})`, label)));
  field("new-name").value = dialog.returnValue = "";
  dialog.showModal();
}

/** @type {(path: string, body: object, done: (clips: number) => string) => Promise<void>} */
async function changeClasses(path, body, done) {
  await saver.send();
  const clips = await call(path, { key: saver.project }, "POST", body);
  editor.forget();
  await refresh();
  await reopen();
  note(done(clips));
}

dialog.addEventListener("close", () => {
  const [label, to] = [field("renamed").value, dialog.returnValue === "remove" ? null : field("new-name").value];
  /** @param {number} clips */
  const done = (clips) =>
    `${to ? `Renamed “${label}” to “${to}”` : `Removed “${label}”`}. Clips changed: ${clips}. ⇧U undoes it.`;
  if (dialog.returnValue) act(() => changeClasses("rename", { label, to }, done));
});

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  ...editor.actions,
  Enter: () => (editor.clip.answer.sequence ? advance() : tell("No labels yet. Press - for no events, or → to skip.")),
  ArrowRight: advance,
  ArrowLeft() {
    const name = visited.pop();
    return name && open(name, { remember: false });
  },
  StillToDo: () => call("settle", {}, "POST", { are_to_do: true }).then(reopen),
  NoEvents: () => call("settle", {}, "POST", { are_to_do: false }).then(reopen),
  T: async () => (await saver.send(), await call("train", {}, "POST"), refresh()),
  P: () => call("cancel", {}, "POST").then(refresh),
  C: askRename,
  U: () => changeClasses("unrename", {}, () => "The classes are as they were."),
  L() {
    const list = /** @type {HTMLSelectElement} */ ($("order"));
    list.selectedIndex = (list.selectedIndex + 1) % list.length;
    return chooseList();
  },
};

/** @param {"search" | "find"} id */
function leave(id) {
  field(id).value = "";
  $(id).blur();
  drawClasses();
}

$("search").addEventListener("input", drawClasses);
$("search").addEventListener("keydown", (event) => {
  const typed = field("search").value.trim();
  if (event.isComposing || !["Enter", "Escape", ...(typed ? ["Tab"] : [])].includes(event.key)) return;
  event.preventDefault();
  leave("search");
  if (typed && event.key === "Enter") act(() => enter(typed));
  if (event.key !== "Tab") return;
  act(() => {
    const [match] = matching(status.classes, typed);
    return match ? editor.enter(match[0]) : tell(`No class has “${typed}” in its name.`);
  });
});

$("find").addEventListener("input", () => act(refresh));
$("find").addEventListener("keydown", ({ key, isComposing }) => {
  const search = field("find").value.trim();
  if (isComposing || !["Enter", "Escape"].includes(key)) return;
  leave("find");
  act(async () => {
    const [first] = key === "Enter" && search ? (await call("status", { search })).queue : [null];
    return first ? open(first[0]) : first === null ? refresh() : tell(`No clip has “${search}” in its name or labels.`);
  });
});

addEventListener("keydown", (event) => {
  if (isForControl(event)) return;
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  /** @type {Record<string, string>} */
  const shortcuts = { z: "Backspace", Z: "ShiftBackspace", y: "ShiftBackspace" };
  const key = isShortcut ? (shortcuts[keyOf(event)] ?? "") : keyOf(event);
  const focus = { "/": "search", G: "find" }[key];
  const action = viewer.action(event) ?? ACTIONS[key];
  if (!focus && !action && !/^[a-z0-9]$/.test(key)) return;
  event.preventDefault();
  if (focus) return $(focus).focus();
  if (event.repeat && !event.shiftKey && !",.".includes(key)) return;
  const enterByKey = () => {
    const label = keysOf(status.classes).get(key);
    return label && editor.enter(label);
  };
  act(action ?? enterByKey);
});

async function start() {
  await refresh();
  const wanted = decodeURIComponent(location.hash.slice(1));
  if (wanted) await open(wanted).catch(() => {});
  const first = following();
  if (!editor.clip.name) await (first ? open(first) : note(status.unsettled ? "" : "Every clip has labels."));
}

wireButtons(ACTIONS);
$("order").addEventListener("change", () => act(chooseList));
field("order").value = sessionStorage.getItem("order") ?? field("order").value;
saver.send();
act(start);
poll(refresh);
