// Holds the OpenAPI description on standard input against the specification's schema, and follows every $ref.
import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";

const validator = new Validator();
const result = await validator.validate(JSON.parse(readFileSync(0, "utf8")));
if (result.valid) validator.resolveRefs();
console.log(JSON.stringify({ version: validator.version, ...result }));
