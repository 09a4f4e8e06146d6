// An orchestrator as a gRPC server, built from the contract alone.
//
//   npm ci
//   vecbed contract > policy.proto
//   node orchestrator.js 50051 [--streaming]
//   vecbed run --policy grpc://127.0.0.1:50051

const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const definition = loader.loadSync("policy.proto", { longs: Number, enums: String, defaults: true });
const { Offloading, Pricing } = grpc.loadPackageDefinition(definition).vecbed.policy.v1;
const streaming = process.argv.includes("--streaming");

// Short tasks go to the least busy RSU in reach, and the rest over the quicker link to the cloud.
// Out of range there is no RSU, and `view.routes` has only what is left.
function decide({ task, view }) {
  const rsus = view.candidates.filter(({ rsu }) => !view.rsusDown.includes(rsu));
  if (view.routes.includes("ROUTE_EDGE") && rsus.length && (task.lengthMi < 5000 || view.cloudDown)) {
    const best = rsus.reduce((a, b) => (b.utilisation < a.utilisation - 0.3 ? b : a));
    return { id: task.id, route: "ROUTE_EDGE", rsu: best.rsu };
  }
  const isQuicker = view.wanUpS + view.wanDownS <= view.cellularUpS + view.cellularDownS;
  const viaRsu = isQuicker && view.routes.includes("ROUTE_CLOUD_RSU");
  return { id: task.id, route: viaRsu ? "ROUTE_CLOUD_RSU" : "ROUTE_CLOUD_CELLULAR" };
}

// The fuller the cell, the higher the price.
function offer({ arrival, view }) {
  const price = 0.0003 + 0.0002 * view.computeUtilisation;
  return { id: arrival.id, terms: { computeGips: 300, bandwidthMhz: 8, price } };
}

function service(unary, answer, field) {
  return {
    Prepare: (call, reply) => reply(null, { streaming, noOutcomes: true }),
    [unary]: (call, reply) => reply(null, answer(call.request)),
    Exchange: (stream) => {
      stream.on("data", (batch) => stream.write({ [field]: batch.requests.map(answer) }));
      stream.on("end", () => stream.end());
    },
  };
}

const server = new grpc.Server();
server.addService(Offloading.service, service("Decide", decide, "decisions"));
server.addService(Pricing.service, service("Offer", offer, "quotes"));
server.bindAsync(`127.0.0.1:${process.argv[2]}`, grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`grpc://127.0.0.1:${port}`);
});
