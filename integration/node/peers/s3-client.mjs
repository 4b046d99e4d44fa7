import { S3Client } from "@aws-sdk/client-s3";

// Its keys are made up, and given, so it looks for none.
export function s3Client(endpoint, options = {}) {
  const credentials = { accessKeyId: "MADEUP", secretAccessKey: "made-up" };
  return new S3Client({ endpoint, credentials, region: "us-east-1", forcePathStyle: true, maxAttempts: 1, ...options });
}
