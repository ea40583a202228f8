// Building the page's nodes. Text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

/** `selector` is a tag with any classes, as in "span.muted". Children that are false or empty are left out. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  if (tag === "button" && !properties.type) node.type = "button";
  node.classList.add(...classes);
  return children.length ? fill(node, children) : node;
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#${name}`);
  svg.append(use);
  return svg;
}

/** A click handler that ignores the second half of a double click, which may land on what the first has put there. */
export function singleClick(handle) {
  return (event) => {
    if (event.detail > 1) event.preventDefault();
    else handle(event);
  };
}

/** Safari ends a composition before the keydown that confirmed it, and marks that one with 229 only. */
export const isPlainEnter = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229;

export function fitHeight(textarea) {
  textarea.style.height = "auto";
  if (textarea.scrollHeight) textarea.style.height = `${textarea.scrollHeight + textarea.offsetHeight - textarea.clientHeight}px`;
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const methodTag = (tool) => element(tool.consequential ? "span.method.writes" : "span.method", {}, tool.method);
export const nameTag = (text) => element("span.name.clip", { title: text }, text);
export const linkButton = (text, onclick) => element("button.link", { onclick }, text);

/** A request must read as it is sent, so what would hide or reorder text is shown by its code. */
export function spelledOut(text) {
  return text.replace(/[^\P{Cc}\t\r\n]|[^\P{Cf}\u200c\u200d]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}
