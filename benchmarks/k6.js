// k6 calling Decide as fast as it is answered, with a request of the size that vecbed sends.

import grpc from "k6/net/grpc";

const client = new grpc.Client();
client.load([__ENV.CONTRACT], "policy.proto");

export default function () {
  if (__ITER === 0) client.connect(__ENV.ADDRESS, { plaintext: true });
  const x = Math.random();
  const task = { id: __ITER, app: "traffic", vehicle: __VU, rsu: 3, createdS: x, inputKb: 20, outputKb: 20, lengthMi: 3000, deadlineS: 0.5 };
  const candidates = [3, 4, 2].map((rsu) => ({ rsu, utilisation: x, vms: 2 }));
  const loads = { rsuUtilisation: x, edgeUtilisation: x, cloudUtilisation: x };
  const links = { wlanUpS: x, wlanDownS: x, wanUpS: x, wanDownS: x, cellularUpS: x, cellularDownS: x };
  const view = { timeS: x, routes: [1, 2, 3], ...loads, ...links, candidates, cloudVms: 20 };
  const { status } = client.invoke("vecbed.policy.v1.Offloading/Decide", { task, view });
  if (status !== grpc.StatusOK) throw new Error(`status ${status}`);
}

export const handleSummary = ({ metrics }) => ({ stdout: `${metrics.iterations.values.rate}` });
