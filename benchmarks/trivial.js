// An orchestrator that answers at once without reading, on Node's own HTTP/2 server, so that it is
// the client that is measured. Routes take turns. When it is ended, it prints its count of calls.

const http2 = require("node:http2");

const message = (...bytes) => Buffer.from([0, 0, 0, 0, bytes.length, ...bytes]);
const routes = [1, 2, 1, 3].map((route) => message(0x10, route));
const ready = process.argv.includes("--learn-all") ? message(0x18, 1) : message();
const ack = message();
const calls = {};

const server = http2.createServer();
server.on("stream", (stream, headers) => {
  const method = headers[":path"].split("/")[2];
  const count = (calls[method] = (calls[method] ?? 0) + 1);
  stream.on("error", () => {}).resume();
  stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true, sendDate: false });
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
  stream.end(method === "Decide" ? routes[count % 4] : method === "Prepare" ? ready : ack);
});
server.listen(0, "127.0.0.1", () => console.log(`grpc://127.0.0.1:${server.address().port}`));
process.on("SIGTERM", () => (console.log(JSON.stringify(calls)), process.exit()));
