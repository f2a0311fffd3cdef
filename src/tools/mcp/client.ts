// Loaded on first use, to keep the Worker's start short. An `import()` of the package itself would bundle all of it.
export { Client, SSEClientTransport, SseError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
