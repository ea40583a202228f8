// An API's reply: a table for a list, its JSON or text, and its files.

import { counted, element, fill, linkButton } from "./dom.js";

const SHOWN_AT_FIRST = 20_000;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const RASTER_IMAGE = /^data:image\/(png|jpeg|gif|webp);/;

/** Lays JSON out without parsing it, which would round long numbers and fail on a reply that was cut. */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 40))}`;
  return Array.from(json.matchAll(JSON_TOKEN), ([token]) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token;
  }).join("");
}

/** A box of limited height. A browser takes seconds to lay out a very long text, so the rest comes on demand. */
export function textBox(text, loadWhole = text.length > SHOWN_AT_FIRST && (async () => text)) {
  const box = element("pre", { tabIndex: 0 }, loadWhole ? text.slice(0, SHOWN_AT_FIRST) : text);
  const more = loadWhole && element("p.muted", {}, "This is only the start. ", linkButton("Show all of it", async () => {
    box.textContent = await loadWhole();
    more.remove();
  }));
  return element("div.text", {}, box, more);
}

export function replyView(details, name) {
  const { reply, is_json, whole_length, table, files } = details;
  if (files.length) return files.map(fileView);
  if (!reply) return element("p.muted", {}, "No content.");
  const whole = () => textBox(is_json ? indented(reply) : reply);
  const views = table ? { Table: () => tableView(table), JSON: whole } : { Text: whole };
  const content = element("div.result");
  const tabs = Object.entries(views).map(([label, draw]) => element("button", {
    onclick(event) {
      for (const tab of tabs) tab.ariaPressed = String(tab === event.target);
      fill(content, draw());
    },
  }, label));
  tabs[0].click();
  const size = table ? counted(table.count, "item") + (table.key && ` in ${table.key}`) : counted(reply.length, "character");
  return [
    content,
    whole_length && element("p.note", {},
      `The first ${reply.length.toLocaleString("en")} of ${counted(whole_length, "character")} were kept. The command adapter call prints all of a reply.`),
    element("div.line", {},
      table && element("span.tabs", {}, tabs),
      element("span.muted", {}, size),
      linkButton("Save", () => save(reply, `${name}.${is_json ? "json" : "txt"}`))),
  ];
}

function tableView({ columns, rows, count }) {
  const row = ({ cells, json }) => {
    let opened = null;
    const toggle = () => {
      opened?.remove();
      opened = opened ? null : element("tr.opened", {}, element("td", { colSpan: columns.length }, textBox(indented(json))));
      if (opened) node.after(opened);
    };
    const node = element("tr.item", {
      tabIndex: 0,
      title: "Show the whole item",
      onclick: () => getSelection().isCollapsed && toggle(),
      onkeydown: (event) => event.key === "Enter" && toggle(),
    }, cells.map((cell) => element("td", {}, cell)));
    return node;
  };
  return element("div.rows", {},
    element("table", {}, element("tr", {}, columns.map((column) => element("th", {}, column))), rows.map(row)),
    count > rows.length && element("p.muted", {}, `The other ${counted(count - rows.length, "item")} are in the JSON.`));
}

function fileView({ name, url }) {
  const [, mediaType, encoded] = url.match(/^data:(.*?);base64,(.*)$/s);
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  const filename = name === "image" ? mediaType.replace("/", ".") : name;
  return [
    RASTER_IMAGE.test(url) && element("img", { src: url, alt: "The image in the reply" }),
    element("div.line", {},
      element("span.muted", {}, `${mediaType}, ${counted(bytes.length, "byte")}`),
      linkButton("Save", () => save(bytes, filename))),
  ];
}

/** Under this media type a browser never shows the content as a page, which would have our origin. */
function save(content, filename) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
