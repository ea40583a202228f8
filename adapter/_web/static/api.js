// Talking to the server, which keeps the conversations.

import { $ } from "./dom.js";

const token = new URLSearchParams(location.search).get("token");
const UNREACHABLE = "The server cannot be reached. If it was restarted, open the new address that it printed.";

/** The model's name, the limits and the plugins, once they have been loaded. */
export const catalogue = { model: null, max_file_bytes: 0, plugins: [] };

export async function request(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method, headers, signal, body: body && JSON.stringify(body) }).catch(unreachable);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? response.statusText), { status: response.status });
}

export async function load(path, query = {}, signal = undefined) {
  const response = await request("GET", `${path}?${new URLSearchParams(query)}`, undefined, signal);
  return response.json();
}

/** Each line of a reply, as it arrives. */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
}

export function showError(text) {
  $("failure").hidden = !text;
  $("failure").textContent = text ?? "";
}

export function report(error) {
  if (error.name !== "AbortError") showError(error.message);
}
