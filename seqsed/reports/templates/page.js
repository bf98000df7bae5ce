import { Viewer } from "./viewer.js";

for (const clip of document.querySelectorAll(".clip")) {
  const audio = /** @type {HTMLAudioElement} */ (clip.querySelector("audio"));
  const panels = /** @type {HTMLElement} */ (clip.querySelector(".panels"));
  const playhead = /** @type {HTMLElement} */ (clip.querySelector(".playhead"));
  const [left, right] = /** @type {string} */ (panels.dataset.axis).split(" ").map(Number);
  const follow = () => {
    playhead.style.display = "block";
    playhead.style.left = `${100 * (left + ((right - left) * audio.currentTime) / audio.duration)}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.addEventListener("seeked", follow);
  audio.addEventListener("play", () => {
    for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
    follow();
  });
  panels.addEventListener("click", (click) => {
    const box = panels.getBoundingClientRect();
    const share = ((click.clientX - box.left) / box.width - left) / (right - left);
    audio.currentTime = Math.max(0, Math.min(1, share)) * audio.duration;
    audio.play();
  });
}

for (const heading of /** @type {NodeListOf<HTMLTableCellElement>} */ (
  document.querySelectorAll(".sortable thead th")
)) {
  let direction = -1;
  heading.addEventListener("click", () => {
    const body = /** @type {HTMLTableElement} */ (heading.closest("table")).tBodies[0];
    /** @param {HTMLTableRowElement} row */
    const text = (row) => row.cells[heading.cellIndex].textContent;
    /** @type {(a: HTMLTableRowElement, b: HTMLTableRowElement) => number} */
    const order = (a, b) => parseFloat(text(a)) - parseFloat(text(b)) || text(a).localeCompare(text(b));
    direction = -direction;
    body.append(...[...body.rows].sort((a, b) => direction * order(a, b)));
  });
}

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const viewer = new Viewer(part("viewer"));
const linked = /** @type {HTMLAudioElement} */ (part("linked"));

/** @param {string} caption */
function dock(caption) {
  for (const other of document.querySelectorAll("audio")) other.pause();
  viewer.show(null);
  document.querySelector(".playing")?.classList.remove("playing");
  part("caption").textContent = caption;
  part("trouble").textContent = "";
  part("dock").hidden = !caption;
}

/** @param {HTMLElement} example */
function playExample(example) {
  /** @type {{ start: number, end: number, topHz: number, slowdown: number, event: [number, number, string] }} */
  const { start, end, topHz, slowdown, event } = JSON.parse(example.dataset.facts ?? "");
  const [picture, url] = [
    /** @type {HTMLImageElement} */ (example.querySelector("img")).src,
    example.dataset.sound ?? "",
  ];
  const whole = { start, end, low: 0, high: topHz };
  dock(`${event[2]}: ${example.title}`);
  example.classList.add("playing");
  part("viewer").hidden = false;
  viewer.show({
    whole,
    picture: async () => ({ url: picture, view: whole }),
    sound: () => ({ url, start, end, slowdown }),
  });
  viewer.mark([{ onset: event[0], offset: event[1], label: event[2] }]);
  viewer.play();
}

/**
 * The page holds only a sample of many events. The browser plays the others from their files.
 * @param {SVGElement} mark
 * @param {string | undefined} link
 */
function playLinked(mark, link) {
  const [onset, offset] = (mark.dataset.span ?? "").split(",").map(Number);
  dock(mark.textContent);
  part("viewer").hidden = true;
  linked.src = `${link}#t=${Math.max(0, onset - 0.2)},${offset + 0.2}`;
  linked.play().catch((error) => {
    if (error.name !== "AbortError")
      part("trouble").textContent = "Its file has moved, or the browser cannot play it; use seqsed review.";
  });
}

addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const mark = /** @type {SVGElement | null} */ (target.closest(".timeline rect"));
  const example = mark ? document.getElementById(mark.dataset.example ?? "") : target.closest(".example");
  if (example instanceof HTMLElement) playExample(example);
  else if (mark) playLinked(mark, JSON.parse(mark.closest("div")?.dataset.links ?? "")[mark.dataset.name ?? ""]);
  else if (target.id === "close") dock("");
});

addEventListener("keydown", (event) => {
  const action = viewer.action(event);
  if (part("dock").hidden || !(action || event.key === "Escape")) return;
  event.preventDefault();
  (action ?? (() => dock("")))();
});
