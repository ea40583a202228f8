// The message box.

import { report } from "./api.js";
import { $, fitHeight, isPlainEnter, singleClick } from "./dom.js";
import { closeForm } from "./form.js";
import { act, saveDraft, session } from "./session.js";
import { echo } from "./transcript.js";

function showDraft() {
  $("message").value = session.draft.text;
  showComposer();
}

function showComposer() {
  const wouldPassOver = Boolean($("message").value.trim() && $("items").querySelector(".pending"));
  $("warning").hidden = !wouldPassOver;
  $("hint").hidden = wouldPassOver;
  $("send").hidden = session.busy;
  $("stop").hidden = !session.busy;
  fitHeight($("message"));
}

async function send() {
  const { draft } = session;
  const { text } = draft;
  if (session.busy || !text.trim()) return;
  draft.text = "";
  closeForm();
  showDraft();
  const takeBack = echo(text);
  try {
    await act("messages", { text });
  } catch (error) {
    takeBack();
    draft.text = text + draft.text;
    saveDraft();
    showDraft();
    report(error);
  }
}

$("message").oninput = () => {
  session.draft.text = $("message").value;
  saveDraft();
  showComposer();
};
$("message").onkeydown = (event) => {
  if (!isPlainEnter(event)) return;
  event.preventDefault();
  send();
};
$("send").onclick = singleClick(send);
$("stop").onclick = singleClick(() => act("stop").catch(report));
session.addEventListener("opened", showDraft);
session.addEventListener("state", showComposer);
