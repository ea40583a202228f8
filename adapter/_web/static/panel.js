// The side panel, which on a narrow screen lies over the conversation.

import { $ } from "./dom.js";

export function togglePanel(open) {
  if (open === document.body.classList.contains("panel-open")) return;
  document.body.classList.toggle("panel-open", open);
  $("main").inert = open;
  $(open ? "close-panel" : "open-panel").focus();
}

/** Wraps `work(signal)` so that a new run aborts the one before it, and waits for a pause in the typing. */
export function latestOnly(work, onError) {
  let running = null;
  return async (delay = 0) => {
    running?.abort();
    const { signal } = (running = new AbortController());
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (!signal.aborted) await work(signal).catch(onError);
  };
}

$("open-panel").onclick = () => togglePanel(true);
$("close-panel").onclick = $("backdrop").onclick = () => togglePanel(false);
addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && togglePanel(false));
addEventListener("resize", () => getComputedStyle($("open-panel")).display === "none" && togglePanel(false));
