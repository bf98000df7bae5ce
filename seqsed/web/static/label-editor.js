// Editing the open clip's labels, by key and by pointer, with undo.

import { inserted, placed, removed, replaced, shifted, UNLABELLED } from "./answers.js";
import { showAnswer } from "./label-view.js";
import { act, note, tell, viewer } from "./page.js";
import { call, Refusal } from "./server.js";

/** @import { Answer, Span } from "./answers.js" */
/** @import { Clip } from "./label-view.js" */
/** @import { Saver } from "./server.js" */

const NUDGES_A_VIEW = 500;
const NEW_STRETCH_SHARE = 0.1;

export class Editor {
  /** @type {Clip} */
  clip = { name: "", seconds: 0, answer: UNLABELLED };
  hasModel = false;
  /** @type {{ name: string, answer: Answer }[]} */
  #undoable = [];
  /** @type {{ name: string, answer: Answer }[]} */
  #redoable = [];

  /** @type {Record<string, () => unknown>} */
  actions = {
    Backspace: () => this.#goBack(this.#undoable, this.#redoable, "Nothing to undo in this clip. Del drops a label."),
    ShiftBackspace: () => this.#goBack(this.#redoable, this.#undoable, "Nothing to redo in this clip."),
    Delete: () => this.#remove(),
    "-": () => this.#change({ sequence: [], times: null }),
    "=": () =>
      this.clip.proposal && this.#change({ sequence: this.clip.proposal.map((event) => event[2]), times: null }),
    ",": () => this.#moveCaret(this.#caret - 1),
    ".": () => this.#moveCaret(this.#caret + 1),
    Home: () => this.#moveCaret(0),
    End: () => this.#moveCaret(Infinity),
    Escape: () => (viewer.select(null), this.#moveCaret(Infinity)),
    "[": () => this.#pick(-1),
    "]": () => this.#pick(1),
    ShiftArrowLeft: () => this.#nudge(-1),
    ShiftArrowRight: () => this.#nudge(1),
    N: () => this.#newStretch(),
  };

  /** @param {Saver<Answer>} saver */
  constructor(saver) {
    this.saver = saver;
    viewer.stage.addEventListener("pointerdown", (down) => this.#pressed(down), { capture: true });
  }

  get #count() {
    return this.clip.answer.sequence?.length ?? 0;
  }

  get #caret() {
    return Math.min(this.clip.caret ?? Infinity, 2 * this.#count);
  }

  get #selected() {
    return this.#caret % 2 ? this.#caret >> 1 : null;
  }

  /** The answer with its own times, or else the model's. */
  get #timed() {
    const { answer, aligned } = this.clip;
    return { sequence: answer.sequence, times: answer.times ?? aligned?.times ?? null };
  }

  forget() {
    this.#undoable.length = this.#redoable.length = 0;
  }

  /** @param {Answer} answer */
  show(answer) {
    const clip = Object.assign(this.clip, { answer, aligned: null });
    clip.caret = this.#caret < 2 * this.#count ? this.#caret : null;
    tell("", "clip");
    this.draw();
    if (!this.hasModel || !answer.sequence || answer.times || !clip.seconds) return;
    const isStill = () => clip === this.clip && clip.answer === answer;
    call("align", { name: clip.name }, "POST", { sequence: answer.sequence }).then(
      (aligned) => isStill() && ((clip.aligned = aligned), this.draw()),
      (error) => isStill() && error instanceof Refusal && tell(error.message, "clip"),
    );
  }

  draw() {
    showAnswer(this.clip, (caret) => act(() => this.#moveCaret(caret)));
  }

  /**
   * Names the stretch that was dragged over, replaces the selected label, or goes in at the caret.
   * @param {string} label
   */
  enter(label) {
    const [{ answer, seconds }, index] = [this.clip, this.#selected];
    if (viewer.selection) {
      const [after, place] = placed(this.#timed, Infinity, label, shifted(viewer.selection, null, 0, seconds));
      if (this.#count && !this.#timed.times) note(`Draw each sound. The order was: ${answer.sequence?.join(", ")}`);
      viewer.select(null);
      this.#change(after, { caret: 2 * place + 1 });
    } else if (index !== null) {
      this.#change(replaced(answer, index, label), { caret: this.#caret });
    } else if (answer.times) {
      tell("This clip is timed, so first drag over the sound, or press ⇧N.");
    } else {
      const isAtEnd = this.#caret === 2 * this.#count;
      this.#change(inserted(answer, this.#caret / 2, label), { added: isAtEnd ? label : null, caret: this.#caret + 2 });
    }
  }

  /**
   * @param {Answer} after
   * @param {{ added?: string | null, before?: Answer, caret?: number | null }} options
   */
  #change(after, { added = null, before = this.clip.answer, caret = null } = {}) {
    const { name, seconds } = this.clip;
    if (!seconds || JSON.stringify(after) === JSON.stringify(before)) return;
    this.#undoable.push({ name, answer: before });
    this.#redoable = this.#redoable.filter((step) => step.name !== name);
    this.saver.save(name, before, after, added);
    this.clip.caret = caret;
    this.show(after);
  }

  /** @type {(from: { name: string, answer: Answer }[], to: typeof from, otherwise: string) => void} */
  #goBack = (from, to, otherwise) => {
    const last = from.findLastIndex(({ name }) => name === this.clip.name);
    if (last < 0) return tell(otherwise);
    const [{ name, answer }] = from.splice(last, 1);
    to.push({ name, answer: this.clip.answer });
    this.saver.save(name, this.clip.answer, answer);
    this.show(answer);
  };

  #remove() {
    const index = this.#selected ?? this.#caret / 2 - 1;
    if (index >= 0 || !this.#count) this.#change(removed(this.clip.answer, index), { caret: 2 * Math.max(0, index) });
  }

  /** @type {(caret: number, side?: number | null) => void} */
  #moveCaret = (caret, side = null) => {
    Object.assign(this.clip, { caret: caret < 2 * this.#count ? Math.max(0, caret) : null, side });
    const span = this.#selected === null ? null : this.#timed.times?.[this.#selected];
    if (span) viewer.reveal(span[side ?? 0]);
    this.draw();
  };

  /** @param {number} step */
  #pick(step) {
    const edges = 2 * (this.#timed.times?.length ?? 0);
    if (!edges) return tell("There are no boundaries yet. Draw an event, or train a model.");
    const { side = null } = this.clip;
    const from =
      side === null ? 2 * (this.#caret >> 1) + (step > 0 ? -1 : 2 * (this.#caret % 2)) : this.#caret - 1 + side;
    const edge = (from + step + edges) % edges;
    this.#moveCaret(edge | 1, edge % 2);
  }

  /** @param {number} step */
  #nudge(step) {
    const seconds = (step * viewer.seconds) / NUDGES_A_VIEW;
    const [index, timed] = [this.#selected, this.#timed];
    if (viewer.selection) return viewer.select(shifted(viewer.selection, null, 5 * seconds, this.clip.seconds));
    if (index === null || !timed.times) return;
    const [after, place] = this.#moved(timed, index, seconds);
    this.#change(after, { caret: 2 * place + 1 });
  }

  /** @type {(timed: Answer, index: number, seconds: number) => [Answer, number]} */
  #moved = (timed, index, seconds) => {
    const span = shifted(
      /** @type {Span} */ (timed.times?.[index]),
      this.clip.side ?? null,
      seconds,
      this.clip.seconds,
    );
    return placed(timed, index, timed.sequence?.[index] ?? "", span);
  };

  #newStretch() {
    const { start, end } = viewer.view;
    const length = NEW_STRETCH_SHARE * viewer.seconds;
    const onset =
      viewer.position > start && viewer.position < end - length ? viewer.position : (start + end - length) / 2;
    this.clip.side = null;
    viewer.select([onset, onset + length]);
  }

  /** @param {PointerEvent} down On an event's handle or caption. */
  #pressed(down) {
    const [target, { clip }, timed] = [/** @type {HTMLElement} */ (down.target), this, this.#timed];
    if (down.button || !timed.times || !target.matches(".handle, .event span")) return;
    down.preventDefault();
    const [index, before, grip] = [Number(target.parentElement?.dataset.index), clip.answer, viewer.timeAt(down)];
    Object.assign(clip, {
      caret: 2 * index + 1,
      side: target.matches(".handle") ? Number(target.matches(".offset")) : null,
    });
    viewer.select(null);
    this.draw();
    // A key pressed during the drag may open another clip, or change this one.
    let dragged = before;
    const isStill = () => clip === this.clip && clip.answer === dragged;
    /** @param {PointerEvent} event */
    const move = (event) => {
      if (!isStill()) return;
      const [after, place] = this.#moved(timed, index, viewer.timeAt(event) - grip);
      Object.assign(clip, { answer: (dragged = after), caret: 2 * place + 1 });
      this.draw();
    };
    viewer.drag(down, move, (hasMoved) => {
      if (!hasMoved) viewer.play(undefined, timed.times?.[index]);
      else if (isStill()) this.#change(dragged, { before, caret: clip.caret });
    });
  }
}
