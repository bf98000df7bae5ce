// The page's state, and what each key does to it.

import { call, Refusal, Saver } from "./server.js";
import * as view from "./view.js";
import { $ } from "./view.js";

/** @import { Answer, Facts, Status } from "./server.js" */
/** @import { Clip, Handle } from "./view.js" */

const POLL_MS = 1000;
const SPEEDS = [1, 0.5, 0.25];
const KEPT_CLIPS = 8;
const SHORTEST_EVENT = 0.002;
const NUDGES_A_CLIP = 500;
const UNLABELLED = { sequence: null, times: null };

const player = Object.assign(new Audio(), { preservesPitch: false });
/** @type {Map<string, Promise<[Facts, Blob, Blob]>>} */
const loaded = new Map();
/** @type {{ name: string, answer: Answer }[]} */
const undoable = [];
/** @type {string[]} */
const visited = [];
/** @type {Pick<Status, "classes" | "queue" | "model" | "file" | "unsettled">} */
let status = { classes: [], queue: [], model: 0, file: "", unsettled: 0 };
/** @type {Clip} */
let clip = { name: "", seconds: 0, answer: UNLABELLED };
/** @type {number | null} */
let picked = null;
/** @type {string | null | undefined} */
let upcoming = null;

/** @param {string} text */
const tell = (text) => ($("message").textContent = text);
const draw = () => view.showAnswer(clip, picked);
const saver = new Saver(
  () => view.showSaving(saver, status.file),
  (name, answer) => {
    undoable.length = 0;
    if (name !== clip.name) return tell(`${name} was changed in another tab; check it.`);
    show(answer);
    tell("This clip was changed in another tab. These are its labels now.");
  },
);

/** @type {Promise<unknown>} */
let turn = Promise.resolve();

/**
 * Actions run in turn, so that a key pressed just after Enter goes to the next clip.
 * @param {() => unknown} action
 */
function act(action) {
  turn = turn
    .then(action)
    .catch((error) => tell(error instanceof TypeError ? "The server does not answer." : error.message));
}

async function refresh() {
  const before = status.model;
  const latest = await call("status", { order: $("order").value });
  status = latest;
  if (saver.project && saver.project !== latest.project) leaveProject();
  saver.project = latest.project;
  view.showQuestion(latest.unsettled);
  view.showStatus(latest, clip.name, (name) => act(() => open(name)));
  drawClasses();
  view.showSaving(saver, status.file);
  if (status.model !== before && clip.seconds) {
    const current = clip;
    current.proposal = (await call("clip", { name: current.name })).proposal;
    loaded.clear();
    if (current === clip) show(clip.answer);
  }
}

// The server came back with other audio or another table, so nothing that the page holds applies.
function leaveProject() {
  undoable.length = visited.length = 0;
  loaded.clear();
  clip = { name: "", seconds: 0, answer: UNLABELLED };
  act(start);
}

/** @param {boolean} areToDo */
async function settle(areToDo) {
  await call("settle", {}, "POST", { are_to_do: areToDo });
  await (clip.name ? open(clip.name, { remember: false }) : start());
}

function drawClasses() {
  view.showClasses(status.classes, $("search").value, (label) => (leaveSearch(), act(() => add(label))));
}

/** @param {string} name */
function load(name) {
  let parts = loaded.get(name);
  if (!parts) {
    parts = Promise.all([call("clip", { name }), call("picture", { name }), call("sound", { name })]);
    parts.catch(() => loaded.delete(name));
    loaded.set(name, parts);
    if (loaded.size > KEPT_CLIPS) loaded.delete([...loaded.keys()][0]);
  }
  return parts;
}

/** @param {string} name */
async function open(name, { remember = true } = {}) {
  /** @type {(error: unknown) => [{ seconds: 0, fault: string }, undefined?, undefined?] | Promise<never>} */
  const unreadable = (error) =>
    error instanceof Refusal ? [{ seconds: 0, fault: error.message }] : Promise.reject(error);
  const unsaved = saver.latest(name);
  const [answer, [facts, picture, sound]] = await Promise.all([call("answer", { name }), load(name).catch(unreadable)]);
  if (remember && clip.name) visited.push(clip.name);
  for (const address of [clip.picture, clip.sound]) if (address) URL.revokeObjectURL(address);
  const [pictureAddress, soundAddress] = [picture, sound].map((part) => part && URL.createObjectURL(part));
  clip = { name, ...facts, answer, picture: pictureAddress, sound: soundAddress };
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  picked = null;
  view.showClip(clip);
  show(saver.latest(name) ?? unsaved ?? answer);
  player.pause();
  if (clip.sound) player.src = clip.sound;
  // A browser plays nothing before the first key.
  play().catch(() => {});
  upcoming = null;
  // Only a head start: a clip that fails to load says so when it is opened.
  refresh().then(async () => (upcoming = following()) && load(upcoming)).catch(() => {});
}

const following = () => status.queue.map(([name]) => name).find((name) => name !== clip.name);
const play = async () => clip.sound && player.play();

async function advance() {
  if (!clip.name) return start();
  await call("skip", { name: clip.name }, "POST");
  if (!upcoming) await refresh();
  const name = upcoming ?? following();
  return name ? open(name) : tell("That was the last clip of this list.");
}

/** @param {Answer} answer */
function show(answer) {
  const current = Object.assign(clip, { answer, aligned: null });
  tell(clip.fault ?? "");
  draw();
  if (!status.model || !answer.sequence || answer.times || clip.fault) return;
  const isStill = () => current === clip && clip.answer === answer;
  call("align", { name: clip.name }, "POST", { sequence: answer.sequence }).then(
    (aligned) => isStill() && ((clip.aligned = aligned), draw()),
    (error) => isStill() && error instanceof Refusal && tell(error.message),
  );
}

/**
 * @param {Answer} after
 * @param {{ added?: string | null, before?: Answer }} options
 */
function change(after, { added = null, before = clip.answer } = {}) {
  if (!clip.seconds || JSON.stringify(after) === JSON.stringify(before)) return;
  undoable.push({ name: clip.name, answer: before });
  saver.save(clip.name, before, after, added);
  show(after);
}

/** @param {string} label */
async function add(label) {
  if (!status.classes.some(([known]) => known === label)) {
    label = await call("classes", {}, "POST", { label });
    await refresh();
  }
  change({ sequence: [...(clip.answer.sequence ?? []), label], times: null }, { added: label });
}

/** @param {string} typed */
function addFirstMatch(typed) {
  const [match] = view.matching(status.classes, typed);
  return match ? add(match[0]) : tell(`No class has “${typed}” in its name.`);
}

function undo() {
  const last = undoable.findLastIndex(({ name }) => name === clip.name);
  if (last < 0) return tell("Nothing to undo in this clip. Del drops its last label.");
  const [{ name, answer }] = undoable.splice(last, 1);
  saver.save(name, clip.answer, answer);
  show(answer);
}

function dropLast() {
  const { sequence, times } = clip.answer;
  if (sequence && sequence.length > 1) change({ sequence: sequence.slice(0, -1), times: times && times.slice(0, -1) });
  else if (sequence) change(UNLABELLED);
}

const edges = () => (clip.answer.times ?? clip.aligned?.times ?? []).flat();

/**
 * The answer with one boundary moved. An event may overlap the next, but onsets keep their order.
 * @param {number | null} edge
 * @param {number} seconds
 * @returns {Answer}
 */
function moved(edge, seconds) {
  const all = edges();
  const { sequence } = clip.answer;
  // A key pressed during a drag may have taken the boundary away.
  if (!sequence || edge === null || edge >= all.length) return clip.answer;
  const isOnset = edge % 2 === 0;
  const least = (all[isOnset ? edge - 2 : edge - 1] ?? -SHORTEST_EVENT) + SHORTEST_EVENT;
  const most = isOnset ? Math.min(all[edge + 1], all[edge + 2] ?? Infinity) - SHORTEST_EVENT : clip.seconds;
  if (least <= most) all[edge] = Number(Math.min(most, Math.max(least, seconds)).toFixed(4));
  return { sequence, times: sequence.map((_, index) => [all[2 * index], all[2 * index + 1]]) };
}

/** @param {number} step */
function pick(step) {
  const count = edges().length;
  picked = count ? ((picked ?? (step > 0 ? -1 : 0)) + step + count) % count : null;
  draw();
}

/** @param {number} step */
function nudge(step) {
  if (picked !== null && picked < edges().length) {
    change(moved(picked, edges()[picked] + (step * clip.seconds) / NUDGES_A_CLIP));
  }
}

async function chooseList() {
  sessionStorage.setItem("order", $("order").value);
  $("order").blur();
  await refresh();
  if (status.queue.length) await open(status.queue[0][0]);
}

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  " ": () => void (player.paused ? play().catch(() => {}) : player.pause()),
  ArrowUp: () => ((player.currentTime = 0), void play().catch(() => {})),
  ArrowDown() {
    const speed = SPEEDS[(SPEEDS.indexOf(player.playbackRate) + 1) % SPEEDS.length];
    player.playbackRate = player.defaultPlaybackRate = speed;
    $("speed").textContent = String(speed);
  },
  Backspace: undo,
  Delete: dropLast,
  "-": () => change({ sequence: [], times: null }),
  "=": () => clip.proposal && change({ sequence: clip.proposal.map((event) => event[2]), times: null }),
  Enter: () => (clip.answer.sequence ? advance() : tell("No labels yet. Press - for no events, or → to skip.")),
  ArrowRight: advance,
  ArrowLeft() {
    const name = visited.pop();
    return name && open(name, { remember: false });
  },
  "[": () => pick(-1),
  "]": () => pick(1),
  ShiftArrowLeft: () => nudge(-1),
  ShiftArrowRight: () => nudge(1),
  StillToDo: () => settle(true),
  NoEvents: () => settle(false),
  T: () => call("train", {}, "POST").then(refresh),
  L: () => (($("order").selectedIndex = ($("order").selectedIndex + 1) % $("order").length), chooseList()),
};

function leaveSearch() {
  $("search").value = "";
  $("search").blur();
  drawClasses();
}

/** @param {KeyboardEvent} event */
function searchKey(event) {
  const typed = $("search").value.trim();
  if (event.isComposing || !["Enter", "Escape", ...(typed ? ["Tab"] : [])].includes(event.key)) return;
  event.preventDefault();
  leaveSearch();
  if (typed && event.key === "Enter") act(() => add(typed));
  if (event.key === "Tab") act(() => addFirstMatch(typed));
}

addEventListener("keydown", (event) => {
  if (event.target === $("search")) return searchKey(event);
  const target = /** @type {Element} */ (event.target);
  const isForControl = target.matches("select") || (target.matches("button") && [" ", "Enter"].includes(event.key));
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isForControl || isShortcut) return;
  // By the Shift key and not the letter's case, so that Caps Lock changes nothing.
  const key = event.key.length > 1 ? event.key : event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const action = (event.shiftKey && ACTIONS[`Shift${key}`]) || ACTIONS[key];
  if (!action && !/^[a-z0-9/]$/.test(key)) return;
  event.preventDefault();
  if (key === "/") return $("search").focus();
  if (event.repeat && !event.shiftKey) return;
  const addByKey = () => {
    const label = view.keysOf(status.classes).get(key);
    return label && add(label);
  };
  act(action ?? addByKey);
});

addEventListener("click", (event) => {
  const button = /** @type {Element} */ (event.target).closest("button");
  if (button?.dataset.key) act(ACTIONS[button.dataset.key]);
  // After a click, Space and Enter should still play and go on.
  if (event.detail) button?.blur();
});

$("stage").addEventListener("pointerdown", (down) => {
  const box = $("stage").getBoundingClientRect();
  /** @param {PointerEvent} event */
  const secondsAt = ({ clientX }) => ((clientX - box.left) / box.width) * clip.seconds;
  if (!clip.seconds) return;
  const { edge } = /** @type {Handle} */ (down.target);
  if (edge === undefined) return (player.currentTime = secondsAt(down)), void play().catch(() => {});
  const [dragged, before, dragging] = [clip, clip.answer, new AbortController()];
  const grip = edges()[(picked = edge)] - secondsAt(down);
  /** @param {PointerEvent} move */
  const follow = (move) => dragged === clip && ((clip.answer = moved(picked, secondsAt(move) + grip)), draw());
  const drop = () => (dragging.abort(), dragged === clip && change(clip.answer, { before }));
  $("stage").setPointerCapture(down.pointerId);
  addEventListener("pointermove", follow, { signal: dragging.signal });
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, drop, { signal: dragging.signal });
});

$("search").addEventListener("input", drawClasses);
$("order").addEventListener("change", () => act(chooseList));

function followPlayer() {
  view.showPlayhead(player.currentTime, clip.seconds);
  if (!player.paused) requestAnimationFrame(followPlayer);
}
for (const change of ["play", "seeked", "loadedmetadata"]) player.addEventListener(change, followPlayer);

async function start() {
  await refresh();
  const wanted = decodeURIComponent(location.hash.slice(1));
  if (wanted) await open(wanted).catch(() => {});
  const first = following();
  if (!clip.name) await (first ? open(first) : tell(status.unsettled ? "" : "Every clip has labels."));
}

$("order").value = sessionStorage.getItem("order") ?? $("order").value;
saver.send();
act(start);
setInterval(() => {
  if (!document.hidden) refresh().catch((error) => error instanceof Refusal && tell(error.message));
}, POLL_MS);
