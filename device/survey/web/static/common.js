// Text only ever enters a page through textContent, so no name can become markup.

export const $ = (selector) => document.querySelector(selector);
export const pageData = () => JSON.parse($("#data").textContent);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let toastTimer;
export function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 6000);
}

// The server acts on a request once however often it is sent, so a lost answer is simply asked for again.
export async function post(url, body, { tries = 4, waitMs = 15000 } = {}) {
  const headers = { "Content-Type": "application/json", "X-Survey": "page" };
  for (let left = tries; left > 0; left--) {
    const options = { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(waitMs) };
    const response = await fetch(url, options).catch(() => sleep(400));
    if (response?.ok) return response.json();
    if (response) throw new Error(await response.text());
  }
  throw new Error("The server does not answer. Check what was saved before you try again.");
}

export async function sendChanges(changes) {
  const batch = crypto.randomUUID().replaceAll("-", "").slice(0, 12);
  return { batch, frame: await post("/api/changes", { batch, changes }) };
}

export function showCounts(frame) {
  const [area, basis] = frame.area;
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const rows = frame.counts.map(([name, fcus, colour]) =>
    row("td", [element("i", { style: `background: ${colour}` }), name], `${fcus}`, (fcus / area).toFixed(1)));
  const waiting = frame.status === "waiting" ? "Counting…" : frame.reason ? `Not assessed: ${frame.reason}` : "No flowers";
  $("#counts").replaceChildren(...(rows.length ? [row("th", "Species", "FCUs", `per m² (${basis})`), ...rows] : [row("td", waiting)]));
  $("#trial").hidden = !frame.trial;
}
