// Reads a list of requests, and prints the Authorization that the SDK's own signer gives each.
import { createHash, createHmac } from "node:crypto";
import { json } from "node:stream/consumers";
import { SignatureV4 } from "@smithy/signature-v4";

function Sha256(key) {
  return key ? createHmac("sha256", key) : createHash("sha256");
}

function grouped(pairs) {
  const groups = {};
  for (const [name, value] of pairs) (groups[name] ??= []).push(value);
  return groups;
}

const authorizations = [];
for (const { service, credentials, method, path, query, headers, body, host, at } of await json(process.stdin)) {
  const signer = new SignatureV4({ service, credentials, region: "eu-west-1", sha256: Sha256, uriEscapePath: service !== "s3" });
  const fields = Object.entries(grouped(headers)).map(([name, values]) => [name, values.join(",")]);
  const request = { method, path, body, query: grouped(query), headers: { host, ...Object.fromEntries(fields) } };
  authorizations.push((await signer.sign(request, { signingDate: new Date(at * 1000) })).headers.authorization);
}
console.log(JSON.stringify(authorizations));
