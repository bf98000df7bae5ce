// The page's state, and what each key does to it.

import { call, Refusal, Saver } from "./server.js";
import * as view from "./view.js";
import { $ } from "./view.js";

const POLL_MS = 1000;
const SPEEDS = [1, 0.5, 0.25];
const KEPT_CLIPS = 8;
const SHORTEST_EVENT = 0.002;
const NUDGES_A_CLIP = 500;
const UNLABELLED = { sequence: null, times: null };

const player = Object.assign(new Audio(), { preservesPitch: false });
const loaded = new Map();
const undoable = [];
const visited = [];
let status = { classes: [], queue: [], model: 0, file: "" };
let clip = { name: "", answer: UNLABELLED };
let picked = null;
let upcoming = null;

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

// Actions run in turn, so that a key pressed just after Enter goes to the next clip.
let turn = Promise.resolve();
function act(action) {
  turn = turn.then(action).catch((error) => tell(error instanceof TypeError ? "The server does not answer." : error.message));
}

async function refresh() {
  const before = status.model;
  status = await call("status", { order: $("order").value });
  view.showStatus(status, clip.name, (name) => act(() => open(name)));
  drawClasses();
  view.showSaving(saver, status.file);
  if (status.model !== before && clip.seconds) {
    const current = clip;
    current.proposal = (await call("clip", { name: current.name })).proposal;
    loaded.clear();
    if (current === clip) show(clip.answer);
  }
}

function drawClasses() {
  view.showClasses(status.classes, $("search").value, (label) => (leaveSearch(), act(() => add(label))));
}

function load(name) {
  if (!loaded.has(name)) {
    const parts = Promise.all(["clip", "picture", "sound"].map((part) => call(part, { name })));
    parts.catch(() => loaded.delete(name));
    loaded.set(name, parts);
    if (loaded.size > KEPT_CLIPS) loaded.delete(loaded.keys().next().value);
  }
  return loaded.get(name);
}

async function open(name, { remember = true } = {}) {
  const unreadable = (error) => (error instanceof Refusal ? [{ fault: error.message }] : Promise.reject(error));
  const unsaved = saver.latest(name);
  const [answer, [facts, picture, sound]] = await Promise.all([call("answer", { name }), load(name).catch(unreadable)]);
  if (remember && clip.name) visited.push(clip.name);
  for (const address of [clip.picture, clip.sound]) URL.revokeObjectURL(address);
  const [pictureAddress, soundAddress] = [picture, sound].map((part) => part && URL.createObjectURL(part));
  clip = { name, ...facts, picture: pictureAddress, sound: soundAddress };
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  picked = null;
  view.showClip(clip);
  show(saver.latest(name) ?? unsaved ?? answer);
  player.pause();
  if (sound) player.src = clip.sound;
  // A browser plays nothing before the first key.
  play().catch(() => {});
  upcoming = null;
  // Only a head start: a clip that fails to load says so when it is opened.
  refresh().then(() => (upcoming = following()) && load(upcoming)).catch(() => {});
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

function change(after, { added = null, before = clip.answer } = {}) {
  if (!clip.seconds || JSON.stringify(after) === JSON.stringify(before)) return;
  undoable.push({ name: clip.name, answer: before });
  saver.save(clip.name, before, after, added);
  show(after);
}

async function add(label) {
  if (!status.classes.some(([known]) => known === label)) {
    label = await call("classes", {}, "POST", { label });
    await refresh();
  }
  change({ sequence: [...(clip.answer.sequence ?? []), label], times: null }, { added: label });
}

async function undo() {
  if (!undoable.length) return dropLast();
  const { name, answer } = undoable.at(-1);
  if (name !== clip.name) await open(name);
  undoable.pop();
  saver.save(name, clip.answer, answer);
  show(answer);
}

function dropLast() {
  const { sequence, times } = clip.answer;
  if (sequence?.length > 1) change({ sequence: sequence.slice(0, -1), times: times && times.slice(0, -1) });
  else if (sequence) change(UNLABELLED);
}

const edges = () => (clip.answer.times ?? clip.aligned?.times ?? []).flat();

// The answer with one boundary moved. An event may overlap the next, but onsets keep their order.
function moved(edge, seconds) {
  const all = edges();
  const isOnset = edge % 2 === 0;
  const least = (all[isOnset ? edge - 2 : edge - 1] ?? -SHORTEST_EVENT) + SHORTEST_EVENT;
  const most = isOnset ? Math.min(all[edge + 1], all[edge + 2] ?? Infinity) - SHORTEST_EVENT : clip.seconds;
  if (least <= most) all[edge] = Number(Math.min(most, Math.max(least, seconds)).toFixed(4));
  return { ...clip.answer, times: clip.answer.sequence.map((_, index) => all.slice(2 * index, 2 * index + 2)) };
}

function pick(step) {
  const count = edges().length;
  picked = count ? ((picked ?? (step > 0 ? -1 : 0)) + step + count) % count : null;
  draw();
}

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

const ACTIONS = {
  " ": () => void (player.paused ? play().catch(() => {}) : player.pause()),
  ArrowUp: () => ((player.currentTime = 0), void play().catch(() => {})),
  ArrowDown() {
    const speed = SPEEDS[(SPEEDS.indexOf(player.playbackRate) + 1) % SPEEDS.length];
    $("speed").textContent = player.playbackRate = player.defaultPlaybackRate = speed;
  },
  Backspace: undo,
  Delete: dropLast,
  "-": () => change({ sequence: [], times: null }),
  "=": () => clip.proposal && change({ sequence: clip.proposal.map((event) => event[2]), times: null }),
  Enter: () => (clip.answer.sequence ? advance() : tell("No labels yet. Press - for no events, or → to skip.")),
  ArrowRight: advance,
  ArrowLeft: () => visited.length && open(visited.pop(), { remember: false }),
  "[": () => pick(-1),
  "]": () => pick(1),
  ShiftArrowLeft: () => nudge(-1),
  ShiftArrowRight: () => nudge(1),
  T: () => call("train", {}, "POST").then(refresh),
  L: () => (($("order").selectedIndex = ($("order").selectedIndex + 1) % $("order").length), chooseList()),
};

function leaveSearch() {
  $("search").value = "";
  $("search").blur();
  drawClasses();
}

function searchKey(event) {
  const typed = $("search").value.trim();
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  const label = (!event.shiftKey && view.matching(status.classes, typed)[0]?.[0]) || typed;
  leaveSearch();
  if (typed && event.key === "Enter") act(() => add(label));
}

addEventListener("keydown", (event) => {
  if (event.target === $("search")) return searchKey(event);
  const isForControl = event.target.matches("select") || (event.target.matches("button") && [" ", "Enter"].includes(event.key));
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isForControl || isShortcut) return;
  // By the Shift key and not the letter's case, so that Caps Lock changes nothing.
  const key = event.key.length > 1 ? event.key : event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const action = (event.shiftKey && ACTIONS[`Shift${key}`]) || ACTIONS[key];
  if (!action && !/^[a-z0-9/]$/.test(key)) return;
  event.preventDefault();
  if (key === "/") return $("search").focus();
  if (event.repeat && !event.shiftKey) return;
  act(action ?? (() => view.keysOf(status.classes).has(key) && add(view.keysOf(status.classes).get(key))));
});

addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.key) act(ACTIONS[button.dataset.key]);
  // After a click, Space and Enter should still play and go on.
  if (event.detail) button?.blur();
});

$("stage").addEventListener("pointerdown", (down) => {
  const box = $("stage").getBoundingClientRect();
  const secondsAt = ({ clientX }) => ((clientX - box.left) / box.width) * clip.seconds;
  if (!clip.seconds) return;
  if (down.target.edge === undefined) return (player.currentTime = secondsAt(down)), void play().catch(() => {});
  const [dragged, before, dragging] = [clip, clip.answer, new AbortController()];
  const grip = edges()[(picked = down.target.edge)] - secondsAt(down);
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
  if (!clip.name) await (following() ? open(following()) : tell("Every clip has labels."));
}

$("order").value = sessionStorage.getItem("order") ?? $("order").value;
saver.send();
act(start);
setInterval(() => document.hidden || refresh().catch((error) => error instanceof Refusal && tell(error.message)), POLL_MS);
