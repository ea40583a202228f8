// The npm SDK's client: it approves one write and declines the next, and prints what it saw as JSON.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main(url) {
  const answers = [{ action: "accept", content: { approve: true } }, { action: "decline" }];
  const questions = [];
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } } });
  client.setRequestHandler(ElicitRequestSchema, async (request) => {
    questions.push(request.params.message);
    return answers.shift();
  });
  const transport = new StreamableHTTPClientTransport(new URL(url));
  await client.connect(transport);
  await client.listTools();
  const approved = await client.callTool({ name: "createTodo", arguments: { text: "milk" } });
  const declined = await client.callTool({ name: "createTodo", arguments: { text: "gin" } });
  const listed = await client.callTool({ name: "getTodos" });
  const [server, protocol] = [client.getServerVersion(), transport.protocolVersion];
  console.log(JSON.stringify({ server, protocol, questions, approved, declined, listed }));
  await client.close();
}

main(process.argv[2]);
