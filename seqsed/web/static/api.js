// The page of `seqsed serve`, drawn from its OpenAPI description. It loads nothing from anywhere else.

const form = document.forms[0];
const output = /** @type {HTMLElement} */ (form.querySelector("pre"));

/** @type {(title: string, lines: string[]) => void} */
function addCard(title, lines) {
  const card = Object.assign(document.createElement("section"), { className: "card wide" });
  card.append(Object.assign(document.createElement("h1"), { textContent: title }));
  card.append(...lines.map((textContent) => Object.assign(document.createElement("div"), { textContent })));
  form.before(card);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  try {
    const headers = { Authorization: `Bearer ${fields.get("token")}` };
    const answer = await fetch("detect", { method: "POST", body: fields.get("audio"), headers });
    const version = answer.headers.get("X-Model-Version");
    output.textContent = `${answer.status}${version ? `, model ${version}` : ""}\n${JSON.stringify(await answer.json(), null, 2)}`;
  } catch (error) {
    output.textContent = String(error);
  }
});

const { info, paths, components } = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description, parameters = [], responses }] of Object.entries(methods)) {
    addCard(`${method.toUpperCase()} ${path}`, [
      description,
      ...parameters.map((/** @type {{ name: string }} */ { name }) => `Optional in the query: ${name}`),
      ...Object.entries(responses).map(([status, response]) => `${status}: ${response.description}`),
    ]);
  }
}
addCard("WebSocket /stream", [info.description]);
addCard("An event", [Object.keys(components.schemas.Detection.properties).join(", ")]);

export {};
