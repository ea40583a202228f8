// The view keeps to the end of the conversation only while the user is there.

import { $ } from "./dom.js";

let isAtEnd = true;
let lastTop = 0;

export function keepToEnd() {
  isAtEnd = true;
  $("scroller").scrollTop = $("scroller").scrollHeight;
  lastTop = $("scroller").scrollTop;
}

export function stayHere() {
  isAtEnd = false;
}

export function bringIntoView(node) {
  stayHere();
  node.scrollIntoView({ block: node.offsetHeight > $("scroller").clientHeight ? "start" : "nearest" });
}

function noteScrolling() {
  const { scrollHeight, scrollTop, clientHeight } = $("scroller");
  const isNearEnd = scrollHeight - scrollTop - clientHeight < 4;
  if (scrollTop > lastTop && isNearEnd) isAtEnd = true;
  if (scrollTop < lastTop && !isNearEnd) isAtEnd = false;
  lastTop = scrollTop;
}

const sizes = new ResizeObserver(() => {
  noteScrolling();
  if (isAtEnd) keepToEnd();
});
sizes.observe($("transcript"));
sizes.observe($("scroller"));
$("scroller").addEventListener("scroll", noteScrolling);
// What the user unfolds must stay in view.
$("transcript").addEventListener("click", (event) => event.target.closest("summary, tr, .link, .tabs, form") && stayHere(), true);
