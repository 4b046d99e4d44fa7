// By a clock that is an hour behind, hands over an upload as a run that waits for half of that. Prints its id.
import { CreateBucketCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { s3Client } from "./s3-client.mjs";

const HOUR_MS = 3_600_000;
const s3 = s3Client(process.argv[2], { systemClockOffset: -HOUR_MS });
let id;
s3.middlewareStack.add((next) => async (call) => {
  Object.assign(call.request.headers, {
    "Prefer": "respond-async",
    "Postern-Order": "later",
    "Postern-Not-Before": new Date(Date.now() - HOUR_MS / 2).toISOString(),
  });
  const result = await next(call);
  id = result.response.headers.location.split("/").at(-1);
  return result;
}, { step: "build" });
await s3.send(new CreateBucketCommand({ Bucket: "later" }));
await s3.send(new PutObjectCommand({ Bucket: "later", Key: "report", Body: "report\n".repeat(100_000) }));
console.log(id);
