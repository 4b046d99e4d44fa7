// An app that charges a card with Stripe's SDK, as it would without Postern but for the address.
import Stripe from "stripe";

const [port, order] = process.argv.slice(2);
const stripe = new Stripe("any", { protocol: "http", host: "127.0.0.1", port, maxNetworkRetries: 8 });
try {
  const intent = await stripe.paymentIntents.create({ amount: 500, currency: "eur" }, { idempotencyKey: order });
  console.log(intent.id);
} catch (error) {
  console.log(error.type, error.code);
}
