// The plugins in the side panel: their tools, the search among them, and their problems.

import { catalogue, load, report } from "./api.js";
import { $, counted, element, fill, icon, linkButton, methodTag, nameTag } from "./dom.js";
import { openBlankForm } from "./form.js";
import { latestOnly, togglePanel } from "./panel.js";

const TOOLS_AT_ONCE = 100;

export const allTools = () => catalogue.plugins.flatMap((plugin) => plugin.tools);

export function toolButton(tool) {
  const onclick = () => {
    togglePanel(false);
    openBlankForm(tool.name).catch(report);
  };
  return element("button.tool", { onclick, title: `${tool.method} ${tool.path}\n${tool.summary}` },
    methodTag(tool), nameTag(tool.name), element("span.muted.clip", {}, tool.summary || tool.path));
}

function toolButtons(tools) {
  const rest = tools.slice(TOOLS_AT_ONCE);
  const more = rest.length && linkButton(`Show more of the other ${rest.length.toLocaleString("en")}`, () => more.replaceWith(...toolButtons(rest)));
  return [...tools.slice(0, TOOLS_AT_ONCE).map(toolButton), more].filter(Boolean);
}

export async function listPlugins() {
  const labels = catalogue.plugins.map(() => element("span", {}, "Check the description"));
  fill($("plugins"), catalogue.plugins.map((plugin, number) => element("details.plugin", { open: true },
    element("summary", {}, icon("chevron"), element("strong.clip", {}, plugin.name), element("span.muted", {}, counted(plugin.tools.length, "tool"))),
    element("p.muted", { title: plugin.description }, plugin.description),
    problemsView(number, labels[number]),
    toolButtons(plugin.tools))));
  if ($("filter").value) searchTools();
  (await load("problems")).forEach((count, number) => {
    if (!count) return;
    labels[number].textContent = `${counted(count, "problem")} found on import`;
    labels[number].closest("details").classList.add("found");
  });
}

function problemsView(number, label) {
  const list = element("ul", {}, element("li.muted", {}, "Checking…"));
  const problem = ({ level, message, fix, places, count }) => element("li", {},
    element(level === "error" ? "strong.fault" : "strong", {}, `${level}: `), message,
    element("p", {}, element("strong", {}, "fix: "), fix),
    places.map((place) => element("code", {}, place)),
    count > places.length && element("p.muted", {}, `and ${counted(count - places.length, "more place")}`));
  const check = async () => {
    const problems = await load(`problems/${number}`);
    fill(list, problems.length ? problems.map(problem) : element("li.muted", {}, "Nothing was found."));
  };
  return element("details.problems", { ontoggle: (event) => event.target.open && check().catch(report) },
    element("summary", {}, icon("chevron"), label), list);
}

/** The words, methods and paths give a first answer at once. The planner's may take until it is warm. */
const searchTools = latestOnly(async (signal) => {
  const query = $("filter").value.trim();
  let found = { names: [], is_final: !query };
  for (let wait = false; !found.is_final; wait = true) {
    found = await load("tools", { query, wait }, signal);
    showFound(found);
  }
  if (!query) showFound(null);
}, report);

function showFound(found) {
  $("plugins").hidden = Boolean(found);
  if (!found) return fill($("found"));
  const tools = new Map(allTools().map((tool) => [tool.name, tool]));
  const nothing = found.is_final ? "No tool has that method or path." : "Searching…";
  return fill($("found"), found.names.length ? toolButtons(found.names.map((name) => tools.get(name))) : element("p.muted", {}, nothing));
}

$("filter").oninput = () => searchTools(120);
