// Uses S3 at the first endpoint, expects to be refused at the others, and prints what it saw.
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import * as S3 from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { s3Client } from "./s3-client.mjs";

const [endpoint, ...refusing] = process.argv.slice(2);
const Bucket = "scene";
const payloads = new Set();
let parts = 0;

function watched(client) {
  client.middlewareStack.add((next) => (call) => {
    payloads.add(call.request.headers["x-amz-content-sha256"]);
    parts += "partNumber" in call.request.query;
    return next(call);
  }, { step: "deserialize" });
  return client;
}

const s3 = watched(s3Client(endpoint));

async function assertHolds(Key, bytes) {
  const { Body } = await s3.send(new S3.GetObjectCommand({ Bucket, Key }));
  assert(Buffer.from(bytes).equals(await Body.transformToByteArray()), Key);
}

await s3.send(new S3.CreateBucketCommand({ Bucket }));
const keys = ["plain", "a b+c", "per%2Fcent", "日本/é😀", "a=b&c?d#e;f", "dots..in/...", "~!*'()@$,:", "two//slashes"];
for (const Key of keys) {
  await s3.send(new S3.PutObjectCommand({ Bucket, Key: `odd/${Key}`, Body: Key, Metadata: { note: "two  spaces" } }));
  await assertHolds(`odd/${Key}`, Key);
}
const { Contents } = await s3.send(new S3.ListObjectsV2Command({ Bucket, Prefix: "odd/" }));
// SeaweedFS keeps keys as paths, and so lists two slashes as one.
assert.deepEqual(Contents.map(({ Key }) => Key).sort(), keys.map((key) => `odd/${key.replace("//", "/")}`).sort());
assert.equal((await s3.send(new S3.ListObjectsV2Command({ Bucket, Prefix: "odd/a b+" }))).Contents.length, 1);

// From 2 MB on the SDK sends Expect: 100-continue.
const large = Buffer.alloc(11 << 20, "0123456789abcdefg");
const medium = large.subarray(0, 3 << 20);
const streamed = (Key) => new S3.PutObjectCommand({ Bucket, Key, Body: Readable.from([medium]), ContentLength: medium.length });
await s3.send(streamed("trailer"));
await assertHolds("trailer", medium);
await watched(s3Client(endpoint, { requestChecksumCalculation: "WHEN_REQUIRED" })).send(streamed("unsigned"));
await assertHolds("unsigned", medium);
await new Upload({ client: s3, params: { Bucket, Key: "in parts", Body: large } }).done();
await assertHolds("in parts", large);

const refusals = await Promise.all(refusing.map((url) =>
  s3Client(url).send(new S3.GetObjectCommand({ Bucket, Key: "odd/plain" })).then(() => "allowed", ({ name }) => name)));
console.log(JSON.stringify({ payloads: [...payloads], parts, refusals }));
