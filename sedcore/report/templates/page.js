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
