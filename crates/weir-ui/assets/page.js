// @ts-check
// The server draws each view, and sends it again when it changes. This keeps that stream open,
// brings the document up to date, and turns links and forms into requests that have the token.
"use strict";

const RETRY_MS = 1000;
const root = document.documentElement;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

// The token and the theme

/** A browser may forbid storage. The page then works until it is reloaded. */
const storage = {
  /** @param {string} key */
  get(key) {
    try { return localStorage.getItem(key); } catch { return null; }
  },
  /** @param {string} key @param {string} value */
  set(key, value) {
    try { localStorage.setItem(key, value); } catch { /* see above */ }
  },
};

const firstToken = document.querySelector("meta[name=weir-token]")?.getAttribute("content") ?? "";
storage.set("token", firstToken);
{
  const shareable = new URL(location.href);
  shareable.searchParams.delete("token");
  history.replaceState(null, "", shareable);
}

/** Another tab may have been given a newer token, by a weir that was started again. @param {string} address */
function signed(address) {
  const url = new URL(address, location.href);
  url.searchParams.set("token", storage.get("token") ?? firstToken);
  return url;
}

root.dataset.theme = storage.get("theme") ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  storage.set("theme", root.dataset.theme);
}

// The document

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id || node.getAttribute("data-key") || ""}` : node.nodeName;
}

/**
 * Gives `shown` the children of `wanted`. What stays is kept, with its focus, selection and scrolling.
 * @param {Node} shown @param {Node} wanted
 */
function updateChildren(shown, wanted) {
  const spare = Map.groupBy(shown.childNodes, keyOf);
  const pairs = [...wanted.childNodes].map((node) => ({ node, twin: spare.get(keyOf(node))?.shift() }));
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = shown.firstChild;
  for (const { node, twin } of pairs) {
    if (twin && twin === next) next = twin.nextSibling;
    else shown.insertBefore(twin ?? node, next);
    if (twin) update(twin, node);
  }
}

/** @param {Node} shown @param {Node} wanted */
function update(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const value = wanted instanceof HTMLInputElement || wanted instanceof HTMLSelectElement ? wanted.value : null;
  updateChildren(shown, wanted);
  // What is being typed is newer than what the server has seen.
  if (value !== null && "value" in shown && !(isTyping && shown === document.activeElement)) shown.value = value;
}

/** @param {ParentNode} within */
function showAges(within) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  for (const time of within.querySelectorAll("time")) {
    const then = new Date(time.dateTime);
    const seconds = (Date.now() - then.getTime()) / 1000;
    const unit = units.find(([length]) => seconds >= length);
    const age = unit ? `${Math.floor(seconds / unit[0])} ${unit[1]} ago` : "just now";
    if (time.textContent !== age) time.textContent = age;
    time.title ||= then.toLocaleString();
  }
}

/** @param {{title: string, html: string}} frame */
function show({ title, html }) {
  const template = document.createElement("template");
  template.innerHTML = html;
  showAges(template.content);
  const focused = document.activeElement;
  const before = document.querySelector("[data-follow]");
  const follows = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 8;
  updateChildren(byId("page"), template.content);
  document.title = title;
  const log = document.querySelector("[data-follow]");
  if (log && follows) log.scrollTop = log.scrollHeight;

  const isElsewhere = shownPath !== location.pathname;
  shownPath = location.pathname;
  if (isElsewhere) scrollTo(0, 0);
  const keepsFocus = focused?.isConnected && (!isElsewhere || focused.closest("nav"));
  const target = keepsFocus ? focused : document.querySelector("h1");
  if (target !== document.activeElement && (target instanceof HTMLElement || target instanceof SVGElement)) {
    target.focus({ preventScroll: true });
  }
}

// The stream

let shownPath = location.pathname;
let isTyping = false;
/** @type {EventSource | undefined} */
let stream;
/** @type {number | undefined} */
let retry;

/** @param {"loading" | "live" | "lost" | "refused"} state */
function setState(state) {
  const words = {
    lost: "Disconnected from weir ui, so this may be out of date. Reconnecting…",
    refused: "weir ui was started again, with a new token. Open the address that it printed, and this page goes on.",
  };
  root.dataset.state = state;
  if (state === "loading") return;
  const text = state === "live" ? "" : words[state];
  if (byId("connection").textContent !== text) byId("connection").textContent = text;
}

/** @param {boolean} isResumed whether the document has this view already */
function connect(isResumed) {
  stream?.close();
  clearTimeout(retry);
  // A browser opens only six connections to a server, so a tab that nobody sees gives its own up.
  if (document.hidden) return;
  const url = signed(location.href);
  if (isResumed) url.searchParams.set("resumed", "true");
  else setState("loading");
  const own = (stream = new EventSource(url));
  own.onmessage = (event) => {
    show(JSON.parse(event.data));
    setState("live");
  };
  // EventSource would try again by itself, but with the old token, and it does not tell the cause.
  own.onerror = async () => {
    own.close();
    const answer = await fetch(signed("/assets/icon.svg"), { method: "HEAD" }).catch(() => null);
    if (stream !== own) return;
    setState(answer?.status === 401 ? "refused" : "lost");
    retry = setTimeout(() => connect(true), RETRY_MS);
  };
}

/** @param {string | URL} url */
function go(url, { replaces = false, types = false } = {}) {
  isTyping = types;
  if (replaces || new URL(url, location.href).href === location.href) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  connect(false);
}

// What the user does

/** @param {HTMLFormElement} form */
function fieldsOf(form) {
  const filled = [...new FormData(form)].filter(([, value]) => value !== "");
  return new URLSearchParams(filled.map(([name, value]) => [name, String(value)]));
}

/** @param {HTMLFormElement} form */
function filter(form) {
  const url = new URL(location.pathname, location.href);
  url.search = fieldsOf(form).toString();
  const focus = new URLSearchParams(location.search).get("focus");
  if (focus) url.searchParams.set("focus", focus);
  go(url, { replaces: true, types: true });
}

/** @param {HTMLFormElement} form */
async function act(form) {
  const target = form.getAttribute("action") ?? "";
  const isAnswer = form.closest("#question");
  const answer = await fetch(signed(target), { method: "POST", body: fieldsOf(form) }).catch(() => null);
  if (!answer?.ok) byId("connection").textContent = "weir ui did not take that request, so nothing was done.";
  else if (isAnswer) go(target, { replaces: true });
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  if (event.target.closest("#theme")) return switchTheme();
  const href = event.target.closest("a")?.getAttribute("href");
  if (href === "#main") {
    event.preventDefault();
    document.querySelector("h1")?.focus();
  } else if (href?.startsWith("/") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(href);
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) (event.target.id === "filters" ? filter : act)(event.target);
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.form) filter(target.form);
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form) filter(target.form);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("popstate", () => go(location.href));
document.addEventListener("visibilitychange", () => connect(true));
document.addEventListener("DOMContentLoaded", () => {
  showAges(document);
  setInterval(() => showAges(document), 10_000);
  connect(false);
});
