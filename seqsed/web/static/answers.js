// Edits of one clip's labels. Each gives a new answer, and leaves the old one for undo.

/**
 * @typedef {[onset: number, offset: number]} Span
 * @typedef {{ sequence: string[] | null, times: Span[] | null }} Answer No sequence until it is labelled.
 * @typedef {[answer: Answer, index: number]} Placed An answer, and where the edited event now is in it.
 */

export const UNLABELLED = { sequence: null, times: null };
const SHORTEST_EVENT = 0.002;

/** @type {(answer: Answer, index: number, label: string) => Answer} */
export const inserted = ({ sequence }, index, label) => ({
  sequence: (sequence ?? []).toSpliced(index, 0, label),
  times: null,
});

/** @type {(answer: Answer, index: number, label: string) => Answer} */
export const replaced = ({ sequence, times }, index, label) => ({
  sequence: (sequence ?? []).with(index, label),
  times,
});

/** @type {(answer: Answer, index: number) => Answer} */
export const removed = ({ sequence, times }, index) =>
  sequence && sequence.length > 1
    ? { sequence: sequence.toSpliced(index, 1), times: times && times.toSpliced(index, 1) }
    : UNLABELLED;

/**
 * With the event at `index`, which may be one past the last, at these times. Events follow their onsets.
 * @type {(answer: Answer, index: number, label: string, span: Span) => Placed}
 */
export function placed({ sequence, times }, index, label, span) {
  const rounded = /** @type {Span} */ (span.map((time) => Number(time.toFixed(4))));
  const event = { span: rounded, label };
  const events = (times ?? [])
    .map((own, place) => ({ span: own, label: sequence?.[place] ?? "" }))
    .toSpliced(index, 1, event);
  events.sort((a, b) => a.span[0] - b.span[0] || a.span[1] - b.span[1] || (a.label < b.label ? -1 : 1));
  return [{ sequence: events.map((own) => own.label), times: events.map((own) => own.span) }, events.indexOf(event)];
}

/**
 * A span with its onset (0), its offset (1) or both (null) moved, inside a clip that lasts `length`.
 * @type {(span: Span, side: number | null, seconds: number, length: number) => Span}
 */
export function shifted([onset, offset], side, seconds, length) {
  /** @type {(value: number, least: number, most: number) => number} */
  const within = (value, least, most) => Math.max(least, Math.min(most, value));
  if (side === 0) return [within(onset + seconds, 0, offset - SHORTEST_EVENT), offset];
  if (side === 1) return [onset, within(offset + seconds, onset + SHORTEST_EVENT, length)];
  const step = within(seconds, -onset, length - offset);
  return [onset + step, Math.max(offset + step, onset + step + SHORTEST_EVENT)];
}
