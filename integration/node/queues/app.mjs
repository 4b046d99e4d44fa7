// The app: node app.mjs QUEUE ADDRESS RECEIVER_PORT PORT
// GET /COUNT hands over so many webhooks of 3 KB, and answers when the receiver has them all.
import { randomBytes, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { AT_ONCE, queues } from "./queues.mjs";

const [queue, address, receiver, port] = process.argv.slice(2);
const handOver = await queues[queue].producer(address);

const lines = Array.from({ length: 24 }, (_, index) => ({
  sku: randomUUID(), quantity: index + 1, price: 1999 + index, note: randomBytes(20).toString("hex"),
}));

async function deliver(count) {
  let left = count;
  const keepHandingOver = async () => {
    while (left-- > 0) await handOver({ id: randomUUID(), type: "order.paid", lines });
  };
  await Promise.all([fetch(`http://127.0.0.1:${receiver}/${count}`), ...Array.from({ length: AT_ONCE }, keepHandingOver)]);
}

createServer(async (request, response) => {
  await deliver(Number(request.url.slice(1)));
  response.end();
}).listen(Number(port), "127.0.0.1");
