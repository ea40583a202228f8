// The server keeps all state. This draws what it sends, and posts what the user does.

const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);
const TOOLS_LISTED = 200;
const OUTCOMES = {
  running: "Running…", waiting: "Waiting", done: "Done", failed: "Failed",
  declined: "Declined", invalid: "Not sent", unknown: "Interrupted",
};

let catalogue = { model: null, plugins: [] };
let conversation = null;
let following = null;
let busy = false;
let shownProposal = null;
let form = null;

// Strings among the children become text nodes, never markup.
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#${name}`);
  svg.append(use);
  return svg;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const method = (tool) => element(tool.consequential ? "span.method.writes" : "span.method", {}, tool.method);
const name = (text) => element("span.name.clip", { title: text }, text);
// A request must read as it is sent, so what would hide or reorder text is shown by its code.
const spelledOut = (text) => text.replace(/[^\P{Cc}\t\r\n]|[^\P{Cf}\u200c\u200d]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

async function api(verb, path, body, signal) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method: verb, headers, signal, body: body && JSON.stringify(body) });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
  return response;
}

const load = async (path) => (await api("GET", path)).json();

function report(error) {
  if (error.name === "AbortError") return;
  const lost = "The server cannot be reached. If it was restarted, open the new address that it printed.";
  showStatus({ error: error instanceof TypeError ? lost : error.message });
}

// The conversation

async function act(action, body = {}) {
  await api("POST", `conversations/${conversation}/${action}`, body);
  $("scroller").scrollTop = $("scroller").scrollHeight;
  follow();
}

async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  try {
    const response = await api("GET", `conversations/${conversation}`, undefined, signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read; !(read = await reader.read()).done && !signal.aborted; ) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop();
      lines.forEach((line) => show(JSON.parse(line)));
    }
    await listConversations();
  } catch (error) {
    if (!signal.aborted) report(error);
  }
}

function show(state) {
  const { scrollHeight, scrollTop, clientHeight } = $("scroller");
  const nodes = [...$("items").children].filter((node) => node !== form);
  state.items.forEach((item, offset) => {
    const old = nodes[state.start + offset];
    const source = JSON.stringify(item);
    if (old?.source === source) return;
    const node = Object.assign(DRAW[item.kind](item), { source });
    if (old?.querySelector("details[open]")) node.querySelector("details")?.setAttribute("open", "");
    if (old) old.replaceWith(node);
    else $("items").insertBefore(node, form);
  });
  nodes.slice(state.start + state.items.length).forEach((node) => node.remove());
  if (shownProposal !== JSON.stringify(state.proposal)) showForm(state.proposal);
  shownProposal = JSON.stringify(state.proposal);
  $("title").textContent = state.title || "New conversation";
  $("welcome").hidden = $("items").children.length > 0;
  showStatus(state);
  if (scrollHeight - scrollTop - clientHeight < 120) $("scroller").scrollTop = $("scroller").scrollHeight;
}

function showStatus(state) {
  busy = Boolean(state.busy);
  $("items").ariaBusy = String(busy);
  $("thinking").hidden = !state.activity;
  $("activity").textContent = state.activity ?? "";
  $("send").hidden = busy;
  $("stop").hidden = !busy;
  $("failure").hidden = !state.error;
  $("failure-text").textContent = state.error ?? "";
  $("retry").hidden = !state.can_retry;
  for (const button of $("items").querySelectorAll(".actions button")) button.disabled = busy;
}

const DRAW = {
  user: ({ text }) => element("div.user", { dir: "auto" }, text),
  // The only markup that is not built here: the server renders Markdown with raw HTML and images turned off.
  assistant: ({ html }) => element("div.assistant", { dir: "auto", innerHTML: html }),
  call: (call) => (call.outcome === "pending" ? pendingCall(call) : finishedCall(call)),
};

function pendingCall(call) {
  const decide = (approved) => (event) => {
    if (event.detail > 1) return; // The second half of a double click may land on the next card.
    act("decisions", { decisions: { [call.id]: approved } }).catch(report);
    $("message").focus({ preventScroll: true });
  };
  return element("section.card.call.pending", { ariaLabel: `Approval of ${call.name}` },
    element("div.heading", {}, icon("shield"), "This call needs your approval"),
    element("div.body", {},
      element("div.line", {}, method(call), name(call.name), element("span.muted", {}, call.summary)),
      element("pre", {}, spelledOut(call.request)),
      element("div.line.actions", {},
        element("button.primary", { onclick: decide(true) }, "Approve"),
        element("button", { onclick: decide(false) }, "Decline"))));
}

function finishedCall(call) {
  const part = (title, text) => (text == null ? [] : [element("h3", {}, title),
    text ? element("pre", { tabIndex: 0 }, text) : element("p.muted", {}, "No content.")]);
  return element(`div.card.call.${call.outcome}`, {},
    element("details", {},
      element("summary", {}, icon("chevron"), call.method && method(call), name(call.name),
        element("span.muted.clip", {}, call.summary), element("span.state", {}, OUTCOMES[call.outcome]),
        call.status && element("span.status.muted", { title: call.status }, call.status.slice(0, 3))),
      element("div.body", {}, part("Request", call.request && spelledOut(call.request)), part(call.status ? `Reply: ${call.status}` : "Reply", call.reply))),
    !catalogue.model && call.reply && call.outcome !== "declined" && result(call));
}

function result({ table, reply }) {
  const row = (tag) => (cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const content = table ? element("table", {}, row("th")(table[0]), table.slice(1).map(row("td"))) : element("pre", {}, reply);
  return element("div.result", { tabIndex: 0 }, content);
}

// The form for one operation

function showForm(options, chosen = options?.[0]) {
  form?.remove();
  form = chosen ? operationForm(options, chosen) : null;
  if (form) $("items").append(form);
  $("welcome").hidden = $("items").children.length > 0;
  if (!form) return;
  form.scrollIntoView({ block: "nearest" });
  if (document.activeElement === $("message") && $("message").value) return;
  (form.querySelector(".field :invalid") ?? form.querySelector(".primary")).focus();
}

function operationForm(options, chosen) {
  const fault = element("p.fault", { role: "alert" });
  const leave = () => {
    showForm(null);
    $("message").focus();
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const filled = [...event.target.querySelectorAll("[data-argument]")].filter((control) => control.value !== "");
    const values = Object.fromEntries(filled.map((control) => [control.dataset.argument, control.value]));
    await act("calls", { tool: chosen.name, values }).then(leave, (error) => (fault.textContent = error.message));
  };
  const choice = (option) => element("button",
    { type: "button", title: option.summary, ariaPressed: String(option === chosen), onclick: () => showForm(options, option) },
    method(option), name(option.name));
  const isUpFront = (field) => field.required || field.value || chosen.fields.length <= 4;
  const more = chosen.fields.filter((field) => !isUpFront(field));
  return element("form.card.proposal", { onsubmit, ariaLabel: `Call ${chosen.name}` },
    element("div.body", {},
      options.length > 1 && element("div.line.choices", {}, element("span.muted", {}, "Which did you mean?"), options.map(choice)),
      element("div", {},
        element("div.line", {}, method(chosen), name(chosen.name), element("code.muted", {}, chosen.path)),
        element("p.muted", {}, chosen.summary)),
      chosen.fields.filter(isUpFront).map(labelledField),
      more.length && element("details", {},
        element("summary.muted", {}, icon("chevron"), count(more.length, "optional argument")), more.map(labelledField)),
      fault,
      element("div.line.actions", {},
        element("button.primary", {}, chosen.consequential ? "Review the request" : "Run"),
        element("button", { type: "button", onclick: leave }, "Cancel"))));
}

function labelledField(field) {
  const properties = { required: field.required, autocomplete: "off" };
  const control = field.choices
    ? element("select", properties, ["", ...field.choices].map((value) => element("option", { value }, value)))
    : element(field.is_json ? "textarea" : "input", properties);
  control.value = field.value;
  control.dataset.argument = field.name; // As a `name`, an argument called "remove" would replace the form's method.
  const kind = `${field.type}${field.is_json ? " as JSON" : ""}, ${field.required ? "required" : "optional"}`;
  return element("label.field", {},
    element("span.line", {}, name(field.name), element("span.muted", {}, kind)),
    control,
    field.description && element("span.muted", {}, field.description));
}

// The side panel

function toolButton(tool) {
  const onclick = async () => {
    togglePanel(false);
    await load(`tools/${encodeURIComponent(tool.name)}`).then((option) => showForm([option]), report);
  };
  return element("button.tool", { onclick, title: tool.summary },
    method(tool), name(tool.name), element("span.muted.clip", {}, tool.summary));
}

function listPlugins() {
  const wanted = $("filter").value.trim().toLowerCase();
  $("plugins").replaceChildren(...catalogue.plugins.map((plugin) => {
    const tools = plugin.tools.filter((tool) => `${tool.name} ${tool.summary}`.toLowerCase().includes(wanted));
    const problem = ({ pointer, message }) => element("li", {}, element("code", {}, pointer), message);
    return element("details.plugin", { open: true },
      element("summary", {}, icon("chevron"), element("strong.clip", {}, plugin.name),
        element("span.muted", {}, count(tools.length, "tool"))),
      element("p.muted", { title: plugin.description }, plugin.description),
      plugin.problems.length && element("details.problems", {},
        element("summary", {}, icon("chevron"), `${count(plugin.problems.length, "problem")} found on import`),
        element("ul", {}, plugin.problems.map(problem))),
      tools.slice(0, TOOLS_LISTED).map(toolButton),
      tools.length > TOOLS_LISTED && element("p.muted", {}, `Search to find the other ${tools.length - TOOLS_LISTED}.`));
  }));
}

async function listConversations() {
  const listed = await load("conversations");
  const remove = (id, title) => async () => {
    if (!confirm(`Delete “${title}”?`)) return;
    await api("DELETE", `conversations/${id}`).then(id === conversation ? startConversation : listConversations, report);
  };
  $("recent").hidden = !listed.length;
  $("conversations").replaceChildren(...listed.map(({ id, title }) => element("li", {},
    element("a.clip", { href: `#${id}`, title, ariaCurrent: id === conversation ? "page" : null, onclick: () => togglePanel(false) }, title),
    element("button.icon", { ariaLabel: `Delete ${title}`, onclick: remove(id, title) }, icon("bin")))));
}

function togglePanel(open) {
  if (open === document.body.classList.contains("panel-open")) return;
  document.body.classList.toggle("panel-open", open);
  $("main").inert = open;
  $(open ? "close-panel" : "open-panel").focus();
}

// Starting and switching

const newId = () => crypto.randomUUID().slice(-12);

function startConversation() {
  location.hash = newId();
}

function openConversation() {
  if (!/^#[\w-]{1,64}$/.test(location.hash)) history.replaceState(null, "", `#${newId()}`);
  conversation = location.hash.slice(1);
  showForm(null);
  shownProposal = null;
  $("items").replaceChildren();
  $("welcome").hidden = true;
  togglePanel(false);
  $("message").focus();
  follow();
}

function greet() {
  const { model, plugins } = catalogue;
  const tools = plugins.flatMap((plugin) => plugin.tools);
  $("model").textContent = model ?? "No chat model";
  $("welcome-title").textContent = `Try ${plugins.length === 1 ? plugins[0].name : count(plugins.length, "plugin")}`;
  $("welcome-text").textContent = model
    ? "Ask in your own words, or pick an operation. Every call can be opened to see its request and reply."
    : "Say what you want, and the planner proposes an operation. Or pick one yourself.";
  $("suggestions").replaceChildren(...tools.slice(0, 4).map(toolButton));
  $("filter").hidden = tools.length <= 12;
  listPlugins();
}

function fitMessageBox() {
  $("message").style.height = "auto";
  $("message").style.height = `${$("message").scrollHeight}px`;
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  const text = $("message").value;
  if (busy || !text.trim()) return;
  $("message").value = "";
  showForm(null);
  shownProposal = null;
  showStatus({ busy: true });
  await act("messages", { text }).catch((error) => {
    $("message").value = text + $("message").value;
    report(error);
  });
  fitMessageBox();
};
$("message").onkeydown = (event) => {
  // Safari ends the composition before the keydown that confirmed it, and marks that one with 229 only.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("message").oninput = fitMessageBox;
$("filter").oninput = listPlugins;
$("new").onclick = startConversation;
$("stop").onclick = () => act("stop").catch(report);
$("retry").onclick = () => act("decisions", { decisions: {} }).catch(report);
$("open-panel").onclick = () => togglePanel(true);
$("close-panel").onclick = $("backdrop").onclick = () => togglePanel(false);
addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && togglePanel(false));
addEventListener("resize", () => getComputedStyle($("open-panel")).display === "none" && togglePanel(false));
addEventListener("hashchange", openConversation);

load("plugins").then((loaded) => {
  catalogue = loaded;
  greet();
  openConversation();
}, report);
