// Calls to the server, and the saving of answers, which survives its absence.

/**
 * What server.py sends and takes.
 * @typedef {[label: string, count: number]} Class
 * @typedef {[onset: number, offset: number]} Span
 * @typedef {[onset: number, offset: number, label: string, confidence: number | null]} Proposed
 * @typedef {{ sequence: string[] | null, times: Span[] | null }} Answer
 * @typedef {{ times: Span[], fit: number }} Aligned
 * @typedef {{ seconds: number, proposal: Proposed[] | null }} Facts
 */

/**
 * @typedef {object} Status
 * @property {string} file
 * @property {string} project
 * @property {number} unsettled How many blank rows may be still to do.
 * @property {number} clips
 * @property {number} labelled
 * @property {Class[]} classes
 * @property {number} model How many have been loaded, so it changes with each new one.
 * @property {number} unranked
 * @property {[name: string, doubtOrFit: number | null][]} queue
 * @property {{ state: "idle" | "running" | "done" | "failed", text: string, percent: number | null }} training
 */

/**
 * The reply of each route, by method and path.
 * @typedef {object} Replies
 * @property {{ status: Status, clip: Facts, picture: Blob, sound: Blob, answer: Answer }} GET
 * @property {{ answer: { saved: boolean, answer: Answer } }} PUT
 * @property {{ align: Aligned, skip: null, classes: string, settle: null, train: null }} POST
 */

/** @typedef {{ project: string, name: string, before: Answer, after: Answer, added: string | null }} Change */

const RETRY_MS = 1000;
const STORED = "unsaved";

export class Refusal extends Error {
  // Whether the same request may succeed later.
  isPassing = false;
}

/**
 * @template {keyof Replies[Method] & string} Path
 * @template {keyof Replies} [Method="GET"]
 * @param {Path} path
 * @param {Record<string, string>} [query]
 * @param {Method} [method]
 * @param {object} [body]
 * @returns {Promise<Replies[Method][Path]>}
 */
export async function call(path, query = {}, method = /** @type {Method} */ ("GET"), body = undefined) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const content = await (isJson ? response.json() : response.blob());
  if (response.ok) return content;
  const message = content.detail ?? response.statusText;
  throw response.status < 500 ? Object.assign(new Refusal(message), { isPassing: !!content.retry }) : new Error(message);
}

// Changes go to the server one at a time, in order. Until then they are kept where a reload finds them.
export class Saver {
  /** @type {Change[]} */
  pending = JSON.parse(sessionStorage.getItem(STORED) ?? "[]");
  project = "";
  trouble = "";
  /** @type {Map<string, string>} By clip, the labels that could not be saved, and why. */
  setAside = new Map();
  #sending = false;

  /**
   * @param {() => void} onChange
   * @param {(name: string, answer: Answer) => void} onOverruled
   */
  constructor(onChange, onOverruled) {
    this.onChange = onChange;
    this.onOverruled = onOverruled;
    addEventListener("beforeunload", (event) => this.trouble && event.preventDefault());
  }

  /**
   * @param {string} name
   * @param {Answer} before
   * @param {Answer} after
   * @param {string | null} added The label that the change appends, if that is all it does.
   */
  save(name, before, after, added = null) {
    this.pending.push({ project: this.project, name, before, after, added });
    this.send();
  }

  /** @param {string} name */
  latest(name) {
    return this.pending.findLast((change) => change.name === name && change.project === this.project)?.after;
  }

  async send() {
    this.#report();
    if (this.#sending) return;
    this.#sending = true;
    while (this.pending.length) {
      const change = this.pending[0];
      const { project = "", name, before, after } = change;
      try {
        const { saved, answer } = await call("answer", { name, key: project }, "PUT", { before, after });
        this.trouble = "";
        if (saved) this.pending.shift();
        else this.#rebase(name, answer);
      } catch (error) {
        if (error instanceof Refusal && !error.isPassing) {
          const labels = after.sequence ? after.sequence.join(", ") || "no events" : "no labels";
          this.setAside.set(name, `Not saved: ${name} (${labels}). ${error.message}`);
          this.pending.shift();
          this.trouble = "";
          this.#report();
          continue;
        }
        this.trouble = error instanceof TypeError ? "the server does not answer" : /** @type {Error} */ (error).message;
        this.#report();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
      this.#report();
    }
    this.#sending = false;
  }

  /**
   * Another tab changed the clip. Added labels go after its ones, and anything else gives way.
   * @param {string} name
   * @param {Answer} answer
   */
  #rebase(name, answer) {
    this.pending = this.pending.filter((change) => change.name !== name || change.added !== null);
    for (const change of this.pending) {
      if (change.name !== name || change.added === null) continue;
      change.before = answer;
      answer = change.after = { sequence: [...(answer.sequence ?? []), change.added], times: null };
    }
    this.onOverruled(name, answer);
  }

  #report() {
    sessionStorage.setItem(STORED, JSON.stringify(this.pending));
    this.onChange();
  }
}
