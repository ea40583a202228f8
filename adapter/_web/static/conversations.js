// The list of conversations. The open one's id is the address's fragment.

import { load, report, request } from "./api.js";
import { $, element, fill, icon, linkButton } from "./dom.js";
import { latestOnly, togglePanel } from "./panel.js";
import { openConversation, session } from "./session.js";

const LISTED_AT_ONCE = 50;
const FEW_CONVERSATIONS = 4;

let listLength = LISTED_AT_ONCE;
let isOpenOneListed = false;

const newId = () => crypto.randomUUID().slice(-12);

export function openFromAddress() {
  if (!/^#[\w-]{1,64}$/.test(location.hash)) history.replaceState(null, "", `#${newId()}`);
  togglePanel(false);
  $("message").focus();
  openConversation(location.hash.slice(1));
}

function startConversation() {
  location.hash = newId();
}

const listConversations = latestOnly(async (signal) => {
  const search = $("find-conversation").value.trim();
  const { conversations, has_more } = await load("conversations", { search, limit: listLength }, signal);
  const showMore = () => {
    listLength += 4 * LISTED_AT_ONCE;
    listConversations();
  };
  $("recent").hidden = !conversations.length && !search;
  $("find-conversation").hidden = conversations.length <= FEW_CONVERSATIONS && !search && document.activeElement !== $("find-conversation");
  fill($("conversations"),
    conversations.map(conversationView),
    has_more && element("li", {}, linkButton("Show older ones", showMore)),
    !conversations.length && element("li.muted", {}, "No conversation has these words."));
}, report);

function conversationView({ id, title, updated }) {
  const remove = async () => {
    if (!confirm(`Delete “${title}”?`)) return;
    await request("DELETE", `conversations/${id}`).then(() => (id === session.id ? startConversation() : listConversations()), report);
  };
  const date = new Date(updated);
  return element("li", {},
    element("a.clip", { href: `#${id}`, title, ariaCurrent: id === session.id ? "page" : null, onclick: () => togglePanel(false) }, title),
    element("time.muted", { dateTime: updated, title: date.toLocaleString() }, shortDate(date)),
    element("button.icon", { ariaLabel: `Delete ${title}`, onclick: remove }, icon("bin")));
}

function shortDate(date) {
  const now = new Date();
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString([], { timeStyle: "short" });
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { day: "numeric", month: "short", year });
}

session.addEventListener("opened", () => {
  isOpenOneListed = false;
  listConversations();
});
session.addEventListener("state", ({ detail: { title } }) => {
  if (!title || isOpenOneListed) return;
  isOpenOneListed = true;
  listConversations();
});
session.addEventListener("settled", () => listConversations());
$("find-conversation").oninput = () => listConversations(150);
$("new").onclick = startConversation;
addEventListener("hashchange", openFromAddress);
