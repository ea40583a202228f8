// The messages and cards of the open conversation.

import { report, showError } from "./api.js";
import { callCard } from "./cards.js";
import { $, element, singleClick } from "./dom.js";
import { keepToEnd } from "./scrolling.js";
import { act, session } from "./session.js";

const DRAW = {
  user: ({ text }) => element("div.user", { dir: "auto" }, text),
  // The only markup that is not built here: the server renders Markdown with raw HTML and images turned off.
  assistant: ({ html }) => element("div.assistant", { dir: "auto", innerHTML: html }),
  mark: ({ reason, text }) => element(`p.ending.${reason}`, { role: reason === "failed" ? "alert" : null }, text),
  call: callCard,
};
const sources = new WeakMap();

/** Shows a message before the server has it. The function that is returned takes it back. */
export function echo(text) {
  const node = DRAW.user({ text });
  $("echo").replaceChildren(node);
  keepToEnd();
  return () => node.remove();
}

function showItems(start, items, busy) {
  const nodes = [...$("items").children];
  if (!busy || start + items.length > nodes.length) $("echo").replaceChildren();
  items.forEach((item, offset) => {
    const old = nodes[start + offset];
    const source = JSON.stringify(item);
    if (old && sources.get(old) === source) return;
    const node = DRAW[item.kind](item);
    sources.set(node, source);
    // No model tells the user what their own call gave.
    const isAwaited = item.is_by_hand && item.outcome === "done" && offset === items.length - 1;
    if (isAwaited || old?.querySelector("details[open]")) node.querySelector("details")?.setAttribute("open", "");
    if (old) old.replaceWith(node);
    else $("items").append(node);
  });
  nodes.slice(start + items.length).forEach((node) => node.remove());
}

function showStatus({ busy, activity, error, retry }) {
  $("items").ariaBusy = String(busy);
  $("thinking").hidden = !(busy && activity);
  $("activity").textContent = activity ?? "";
  $("unfinished").hidden = !retry;
  $("unfinished-text").hidden = Boolean($("items").lastElementChild?.matches(".ending"));
  $("retry").textContent = retry === "again" ? "Try again" : "Continue";
  for (const button of $("transcript").querySelectorAll(".actions button")) button.disabled = busy;
  showError(error);
}

session.addEventListener("opened", () => {
  $("items").replaceChildren();
  $("echo").replaceChildren();
  $("transcript").classList.remove("loaded");
  showStatus({ busy: false });
  if (!session.draft.form) keepToEnd();
});
session.addEventListener("state", ({ detail: state }) => {
  if (state.items) {
    showItems(state.start, state.items, state.busy);
    $("title").textContent = state.title || "New conversation";
    $("transcript").classList.add("loaded");
  }
  showStatus(state);
});
$("retry").onclick = singleClick(() => {
  keepToEnd();
  act("decisions", { decisions: {} }).catch(report);
});
