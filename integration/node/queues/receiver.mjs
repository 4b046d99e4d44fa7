// The webhooks' receiver: node receiver.mjs PORT
// It counts each event once. GET /COUNT answers when so many have come, and starts counting afresh.
import { createServer } from "node:http";

const events = new Set();
let awaited = null;

function answerIfAllCame() {
  if (!awaited || events.size < awaited.count) return;
  awaited.response.end();
  awaited = null;
  events.clear();
}

createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  if (request.method === "GET") {
    awaited = { count: Number(request.url.slice(1)), response };
    answerIfAllCame();
    return;
  }
  const pieces = [];
  request.on("data", (piece) => pieces.push(piece));
  request.on("end", () => {
    events.add(JSON.parse(Buffer.concat(pieces)).id);
    response.end();
    answerIfAllCame();
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
