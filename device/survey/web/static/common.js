// These helpers are shared by the pages' scripts. Text enters a page only as text
// nodes, so that no name can become markup.

export const $ = (selector) => document.querySelector(selector);
export const pageData = () => JSON.parse($("#data").textContent);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Creates an element with the given properties and children.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let toastTimer;
// Shows a message at the bottom of the page for a few seconds.
export function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 6000);
}

// Posts JSON, and returns the JSON answer. If the answer is lost, the request is sent
// again. That is safe, because the server acts only once on a repeated request.
export async function post(url, body, { tries = 4, waitMs = 15000 } = {}) {
  const headers = { "Content-Type": "application/json", "X-Survey": "page" };
  for (let left = tries; left > 0; left--) {
    const options = {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(waitMs),
    };
    const response = await fetch(url, options).catch(() => null);
    if (response?.ok) return response.json();
    if (response) throw new Error(await response.text());
    await sleep(400);
  }
  throw new Error(
    "The server does not answer. Check what was saved before you try again.",
  );
}

// Saves changes as one edit. Returns the edit's id, and the frame as it is afterwards.
export async function sendChanges(changes) {
  const batch = crypto.randomUUID().replaceAll("-", "").slice(0, 12);
  return { batch, frame: await post("/api/changes", { batch, changes }) };
}

// Fills the table of a frame's counts.
export function showCounts(frame) {
  const [areaM2, basis] = frame.area;
  const rows = frame.counts.map(([name, fcus, colour]) => {
    const swatch = element("i", { style: `background: ${colour}` });
    return element(
      "tr",
      {},
      element("td", {}, swatch, name),
      element("td", {}, `${fcus}`),
      element("td", {}, (fcus / areaM2).toFixed(1)),
    );
  });
  if (rows.length) {
    const header = textRow("th", ["Species", "FCUs", `per m² (${basis})`]);
    $("#counts").replaceChildren(header, ...rows);
  } else {
    $("#counts").replaceChildren(textRow("td", [whyNoCounts(frame)]));
  }
  $("#trial").textContent = frame.notice;
  $("#trial").hidden = !frame.notice;
}

function textRow(cellTag, texts) {
  return element("tr", {}, ...texts.map((text) => element(cellTag, {}, text)));
}

function whyNoCounts(frame) {
  if (frame.status === "waiting") return "Counting…";
  if (frame.reason) return `Not assessed: ${frame.reason}`;
  return "No flowers";
}
