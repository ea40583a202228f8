// Starts the page. The server keeps the conversations: the page draws what it sends, and posts what the user does.

import { catalogue, load, report } from "./api.js";
import { openFromAddress } from "./conversations.js";
import { $, counted, fill } from "./dom.js";
import { allTools, listPlugins, toolButton } from "./plugins.js";
import { follow, session } from "./session.js";
import {} from "./composer.js";

function greet() {
  const { model, plugins } = catalogue;
  $("model").textContent = model ?? "No chat model";
  $("welcome-title").textContent = `Try ${plugins.length === 1 ? plugins[0].name : counted(plugins.length, "plugin")}`;
  $("welcome-text").textContent = model
    ? "Ask in your own words, or pick an operation. Every call can be opened to see its request and reply."
    : "Say what you want, and the planner proposes an operation. Or pick one yourself.";
  // Of many tools, reads with short paths are the likeliest to work as they are.
  const effort = (tool) => Number(tool.consequential) * 1000 + Number(tool.path.includes("{")) * 100 + tool.path.length;
  const tools = allTools();
  if (tools.length > 4) tools.sort((one, other) => effort(one) - effort(other));
  fill($("suggestions"), tools.slice(0, 4).map(toolButton));
}

// Another tab may have carried the conversation on.
addEventListener("focus", () => session.busy || follow());

openFromAddress();
load("plugins").then((loaded) => {
  Object.assign(catalogue, loaded);
  greet();
  return listPlugins();
}).catch(report);
