// Calls to the server, and the saving of answers, which survives its absence.

const RETRY_MS = 1000;
const STORED = "unsaved";

export class Refusal extends Error {}

export async function call(path, query = {}, method = "GET", body = undefined) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const content = await (isJson ? response.json() : response.blob());
  if (!response.ok) throw new (response.status < 500 ? Refusal : Error)(content.detail ?? response.statusText);
  return content;
}

// Changes go to the server one at a time, in order. Until then they are kept where a reload finds them.
export class Saver {
  pending = JSON.parse(sessionStorage.getItem(STORED) ?? "[]");
  trouble = "";
  #sending = false;

  constructor(onChange, onOverruled) {
    Object.assign(this, { onChange, onOverruled });
    addEventListener("beforeunload", (event) => this.trouble && event.preventDefault());
  }

  // `added` is the label that the change appends, if that is all it does.
  save(name, before, after, added = null) {
    this.pending.push({ name, before, after, added });
    this.send();
  }

  latest(name) {
    return this.pending.findLast((change) => change.name === name)?.after;
  }

  async send() {
    this.#report();
    if (this.#sending) return;
    this.#sending = true;
    while (this.pending.length) {
      const change = this.pending[0];
      const { name, before, after } = change;
      try {
        const { saved, answer } = await call("answer", { name }, "PUT", { before, after });
        this.trouble = "";
        if (saved) this.pending.shift();
        else this.#rebase(name, answer);
      } catch (error) {
        this.trouble = error instanceof TypeError ? "the server does not answer" : error.message;
        this.#report();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
      this.#report();
    }
    this.#sending = false;
  }

  // Another tab changed the clip. Added labels go after its ones, and anything else gives way.
  #rebase(name, answer) {
    this.pending = this.pending.filter((change) => change.name !== name || change.added !== null);
    for (const change of this.pending.filter((change) => change.name === name)) {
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
