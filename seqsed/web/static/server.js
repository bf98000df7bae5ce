// Calls to the server, and the saving of changes, which survives its absence.

const RETRY_MS = 1000;

export class Refusal extends Error {
  // Whether the same request may succeed later.
  isPassing = false;
}

/** @type {(path: string, query: Record<string, string | number>) => string} */
export const address = (path, query) =>
  `api/${path}?${new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]))}`;

/**
 * @param {string} path
 * @param {Record<string, string | number>} [query]
 * @param {"GET" | "PUT" | "POST"} [method]
 * @param {object} [body]
 * @returns {Promise<any>} JSON, or else a Blob.
 */
export async function call(path, query = {}, method = "GET", body = undefined) {
  const response = await fetch(address(path, query), {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const content = await (isJson ? response.json() : response.blob());
  if (response.ok) return content;
  const message = content.detail ?? response.statusText;
  throw response.status < 500
    ? Object.assign(new Refusal(message), { isPassing: !!content.retry })
    : new Error(message);
}

/** @param {unknown} error */
export const causeOf = (error) =>
  error instanceof TypeError ? "The server does not answer." : /** @type {Error} */ (error).message;

/**
 * @template Answer
 * @typedef {{ project: string, name: string, before: Answer, after: Answer, added: string | null }} Change
 */

/**
 * Changes go to the server one at a time, in order. Until then they are kept where a reload finds them.
 * @template Answer
 */
export class Saver {
  project = "";
  trouble = "";
  /** @type {Map<string, string>} By name, what could not be saved, and why. */
  setAside = new Map();
  /** @type {Promise<void> | null} */
  #sending = null;

  /**
   * @param {object} page
   * @param {string} page.stored Its key in the session's storage.
   * @param {(change: Change<Answer>) => string} page.describe
   * @param {(answer: Answer, label: string) => Answer | null} [page.append] Null if no label can be appended.
   * @param {() => void} page.onChange
   * @param {(name: string, answer: Answer) => void} page.onOverruled
   */
  constructor(page) {
    this.page = page;
    /** @type {Change<Answer>[]} */
    this.pending = JSON.parse(sessionStorage.getItem(page.stored) ?? "[]");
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

  /** Resolves once nothing is left to save. */
  send() {
    this.#report();
    if (this.pending.length) this.#sending ??= this.#sendAll();
    return this.#sending;
  }

  async #sendAll() {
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
          this.setAside.set(name, `Not saved: ${this.page.describe(change)}. ${error.message}`);
          this.pending.shift();
          this.trouble = "";
          this.#report();
          continue;
        }
        this.trouble = causeOf(error).replace(/\.$/, "");
        this.#report();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
      this.#report();
    }
    this.#sending = null;
  }

  /**
   * Another tab changed the clip. Added labels go after its ones, and anything else gives way.
   * @param {string} name
   * @param {Answer} answer
   */
  #rebase(name, answer) {
    this.pending = this.pending.filter((change) => {
      if (change.name !== name) return true;
      const after = change.added !== null && this.page.append?.(answer, change.added);
      if (after) [change.before, change.after, answer] = [answer, after, after];
      return after;
    });
    this.page.onOverruled(name, answer);
  }

  #report() {
    sessionStorage.setItem(this.page.stored, JSON.stringify(this.pending));
    this.page.onChange();
  }
}
