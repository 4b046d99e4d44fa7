// Runs Chromium for tests to drive. Each line of standard input is the body of an async function of Playwright's
// `page` and of `visit(url)`, which puts a new page in its place. Each is answered with one line of JSON: its result or
// its error, and what the page has done wrong so far.

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const AsyncFunction = (async () => {}).constructor;
const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu", "--disable-quic"] });
const context = await browser.newContext({ timezoneId: "UTC", permissions: ["clipboard-read", "clipboard-write"] });
let page = null;
let problems = [];

async function visit(url) {
  await page?.close();
  page = await context.newPage();
  const found = (problems = []);
  page.on("pageerror", (error) => found.push(error.message));
  page.on("console", (message) => message.type() === "error" && found.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || found.push(`asked for ${request.url()}`));
  await page.goto(url);
}

for await (const body of createInterface({ input: process.stdin })) {
  const outcome = await new AsyncFunction("page", "visit", body)(page, visit).then(
    (result) => ({ result: result ?? null }), (error) => ({ error: error.message }));
  console.log(JSON.stringify({ ...outcome, problems }));
}
await browser.close();
