// The controls of a form. Each is `{ node, read }`, and `read()` gives `undefined` for what is left out.
// forms.py describes the values.

import { catalogue } from "./api.js";
import { counted, element, fill, fitHeight, icon, isPlainEnter, nameTag } from "./dom.js";

const MOST_UP_FRONT = 6;
const LONG_TEXT = /(body|comment|content|description|markdown|message|notes?|script)$/i;
const CONTROLS = {
  text: textControl, number: textControl, json: textControl, choice: choiceControl, file: fileControl,
  base64: fileControl, object: objectControl, list: listControl, union: unionControl,
};

const memberOf = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);
const announceChange = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));
const removeButton = (label, onclick) => element("button.icon", { ariaLabel: `Remove ${label}`, onclick }, icon("cross"));
const addButton = (text, label, onclick) => element("button.add", { ariaLabel: `${text} to ${label}`, onclick }, icon("plus"), text);

/** `label` names the control for a screen reader, as the server names it in an error. */
function controlFor(field, value, label) {
  const isJson = typeof value === "string" && ["object", "list", "union"].includes(field.kind);
  return isJson ? textControl({ ...field, kind: "json" }, value, label) : CONTROLS[field.kind](field, value, label);
}

function placeholderOf(field) {
  if (field.default !== null) return `Default: ${field.default}`;
  return field.examples.length ? `For example: ${field.examples[0]}` : "";
}

function textControl(field, value, label) {
  const isLong = field.kind === "json" || (field.kind === "text" && LONG_TEXT.test(field.name));
  const node = element(field.kind === "text" ? "textarea" : "textarea.code", {
    ariaLabel: label, required: field.required, rows: isLong ? 3 : 1, dir: "auto", spellcheck: isLong && field.kind === "text",
    value: value ?? "", placeholder: placeholderOf(field),
    oninput: () => fitHeight(node),
    onkeydown(event) {
      const isOneLine = !isLong && !node.value.includes("\n");
      if (!isPlainEnter(event) || !(isOneLine || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      node.form.requestSubmit();
    },
  });
  requestAnimationFrame(() => fitHeight(node));
  const shown = node.value; // A text area turns each CRLF into LF.
  return { node, read: () => (node.value === shown ? value : node.value) || undefined };
}

function choiceControl(field, value, label) {
  const wording = (json) => (json.startsWith('"') && JSON.parse(json)) || json;
  const choices = new Set(value ? [...field.choices, value] : field.choices);
  const node = element("select", { ariaLabel: label, required: field.required },
    element("option", { value: "" }, field.default === null ? "" : placeholderOf(field)),
    Array.from(choices, (json) => element("option", { value: json }, wording(json))));
  node.value = value ?? (field.required && choices.size === 1 ? field.choices[0] : "");
  return { node, read: () => node.value || undefined };
}

function fileControl(field, value, label) {
  let url = value?.startsWith("data:") ? value : undefined;
  const node = element("div.line");
  const change = (to, fault) => {
    url = to;
    draw(fault);
    announceChange(node);
  };
  const pick = ({ target: { files: [file] } }) => {
    if (!file) return;
    const limit = catalogue.max_file_bytes;
    if (file.size > limit) return change(undefined, `${file.name} is over ${limit / 2 ** 20} MB. The command adapter call sends a file of any size.`);
    const reader = Object.assign(new FileReader(), {
      onerror: () => change(undefined, `${file.name} cannot be read.`),
      onload() {
        const content = file.size ? reader.result.slice(reader.result.indexOf(";base64,") + 8) : "";
        change(`data:${file.type || "application/octet-stream"};name=${encodeURIComponent(file.name)};base64,${content}`);
      },
    });
    reader.readAsDataURL(file);
  };
  function draw(fault) {
    if (!url) {
      const input = element("input", { type: "file", ariaLabel: label, required: field.required, onchange: pick });
      return fill(node, input, fault && element("p.fault", { role: "alert" }, fault));
    }
    const head = url.slice(0, url.indexOf(",") + 1);
    const size = Math.floor(((url.length - head.length - url.slice(-2).split("=").length + 1) * 3) / 4);
    const name = decodeURIComponent(head.match(/;name=([^;]*)/)?.[1] ?? "A file");
    return fill(node, nameTag(name), element("span.muted", {}, counted(size, "byte")), removeButton(label, () => change(undefined)));
  }
  draw();
  return { node, read: () => url };
}

/** Rows that can be added and removed. `makeRow` gives a control for a value. */
function rowsControl(values, makeRow, text, label) {
  const rows = new Set();
  const button = addButton(text, label, () => {
    add(undefined).querySelector("textarea, select, input")?.focus();
    announceChange(node);
  });
  const node = element("div.rows-of", {}, button);
  let made = 0;
  function add(value) {
    const number = made++;
    const control = makeRow(value, number);
    const row = element("div.row", {}, control.node, removeButton(`${label}[${number}]`, () => {
      rows.delete(control);
      row.remove();
      announceChange(node);
    }));
    rows.add(control);
    button.before(row);
    return row;
  }
  for (const value of values) add(value);
  return { node, read: () => Array.from(rows, (row) => row.read()).filter((value) => value !== undefined) };
}

/** An item that is null or empty can only have come from an earlier call, and is kept until it is filled. */
function itemControl(field, value, label) {
  const { node, read } = controlFor(field, value ?? undefined, label);
  return { node, read: () => read() ?? (isBlank(value) ? value : undefined) };
}

function listControl(field, value, label) {
  const rows = rowsControl(value ?? [], (item, number) => itemControl(field.item, item, `${label}[${number}]`), "Add an item", label);
  return { node: rows.node, read: () => (rows.read().length ? rows.read() : undefined) };
}

function ownMembersControl(field, pairs, label) {
  const item = field.item ?? { kind: "json", default: null, examples: [] };
  return rowsControl(pairs, ([name, value] = [""], number) => {
    const key = element("input", { ariaLabel: `Name ${number + 1} in ${label}`, placeholder: "Name", value: name });
    const control = itemControl(item, value, `Value ${number + 1} in ${label}`);
    const read = () => (key.value && control.read() !== undefined ? [key.value, control.read()] : undefined);
    return { node: element("div.pair", {}, key, control.node), read };
  }, "Add a member", label);
}

/** `wanted` names the members to show at once although they are optional. */
export function objectControl(field, value, label, wanted = []) {
  const given = value ?? {};
  const members = field.fields.map((member) => {
    // What an optional object requires is required only once it is used, which the server checks.
    const shown = { ...member, required: member.required && Boolean(field.required), isNeeded: member.required };
    const control = labelledControl(shown, memberOf(given, member.name), label ? `${label}.${member.name}` : member.name);
    const isUpFront = member.required || wanted.includes(member.name) || Object.hasOwn(given, member.name);
    return { ...control, name: member.name, isUpFront: isUpFront || field.fields.length <= MOST_UP_FRONT };
  });
  const pairs = Object.entries(given).filter(([name]) => !field.fields.some((member) => member.name === name));
  const own = field.item || pairs.length ? ownMembersControl(field, pairs, label || "the body") : null;
  const folded = members.filter((member) => !member.isUpFront);
  const node = element(label ? "div.members.nested" : "div.members", {},
    members.filter((member) => member.isUpFront).map((member) => member.node),
    folded.length && foldedView(counted(folded.length, "optional field"), folded.map((member) => member.node)),
    own?.node);
  function read() {
    const filled = members.map((member) => [member.name, member.read()]).filter(([, each]) => each !== undefined);
    const all = [...filled, ...(own?.read() ?? [])];
    return all.length ? Object.fromEntries(all) : undefined;
  }
  return { node, read };
}

function foldedView(title, nodes) {
  const node = element("details", { ontoggle: () => node.querySelectorAll("textarea").forEach(fitHeight) },
    element("summary.muted", {}, icon("chevron"), title), element("div.members", {}, nodes));
  return node;
}

function unionControl(field, value, label) {
  const controls = [];
  const chosen = () => Number(select.value);
  const holder = element("div");
  const show = (given) => {
    controls[chosen()] ??= controlFor({ ...field.fields[chosen()], name: field.name, required: field.required }, given, label);
    fill(holder, controls[chosen()].node);
  };
  const wording = (option) => option.name || (option.fields.length ? `${option.type}: ${option.fields.map((each) => each.name).join(", ")}` : option.type);
  const select = element("select.option", { ariaLabel: `Type of ${label}`, oninput: () => show(undefined) },
    field.fields.map((option, index) => element("option", { value: index }, wording(option))));
  select.value = value?.option ?? 0;
  show(value?.value);
  function read() {
    const inner = controls[chosen()].read();
    return inner === undefined ? undefined : { option: chosen(), value: inner };
  }
  return { node: element("div.members", {}, select, holder), read };
}

function isBlank(value) {
  return value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}

/** A control with its name, type and description, and a way to send null or an empty value in its place. */
function labelledControl(field, value, label) {
  const control = controlFor(field, isBlank(value) ? undefined : value, label);
  const blanks = new Map();
  const empty = { text: "", list: [], object: {} }[field.kind];
  if (empty !== undefined) blanks.set("empty", empty);
  if (field.nullable || value === null) blanks.set("null", null);
  const holder = element("fieldset", {}, control.node);
  let blank;
  const setBlank = (name) => {
    blank = blanks.has(name) ? name : undefined;
    holder.disabled = holder.hidden = blank !== undefined;
    for (const toggle of toggles) toggle.ariaPressed = String(toggle.value === blank);
  };
  const toggles = Array.from(blanks.keys(), (name) => element("button.blank", {
    value: name,
    ariaLabel: `Send ${label} as ${name}`,
    onclick() {
      setBlank(name === blank ? undefined : name);
      announceChange(holder);
    },
  }, `send ${name}`));
  const blankName = value === null ? "null" : "empty";
  setBlank(isBlank(value) ? blankName : undefined);
  const kind = field.kind === "json" ? `${field.type} as JSON` : field.type;
  const hasHint = ["object", "list", "union"].includes(field.kind) && placeholderOf(field);
  const node = element("div.field", {},
    element("div.line", {},
      nameTag(field.name),
      element("span.muted", {}, field.isNeeded ? `${kind}, required` : kind),
      element("span.blanks", {}, toggles)),
    field.description && element("p.muted.about", { tabIndex: -1 }, field.description),
    holder,
    hasHint && element("p.muted", {}, placeholderOf(field)));
  return { node, read: () => (blank === undefined ? control.read() : blanks.get(blank)) };
}
