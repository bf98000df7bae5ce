for (const clip of document.querySelectorAll(".clip")) {
  const audio = clip.querySelector("audio");
  const panels = clip.querySelector(".panels");
  const playhead = clip.querySelector(".playhead");
  const [left, right] = panels.dataset.axis.split(" ").map(Number);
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

for (const heading of document.querySelectorAll(".sortable thead th")) {
  let direction = -1;
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const order = (a, b) => parseFloat(text(a)) - parseFloat(text(b)) || text(a).localeCompare(text(b));
    direction = -direction;
    body.append(...[...body.rows].sort((a, b) => direction * order(a, b)));
  });
}

for (const example of document.querySelectorAll(".example")) {
  const audio = example.querySelector("audio");
  example.addEventListener("click", () => {
    for (const other of document.querySelectorAll("audio")) other.pause();
    audio.currentTime = 0;
    audio.play();
  });
  for (const change of ["play", "pause"]) {
    audio.addEventListener(change, () => example.classList.toggle("playing", !audio.paused));
  }
}

for (const timeline of document.querySelectorAll(".timeline")) {
  const places = JSON.parse(timeline.dataset.places);
  timeline.addEventListener("pointerover", ({ target }) => {
    if (!target.dataset.n) return;
    document.getElementById("place").textContent = `${target.dataset.n} from ${places[target.getAttribute("x")]}`;
  });
}
