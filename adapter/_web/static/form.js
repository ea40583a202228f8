// The form for one operation. It lives in the conversation's draft, so that it outlasts a reload:
//   draft.form      the operations on offer, each with what was typed for it, and the chosen one's number
//   draft.typed     by tool, what was typed into a form that another has replaced
//   draft.proposal  the id of the planner's latest proposal, which is not shown again once it has been closed
//   draft.sent      the id of the call that came of the form, until that call has ended

import { load, report } from "./api.js";
import { $, element, fill, methodTag, nameTag } from "./dom.js";
import { objectControl } from "./fields.js";
import { bringIntoView, keepToEnd } from "./scrolling.js";
import { act, loadOfCall, saveDraft, session } from "./session.js";

const WORTH_CORRECTING = { failed: "The call failed.", invalid: "The call was not sent.", declined: "You declined the call." };

export async function openBlankForm(name) {
  const option = await load(`tools/${encodeURIComponent(name)}`);
  const typed = new Map(putFormAside());
  offer([{ ...option, values: typed.get(name) ?? {} }]);
}

/** `why` says why the form has come back. */
export async function openFormOfCall(id, why) {
  const { draft } = session;
  const option = await loadOfCall("form", id);
  if (draft !== session.draft) return;
  putFormAside();
  offer([{ ...option, why }]);
}

export function closeForm() {
  putFormAside();
  setForm(null);
}

function putFormAside() {
  const { draft } = session;
  const option = draft.form?.options[draft.form.chosen];
  if (option) draft.typed = [...new Map(draft.typed).set(option.name, option.values)];
  return draft.typed;
}

function discardForm() {
  const { draft } = session;
  const option = draft.form?.options[draft.form.chosen];
  draft.typed = draft.typed?.filter(([name]) => name !== option?.name);
  setForm(null);
  $("message").focus({ preventScroll: true });
}

const offer = (options) => setForm({ options, chosen: 0 });

function setForm(form) {
  session.draft.form = form;
  saveDraft();
  drawForm();
}

function drawForm() {
  const { form } = session.draft;
  fill($("form"), form && formView(form));
  if (!form) return;
  const isTypingMessage = document.activeElement === $("message") && $("message").value;
  const needed = $("form").querySelector(":is(textarea, select, input):invalid") ?? $("form").querySelector(".primary");
  if (!isTypingMessage) needed.focus({ preventScroll: true });
  requestAnimationFrame(() => bringIntoView($("form")));
}

/** What was typed for one operation goes along into the same, still empty, fields of another. */
function choose(form, number) {
  const [from, to] = [form.options[form.chosen], form.options[number]];
  const kindIn = (option, name) => option.root.fields.find((field) => field.name === name)?.kind;
  const shared = Object.entries(from.values).filter(([name]) => from.name !== to.name && kindIn(to, name) && kindIn(to, name) === kindIn(from, name));
  to.values = { ...Object.fromEntries(shared), ...to.values };
  setForm({ ...form, chosen: number });
}

function formView(form) {
  const option = form.options[form.chosen];
  const fields = objectControl({ ...option.root, required: true }, option.values, "", option.missing);
  const fault = element("p.fault", { role: "alert" });
  const oninput = () => {
    option.values = fields.read() ?? {};
    saveDraft();
  };
  async function onsubmit(event) {
    event.preventDefault();
    if (session.busy) return;
    const { draft } = session;
    try {
      draft.sent = (await act("calls", { tool: option.name, values: fields.read() ?? {} })).id;
    } catch (error) {
      fault.textContent = error.status === 413 ? "The files are too large to send together." : error.message;
      return fault.scrollIntoView({ block: "nearest" });
    }
    if (draft !== session.draft) return (draft.form = null);
    discardForm();
    return keepToEnd();
  }
  const choice = (other, number) => element("button",
    { title: other.summary, ariaPressed: String(other === option), onclick: () => choose(form, number) },
    methodTag(other), nameTag(other.name));
  return element("form.card.proposal", { onsubmit, oninput, ariaLabel: `Call ${option.name}` },
    form.options.length > 1 && element("div.line.choices", {}, element("span.muted", {}, "Which did you mean?"), form.options.map(choice)),
    element("div", {},
      element("div.line", {}, methodTag(option), nameTag(option.name), element("code.muted", {}, option.path)),
      element("p.muted", {}, option.summary)),
    option.why && element("p.note", {}, option.why),
    option.unused?.length && element("p.note", {},
      `These words were not used: ${option.unused.map((words) => `“${words}”`).join(", ")}. Check that the fields say what you meant.`),
    fields.node,
    fault,
    element("div.line.actions", {},
      element("button.primary", { type: "submit" }, option.consequential ? "Review the request" : "Run"),
      element("button", { onclick: discardForm }, "Cancel")));
}

session.addEventListener("opened", drawForm);
session.addEventListener("state", ({ detail: { proposal, items } }) => {
  const { draft } = session;
  if (proposal && proposal.id !== draft.proposal) {
    draft.proposal = proposal.id;
    putFormAside();
    offer(proposal.options);
  }
  const sent = items?.find((item) => item.kind === "call" && item.id === draft.sent);
  if (sent && !["pending", "running", "waiting"].includes(sent.outcome)) {
    draft.sent = null;
    saveDraft();
    const why = WORTH_CORRECTING[sent.outcome];
    if (why && !draft.form) openFormOfCall(sent.id, `${why} ${sent.reason ?? ""}`).catch(report);
  }
});
