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

for (const example of document.querySelectorAll(".example")) {
  const audio = /** @type {HTMLAudioElement} */ (example.querySelector("audio"));
  example.addEventListener("click", () => {
    for (const other of document.querySelectorAll("audio")) other.pause();
    audio.currentTime = 0;
    // A quick click on the next one interrupts it.
    audio.play().catch(() => {});
  });
  for (const change of ["play", "pause"]) {
    audio.addEventListener(change, () => example.classList.toggle("playing", !audio.paused));
  }
}

for (const timeline of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".timeline"))) {
  /** @type {string[]} */
  const places = JSON.parse(/** @type {string} */ (timeline.dataset.places));
  const place = /** @type {HTMLElement} */ (document.getElementById("place"));
  timeline.addEventListener("pointerover", ({ target }) => {
    if (!(target instanceof SVGElement) || !target.dataset.n) return;
    place.textContent = `${target.dataset.n} from ${places[Number(target.getAttribute("x"))]}`;
  });
}
