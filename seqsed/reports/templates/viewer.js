// The spectrogram viewer of every page. It asks its source only for what is on screen, or being heard.

/**
 * @typedef {{ start: number, end: number, low: number, high: number }} View In seconds and hertz.
 * @typedef {{ url: string, start: number, end: number, slowdown: number }} Sound
 * @typedef {object} Source
 * @property {View} whole
 * @property {(view: View, width: number, height: number) => Promise<{ url: string, view: View }>} picture
 * @property {(view: View, slowdown: number) => Sound} sound It may end early, and may be slowed less.
 * @typedef {object} Mark
 * @property {number} onset
 * @property {number} offset
 * @property {string} label
 * @property {number} [hue]
 * @property {string} [className]
 * @property {string[]} [handles] The class names of its onset's and its offset's, if they can be dragged.
 */

const ZOOM_STEP = 2;
const PAN_SHARE = 0.4;
const SHORTEST_VIEW = 0.01;
const NARROWEST_SHARE = 1 / 200;
const LEAST_DRAG_PIXELS = 4;
const SPEEDS = [1, 2, 4, 10];
// A view that reaches over this is played so many times slower, which makes ultrasound audible.
const [ULTRASONIC_HZ, TIME_EXPANSION] = [48_000, 10];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {...(Node | string)} children Text only ever becomes text nodes.
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {number} seconds
 * @param {number} digits
 */
export function clockTime(seconds, digits = 1) {
  const rounded = Number(seconds.toFixed(digits));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/**
 * The key's name, by Shift and not by the letter's case, so that Caps Lock changes nothing.
 * @param {KeyboardEvent} event
 */
export function keyOf({ key, shiftKey }) {
  if (key.length > 1) return shiftKey ? `Shift${key}` : key;
  return shiftKey ? key.toUpperCase() : key.toLowerCase();
}

/**
 * Round values from `first` to `last`, at most about `count` of them, and their spacing.
 * @type {(first: number, last: number, count: number, large?: number[]) => [number[], number]}
 */
function ticks(first, last, count, large = []) {
  const least = (last - first) / count;
  const decimal = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least)));
  const step = (least > 10 && large.find((one) => one >= least)) || decimal.find((one) => one >= least) || least;
  const from = Math.ceil(first / step);
  return [Array.from({ length: Math.floor(last / step) - from + 1 }, (_, index) => (from + index) * step), step];
}

/**
 * A range of this `size`, moved to lie between `least` and `most`.
 * @type {(from: number, size: number, least: number, most: number) => [number, number]}
 */
function fitted(from, size, least, most) {
  const start = Math.max(least, Math.min(from, most - size));
  return [start, Math.min(most, start + size)];
}

export class Viewer {
  /** @type {Source | null} */
  source = null;
  /** @type {View} */
  view = { start: 0, end: 1, low: 0, high: 1 };
  /** @type {[number, number] | null} The stretch that the user has dragged over. */
  selection = null;
  position = 0;
  /** @type {(error: Error | null) => void} Is told when a picture fails to load, and when one loads. */
  onPicture = () => {};

  stage = element("div", { className: "viewer-stage" });
  #image = element("img", { alt: "", hidden: true });
  #marks = element("div");
  #selected = element("div", { className: "viewer-selection" });
  #playhead = element("div", { className: "viewer-playhead" });
  #hertz = element("div", { className: "viewer-hertz" });
  #times = element("div", { className: "viewer-times" });
  #clock = element("span", { className: "viewer-clock" });
  #slider = element("input", { type: "range", step: "any", ariaLabel: "Place in the recording", tabIndex: -1 });
  #player = element("audio", { preservesPitch: false });
  /** @type {Mark[]} */
  #shown = [];
  /** @type {View | null} What the picture covers. It is stretched to fit until the next one comes. */
  #pictured = null;
  /** @type {Source | null} */
  #loadingFrom = null;
  /** @type {(Sound & { until: number }) | null} */
  #sound = null;
  #speed = 0;

  /** @type {[key: string, hint: string, title: string, action: () => void][]} */
  #controls = [
    [" ", "Space", "Play", () => (this.#player.paused ? this.play(this.position) : this.#player.pause())],
    ["ArrowUp", "↑", "Replay", () => this.play()],
    ["ArrowDown", "↓", "Slower", () => ((this.#speed = (this.#speed + 1) % SPEEDS.length), this.play())],
    ["W", "⇧W", "In", () => this.zoom(1 / ZOOM_STEP)],
    ["S", "⇧S", "Out", () => this.zoom(ZOOM_STEP)],
    ["A", "⇧A", "◂", () => this.pan(-PAN_SHARE, 0)],
    ["D", "⇧D", "▸", () => this.pan(PAN_SHARE, 0)],
    ["E", "⇧E", "Hz in", () => this.zoomBand(1 / ZOOM_STEP)],
    ["Q", "⇧Q", "Hz out", () => this.zoomBand(ZOOM_STEP)],
    ["R", "⇧R", "▴", () => this.pan(0, PAN_SHARE)],
    ["F", "⇧F", "▾", () => this.pan(0, -PAN_SHARE)],
    ["X", "⇧X", "All", () => this.source && this.look(this.source.whole)],
  ];

  /** @param {HTMLElement} container */
  constructor(container) {
    const buttons = this.#controls.map(([, hint, title, onclick]) =>
      element("button", { onclick, tabIndex: -1 }, element("kbd", {}, hint), ` ${title}`),
    );
    const bar = element("div", { className: "viewer-bar" }, ...buttons, this.#slider, this.#clock);
    this.stage.append(this.#image, this.#marks, this.#selected, this.#hertz, this.#playhead);
    container.append(this.stage, this.#times, bar, this.#player);
    this.#slider.addEventListener("input", () => this.#lookFrom(this.#slider.valueAsNumber, this.seconds));
    this.#slider.addEventListener("change", () => this.#slider.blur());
    this.stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.stage.addEventListener("pointerdown", (event) => this.#pressed(event));
    this.#player.addEventListener("playing", () => this.#follow());
    this.#player.addEventListener("ended", () => this.#ended());
  }

  get seconds() {
    return this.view.end - this.view.start;
  }

  /**
   * What a key does to the viewer, if anything.
   * @param {KeyboardEvent} event
   */
  action(event) {
    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    return isShortcut ? undefined : this.#controls.find(([key]) => key === keyOf(event))?.[3];
  }

  /**
   * Resolves once the picture is there, or has failed.
   * @param {Source | null} source
   * @param {Partial<View>} [view]
   */
  async show(source, view = {}) {
    this.#player.pause();
    this.source = source;
    this.selection = this.#pictured = this.#sound = null;
    this.#shown = [];
    this.position = view.start ?? source?.whole.start ?? 0;
    await (source ? this.look({ ...source.whole, ...view }) : this.#draw());
  }

  /** @param {Partial<View>} change */
  async look(change) {
    if (!this.source) return;
    const [{ whole }, { start, end, low, high }] = [this.source, { ...this.view, ...change }];
    const times = fitted(start, Math.max(end - start, SHORTEST_VIEW), whole.start, whole.end);
    const band = fitted(low, Math.max(high - low, whole.high * NARROWEST_SHARE), whole.low, whole.high);
    this.view = { start: times[0], end: times[1], low: band[0], high: band[1] };
    this.#draw();
    await this.#load(this.source);
  }

  /** @type {(start: number, seconds: number) => void} */
  #lookFrom = (start, seconds) => void this.look({ start, end: start + seconds });

  /**
   * @param {number} factor
   * @param {number} around Seconds; by default, the selection or a selected mark if there is one in view.
   */
  zoom(factor, around = this.#focus()) {
    this.#lookFrom(around - (around - this.view.start) * factor, this.seconds * factor);
  }

  #focus() {
    const mark = this.#shown.find(({ className }) => className?.includes("selected"));
    const [start, end] = this.selection ?? (mark ? [mark.onset, mark.offset] : [-1, -1]);
    const middle = (start + end) / 2;
    return middle >= this.view.start && middle <= this.view.end ? middle : this.view.start + this.seconds / 2;
  }

  /** @param {number} factor */
  zoomBand(factor, around = this.view.low) {
    const { low, high } = this.view;
    this.look({ low: around - (around - low) * factor, high: around + (high - around) * factor });
  }

  /** @type {(later: number, higher: number) => void} By shares of the view. */
  pan = (later, higher) => {
    const { start, end, low, high } = this.view;
    const [seconds, hertz] = [later * (end - start), higher * (high - low)];
    this.look({ start: start + seconds, end: end + seconds, low: low + hertz, high: high + hertz });
  };

  /** @param {number} time */
  reveal(time) {
    if (time < this.view.start || time > this.view.end) this.#lookFrom(time - this.seconds / 2, this.seconds);
  }

  /** @param {Mark[]} marks */
  mark(marks) {
    this.#shown = marks;
    this.#draw();
  }

  /** @param {[number, number] | null} stretch */
  select(stretch) {
    this.selection = stretch;
    this.#draw();
  }

  /** @param {{ clientX: number }} pointer */
  timeAt({ clientX }) {
    const { left, width } = this.stage.getBoundingClientRect();
    return this.view.start + Math.max(0, Math.min(1, (clientX - left) / width)) * this.seconds;
  }

  /**
   * Plays the selection, or else the view, in the band that is shown.
   * @param {number} [from] Where to start, if that lies inside.
   */
  play(from, [start, until] = this.selection ?? [this.view.start, this.view.end]) {
    if (!this.source) return;
    this.position = from !== undefined && from >= start && from < until - SHORTEST_VIEW / 2 ? from : start;
    const sound = this.source.sound({ ...this.view, start: this.position, end: until }, this.#slowdown);
    this.#sound = { ...sound, until };
    this.#player.src = sound.url;
    this.#player.currentTime = (this.position - sound.start) * sound.slowdown;
    this.#player.playbackRate = Math.min(16, sound.slowdown / this.#slowdown);
    // A browser plays nothing before the first key, and the next sound may interrupt this one.
    this.#player.play().catch(() => {});
    this.#drawPlayhead();
  }

  get #slowdown() {
    return SPEEDS[this.#speed] * (this.view.high > ULTRASONIC_HZ ? TIME_EXPANSION : 1);
  }

  #follow() {
    if (!this.#sound || this.#player.paused) return;
    this.position = Math.min(this.#sound.until, this.#sound.start + this.#player.currentTime / this.#sound.slowdown);
    if (this.position >= this.#sound.until) this.#player.pause();
    this.#drawPlayhead();
    requestAnimationFrame(() => this.#follow());
  }

  #ended() {
    if (!this.#sound) return;
    const { end, until } = this.#sound;
    if (end < until - SHORTEST_VIEW) return this.play(end, [end, until]);
    this.position = until;
    this.#drawPlayhead();
  }

  /**
   * One request at a time, and then one for wherever the view has got to.
   * @param {Source} source
   */
  async #load(source) {
    if (this.#loadingFrom === source) return;
    this.#loadingFrom = source;
    this.stage.ariaBusy = "true";
    try {
      for (let wanted; source === this.source && wanted !== this.view;) {
        const { url, view } = await source.picture(
          (wanted = this.view),
          this.stage.clientWidth,
          this.stage.clientHeight,
        );
        const image = element("img", { alt: "Spectrogram", src: url });
        await image.decode();
        if (source !== this.source) return;
        this.#image.replaceWith((this.#image = image));
        this.#pictured = view;
        this.#draw();
        this.onPicture(null);
      }
    } catch (error) {
      if (source === this.source) this.onPicture(/** @type {Error} */ (error));
    } finally {
      if (this.#loadingFrom === source) [this.#loadingFrom, this.stage.ariaBusy] = [null, "false"];
    }
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const { bottom, height, width } = this.stage.getBoundingClientRect();
    const factor = ZOOM_STEP ** Math.max(-1, Math.min(1, event.deltaY / (event.deltaMode ? 6 : 200)));
    const { low, high } = this.view;
    if (event.altKey) this.zoomBand(factor, low + ((bottom - event.clientY) / height) * (high - low));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.pan((event.deltaX || event.deltaY) / width, 0);
    else this.zoom(factor, this.timeAt(event));
  }

  /**
   * Calls `move` until the pointer is released, and then `drop`, with whether it moved at all.
   * @param {PointerEvent} down
   * @param {(event: PointerEvent) => void} move
   * @param {(hasMoved: boolean) => void} drop
   */
  drag(down, move, drop) {
    const dragging = new AbortController();
    let hasMoved = false;
    /** @param {PointerEvent} event */
    const follow = (event) => {
      hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) >= LEAST_DRAG_PIXELS;
      if (hasMoved) move(event);
    };
    this.stage.setPointerCapture(down.pointerId);
    addEventListener("pointermove", follow, { signal: dragging.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => (dragging.abort(), drop(hasMoved)), { signal: dragging.signal });
    }
  }

  /** @param {PointerEvent} down A page that edits marks takes the presses on them first. */
  #pressed(down) {
    if (down.defaultPrevented || down.button > 1 || !this.source) return;
    const anchor = this.timeAt(down);
    let last = down;
    /** @param {PointerEvent} event */
    const pan = (event) => {
      const { clientWidth, clientHeight } = this.stage;
      this.pan((last.clientX - event.clientX) / clientWidth, (event.clientY - last.clientY) / clientHeight);
      last = event;
    };
    if (down.shiftKey || down.button === 1) return this.drag(down, pan, () => {});
    this.drag(
      down,
      (event) => this.select([Math.min(anchor, this.timeAt(event)), Math.max(anchor, this.timeAt(event))]),
      (hasMoved) => (hasMoved ? this.play() : (this.select(null), this.play(anchor))),
    );
  }

  /** @type {(made: HTMLElement, start: number, end?: number) => HTMLElement} */
  #placed = (made, start, end) => {
    made.style.left = `${(100 * (start - this.view.start)) / this.seconds}%`;
    if (end !== undefined) made.style.width = `${(100 * (end - start)) / this.seconds}%`;
    return made;
  };

  #draw() {
    const { start, end, low, high } = this.view;
    /** @param {number} hertz */
    const share = (hertz) => `${(100 * hertz) / (high - low)}%`;
    this.#image.hidden = !this.#pictured;
    if (this.#pictured) {
      const { style } = this.#placed(this.#image, this.#pictured.start, this.#pictured.end);
      [style.bottom, style.height] = [share(this.#pictured.low - low), share(this.#pictured.high - this.#pictured.low)];
    }
    this.#selected.hidden = !this.selection;
    if (this.selection) this.#placed(this.#selected, ...this.selection);
    const [times, step] = this.source ? ticks(start, end, 10, [15, 30, 60, 120, 300, 600, 900, 1800, 3600]) : [[], 1];
    const digits = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
    this.#times.replaceChildren(
      ...times.map((time) => this.#placed(element("span", {}, clockTime(time, digits)), time)),
    );
    const levels = this.source ? ticks(low + 0.04 * (high - low), high - 0.1 * (high - low), 6)[0] : [];
    this.#hertz.replaceChildren(
      ...levels.map((hertz) => {
        const tick = element("span", {}, `${Number((hertz / 1000).toFixed(3))} kHz`);
        tick.style.bottom = share(hertz - low);
        return tick;
      }),
    );
    const whole = this.source?.whole ?? this.view;
    Object.assign(this.#slider, { min: whole.start, max: whole.end - this.seconds, value: start });
    this.#slider.style.visibility = this.seconds < whole.end - whole.start - 1e-6 ? "visible" : "hidden";
    this.#drawMarks();
    this.#drawPlayhead();
  }

  #drawMarks() {
    const boxes = this.#shown.flatMap(({ onset, offset, label, hue, className = "", handles = [] }, index) => {
      if (offset < this.view.start || onset > this.view.end) return [];
      const caption = element("span", { title: label, className: label.length < 3 ? "short" : "" }, label);
      const grips = handles.map((name) => element("div", { className: `handle ${name}` }));
      const box = element("div", { className: `event ${className}` }, caption, ...grips);
      box.dataset.index = String(index);
      if (hue !== undefined) box.style.setProperty("--hue", String(hue));
      // Cut a little outside the view, so that the caption of a long event stays in sight.
      const margin = this.seconds / 150;
      return this.#placed(box, Math.max(onset, this.view.start - margin), Math.min(offset, this.view.end + margin));
    });
    this.#marks.replaceChildren(...boxes);
  }

  #drawPlayhead() {
    this.#placed(this.#playhead, this.position).hidden = !this.source;
    const speed = this.#slowdown > 1 ? ` · ${this.#slowdown}× slower` : "";
    this.#clock.textContent = this.source
      ? `${clockTime(this.position)} / ${clockTime(this.source.whole.end)}${speed}`
      : "";
  }
}
