// A service on OpenTelemetry's SDK, which patches `require`, so this is not an ES module.
//   traced.cjs app COLLECTOR URL [PREFER]  makes one call inside a span, and prints the status or the run
//   traced.cjs api COLLECTOR STATUS...     prints its port, then answers each request in turn (0 is never)
const { trace } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { registerInstrumentations } = require("@opentelemetry/instrumentation");
const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");

const [role, collector, ...rest] = process.argv.slice(2);
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": role }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${collector}/v1/traces` }))],
});
provider.register();
registerInstrumentations({ instrumentations: [new HttpInstrumentation()] });

const http = require("http");
const { once } = require("events");
const { text } = require("stream/consumers");

async function app(url, prefer) {
  await trace.getTracer("app").startActiveSpan("checkout", async (span) => {
    const [response] = await once(http.get(url, { headers: prefer ? { prefer } : {} }), "response");
    const body = await text(response);
    console.log(prefer ? body : JSON.stringify({ status: response.statusCode }));
    span.end();
  });
}

// It serves until its standard input ends.
async function api(...statuses) {
  const closed = [];
  const server = http.createServer((request, response) => {
    closed.push(once(response, "close"));
    const status = Number(statuses.shift());
    if (status) response.writeHead(status).end();
    console.log(request.url);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  console.log(String(server.address().port));
  await text(process.stdin);
  await Promise.all(closed);
  server.close();
}

({ app, api })[role](...rest).then(() => provider.shutdown());
