// Each way to deliver a webhook durably. `producer` gives the function by which an app hands one over, and `worker`
// starts delivering. `address` is Postern's or Redis's port, or PostgreSQL's URL.
import { Queue, Worker } from "bullmq";
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { Pool } from "undici";

export const AT_ONCE = 64;

export function poster(port, path, status) {
  const pool = new Pool(`http://127.0.0.1:${port}`, { connections: AT_ONCE });
  const headers = { "content-type": "application/json" };
  return async (event) => {
    const answer = await pool.request({ method: "POST", path, headers, body: JSON.stringify(event) });
    await answer.body.dump();
    if (answer.statusCode !== status) throw new Error(`${path} answered ${answer.statusCode}`);
  };
}

const redis = (port) => ({ connection: { host: "127.0.0.1", port: Number(port) } });

// Its own logger writes a line for every job.
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));

const graphile = (tuning) => ({
  async producer(connectionString) {
    const utilities = await makeWorkerUtils({ connectionString, logger, maxPoolSize: 16 });
    return (event) => utilities.addJob("hook", event);
  },
  worker: (connectionString, deliver) =>
    run({ connectionString, logger, taskList: { hook: deliver },
          preset: { worker: { concurrentJobs: AT_ONCE, maxPoolSize: 16, ...tuning } } }),
});

export const queues = {
  postern: { producer: (port) => poster(port, "/hooks/", 202) },
  bullmq: {
    producer(port) {
      const queue = new Queue("hooks", redis(port));
      return (event) => queue.add("hook", event);
    },
    worker: (port, deliver) => new Worker("hooks", (job) => deliver(job.data), { ...redis(port), concurrency: AT_ONCE }),
  },
  graphile: graphile({}),
  "graphile-batching": graphile({ localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 }),
};
