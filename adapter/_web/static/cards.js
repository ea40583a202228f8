// The card for one call: first to approve it, and then to see what came of it.

import { catalogue, report } from "./api.js";
import { $, element, fill, icon, linkButton, methodTag, nameTag, singleClick, spelledOut } from "./dom.js";
import { openFormOfCall } from "./form.js";
import { replyView, textBox } from "./reply.js";
import { keepToEnd, stayHere } from "./scrolling.js";
import { act, follow, loadOfCall } from "./session.js";

const OUTCOMES = {
  running: "Running…", waiting: "Not run yet", paused: "Paused", stopped: "Stopped", done: "Done", failed: "Failed",
  declined: "Declined", passed_over: "Passed over", invalid: "Not sent", unknown: "May have happened",
};
const EXPLANATIONS = {
  unknown: "No sure answer came, so this call may have taken effect. Check before you repeat it.",
  passed_over: "You moved on without approving this call, so it was not sent.",
};

export const callCard = (call) => (call.outcome === "pending" ? approvalCard(call) : outcomeCard(call));

function decide(call, decision) {
  if ($("items").querySelectorAll(".pending").length > 1) stayHere();
  else keepToEnd();
  $("message").focus({ preventScroll: true });
  // With 409, another tab is carrying the turn on, and its state is being followed.
  act("decisions", { decisions: { [call.id]: decision } }).catch((error) => error.status === 409 || report(error));
}

function approvalCard(call) {
  const button = (selector, text, decision) => element(selector, { onclick: singleClick(() => decide(call, decision)) }, text);
  const wholeRequest = async () => spelledOut((await loadOfCall("details", call.id)).request);
  return element(`section.card.call.pending${call.line ? ".of-script" : ""}`, { ariaLabel: `Approval of ${call.name}` },
    element("div.heading", {}, icon("shield"), call.line ? `Line ${call.line} of the script needs your approval` : "This call needs your approval"),
    element("div.body", {},
      element("div.line", {}, methodTag(call), nameTag(call.name), element("span.muted", {}, call.summary)),
      textBox(spelledOut(call.request), call.is_request_cut && wholeRequest),
      call.script && [element("h3", {}, "Script"), scriptView(call.script, call.line)],
      element("div.line.actions", {},
        button("button.primary", "Approve", true),
        button("button", "Decline", false),
        call.script && button("button", `Approve all ${call.name} calls in this script`, "rest"))));
}

function scriptView(code, current) {
  const lines = spelledOut(code).trimEnd().split("\n").map((line, index) => element(index + 1 === current ? "mark" : "span", {}, `${line}\n`));
  const node = element("pre.script", { tabIndex: 0 }, lines);
  requestAnimationFrame(() => (node.scrollTop = (lines[current - 1]?.offsetTop ?? 0) - node.clientHeight / 2));
  return node;
}

function outcomeCard(call) {
  const body = element("div.body");
  const details = element("details", { ontoggle: () => details.open && !body.hasChildNodes() && showDetails(call, body) },
    element("summary", {},
      icon("chevron"), call.method && methodTag(call), nameTag(call.name),
      element("span.muted.clip.arguments", { title: spelledOut(call.arguments) }, spelledOut(call.arguments) || call.summary),
      element("span.state", {}, OUTCOMES[call.outcome]),
      call.status && element("span.status.muted", { title: call.status }, call.status.slice(0, 3))),
    body);
  const explanation = [EXPLANATIONS[call.outcome], call.reason].filter(Boolean).join(" ");
  const nextPage = () => {
    keepToEnd();
    act(`next?call=${encodeURIComponent(call.id)}`).catch(report);
  };
  return element(`div.card.call.${call.outcome}${call.line ? ".of-script" : ""}`, {},
    details,
    explanation && element("p.reason", {}, explanation),
    (call.note || call.has_next) && element("div.line.actions.beside", {},
      element("span.muted", {}, call.note ?? "More items follow."),
      call.has_next && element("button", { onclick: singleClick(nextPage) }, "Next page")));
}

async function showDetails(call, body) {
  const details = await loadOfCall("details", call.id).catch((error) => (error.status === 404 ? void follow() : report(error)));
  if (!details) return;
  const isListed = catalogue.plugins.some((plugin) => plugin.tools.some((tool) => tool.name === call.name));
  const request = details.script === null ? textBox(spelledOut(details.request)) : scriptView(details.script);
  const replyTitle = details.script === null ? "Reply" : "Result";
  fill(body,
    element("h3", {}, details.script === null ? "Request" : "Script"),
    request,
    "reply" in details && [element("h3", {}, call.status ? `Reply: ${call.status}` : replyTitle), replyView(details, call.name)],
    isListed && element("div.line", {}, linkButton("Edit as a new call", () => openFormOfCall(call.id).catch(report))));
}
