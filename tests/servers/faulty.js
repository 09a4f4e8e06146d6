// An orchestrator on Node, whose HTTP/2 library closes a connection that has many resets.
// It recycles its connections, or never answers two requests in three. It notes each Prepare.

const fs = require("node:fs");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [contract, ...flags] = process.argv.slice(2);
const { Offloading } = grpc.loadPackageDefinition(loader.loadSync(contract, { defaults: true })).vecbed.policy.v1;
const ages = { "grpc.max_connection_age_ms": 300, "grpc.max_connection_age_grace_ms": 2000 };
const server = new grpc.Server(flags.includes("--recycle") ? ages : {});
const decide = ({ task }) => ({ id: task.id, route: 1 });
let turn = 0;

server.addService(Offloading.service, {
  Prepare: (call, reply) => {
    fs.appendFileSync(`calls-${process.pid}`, `prepare 0 0 ${call.request.runId}\n`);
    reply(null, { streaming: flags.includes("--streaming") });
  },
  Decide: (call, reply) => (flags.includes("--drop") && turn++ % 3) || reply(null, decide(call.request)),
  Learn: (call, reply) => reply(null, {}),
  Exchange: (stream) => {
    stream.on("data", (batch) => stream.write({ decisions: batch.requests.map(decide) }));
    stream.on("end", () => stream.end());
  },
});
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) =>
  console.log(`grpc://127.0.0.1:${port}`),
);
