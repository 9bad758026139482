// Usage: node client.mjs RELAY ERA, with the SDK in NODE_PATH.
// Uses every method through the official TypeScript SDK, and prints what it got as JSON.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const [relay, era] = process.argv.slice(2);
const uri = "neomacs://buffer/notes.txt";
const mode = era === "legacy" ? "legacy" : "auto";
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
const updated = Promise.withResolvers();
client.setNotificationHandler("notifications/resources/updated", updated.resolve);
await client.connect(new StdioClientTransport({ command: relay }));

const call = async (tool, args) =>
  (await client.callTool({ name: `neomacs_${tool}`, arguments: args })).content[0].text;
const { instance } = JSON.parse(await call("identity"));
const completed = await client.complete({
  ref: { type: "ref/resource", uri: "neomacs://buffer/{name}" },
  argument: { name: "name", value: "not" },
});
const got = {
  version: client.getNegotiatedProtocolVersion(),
  sum: await call("eval", { instance, code: "(+ 1 2)" }),
  read: await call("buffer_read", { buffer: "notes.txt" }),
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  resources: (await client.listResources()).resources.map((item) => item.uri),
  templates: (await client.listResourceTemplates()).resourceTemplates.map((it) => it.uriTemplate),
  resource: (await client.readResource({ uri })).contents[0].text,
  prompts: (await client.listPrompts()).prompts.map((prompt) => prompt.name),
  prompt: (await client.getPrompt({ name: "workflow" })).messages[0].content.text,
  completions: completed.completion.values,
};
if (era === "legacy") await client.subscribeResource({ uri });
else await client.listen({ resourceSubscriptions: [uri] });
await call("eval", { instance, buffer: "notes.txt", code: '(insert "!")' });
await updated.promise;
await client.close();
console.log(JSON.stringify(got));
