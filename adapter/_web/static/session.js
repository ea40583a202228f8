// The conversation that is open: its state from the server, and what the user has typed and not yet sent.

import { jsonLines, load, report, request } from "./api.js";

// The browser keeps about 5 MB for a tab, so a large file lasts only until a reload.
const LONGEST_STORED_FILE = 1_000_000;

const drafts = new Map();
let following = null;

/** It sends "opened", "state" with the server's state as `detail`, and "settled" when a turn has ended. */
export const session = Object.assign(new EventTarget(), { id: null, busy: false, draft: null });

export function openConversation(id) {
  if (!drafts.has(id)) drafts.set(id, { text: "", ...storedDraft(id) });
  Object.assign(session, { id, busy: false, draft: drafts.get(id) });
  session.dispatchEvent(new Event("opened"));
  follow();
}

export async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  try {
    const response = await request("GET", `conversations/${session.id}`, undefined, signal);
    for await (const state of jsonLines(response)) {
      if (signal.aborted) return;
      publish(state);
    }
    session.dispatchEvent(new Event("settled"));
  } catch (error) {
    if (signal.aborted) return;
    publish({ busy: false });
    report(error);
  }
}

/** A state with no `items` leaves those that are shown as they are. */
function publish(state) {
  session.busy = state.busy;
  session.dispatchEvent(new CustomEvent("state", { detail: state }));
}

/** Posts what the user did, and follows the turn that comes of it. */
export async function act(action, body = {}) {
  const { id } = session;
  following?.abort();
  publish({ busy: true });
  try {
    const answer = await (await request("POST", `conversations/${id}/${action}`, body)).json();
    if (id === session.id) follow();
    return answer;
  } catch (error) {
    if (id === session.id) publish({ busy: false });
    if (error.status === 409) follow(); // Another tab has begun a turn.
    throw error;
  }
}

export const loadOfCall = (part, call) => load(`conversations/${session.id}/${part}`, { call });

export function saveDraft() {
  const isLargeFile = (value) => typeof value === "string" && value.length > LONGEST_STORED_FILE && value.startsWith("data:");
  try {
    sessionStorage.setItem(session.id, JSON.stringify(session.draft, (_, value) => (isLargeFile(value) ? undefined : value)));
  } catch {
    // The storage is full or turned off, and the draft is still in memory.
  }
}

function storedDraft(id) {
  try {
    return JSON.parse(sessionStorage.getItem(id));
  } catch {
    return null;
  }
}
