// A job queue's worker: node worker.mjs QUEUE ADDRESS RECEIVER_PORT
import { poster, queues } from "./queues.mjs";

const [queue, address, receiver] = process.argv.slice(2);
await queues[queue].worker(address, poster(receiver, "/", 200));
console.log("working");
