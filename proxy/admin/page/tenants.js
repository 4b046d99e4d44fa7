// The tenants that are worst off, across all connections.

import { byHealth, HEALTH_TONES } from "./connections.js";
import { element, plain } from "./dom.js";
import { count } from "./format.js";
import { badge, folded, nothing, section } from "./parts.js";

/** @typedef {import("./clock.js").Clock} Clock */

const FEW = 5;

/** @param {import("./status.js").Tenant & {name: string}} tenant @param {Clock} clock */
function tenantRow(tenant, clock) {
  const { name, health, cause } = tenant;
  return element("li", { key: name, "data-name": name },
    plain("div.pair", plain("b.name", name), badge(HEALTH_TONES[health], health)),
    plain("p.cause", cause),
    plain("small.since", clock.since(tenant)));
}

/** @param {import("./status.js").Status} status @param {Clock} clock */
export function tenantsSection({ connections }, clock) {
  const patterns = connections.flatMap(({ name, tenants }) => (tenants ? [{ name, ...tenants }] : []));
  const worst = patterns.flatMap((pattern) =>
    pattern.worst.map((tenant) => ({ ...tenant, name: `${pattern.name}@${tenant.id}` })));
  const sum = (/** @type {"inUse" | "troubled" | "suspended"} */ field) =>
    patterns.reduce((total, pattern) => total + pattern[field], 0);
  return patterns.length > 0 && section("tenants", "Tenants",
    plain("p", `${count(sum("inUse"))} in use, ${count(sum("troubled") + sum("suspended"))} in trouble`),
    folded("tenants", worst.sort(byHealth), FEW, (tenant) => tenantRow(tenant, clock)),
    worst.length === 0 && nothing("No tenant is in trouble."));
}
