// Serves a stdio server over streamable HTTP, with the reference SDK's own two transports.
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

const inner = new StdioClientTransport({ command: "node", args: process.argv.slice(2) });
const waiting = new Map();
inner.onmessage = (message) => waiting.get(message.id)?.send(message);
inner.start();
require("node:http")
  .createServer((request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const outer = new StreamableHTTPServerTransport({});
    outer.onmessage = (message) => {
      waiting.set(message.id, outer);
      inner.send(message);
    };
    outer.handleRequest(request, response);
  })
  .listen();
