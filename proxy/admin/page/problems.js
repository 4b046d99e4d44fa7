// What is wrong, since when, why, and what to do about it.

import { revealConnection } from "./connections.js";
import { element, plain } from "./dom.js";
import { plural } from "./format.js";
import { command, folded, mark, nothing } from "./parts.js";

/** @typedef {import("./clock.js").Clock} Clock */

const FEW = 5;

/** @param {import("./status.js").Problem} problem @param {boolean} hasConnection @param {Clock} clock */
function problemRow(problem, hasConnection, clock) {
  const { key, kind, severity, subject, title, cause, details, nextTryInMs, advice } = problem;
  const reveal = element("button", { onclick: () => revealConnection(subject) },
    "Details", plain("span.unseen", ` of ${subject}`));
  return element("li.problem", { key, "data-kind": kind, "data-tone": severity },
    mark(severity),
    plain("div.what",
      plain("h3", plain("span.unseen", `${severity}: `), plain("span.title", title)),
      plain("p.when",
        plain("span.since", clock.since(problem)),
        nextTryInMs !== null && plain("span.next", "next try ", clock.ahead(nextTryInMs)),
        hasConnection && plain("span", reveal)),
      cause && plain("p.cause", cause)),
    details.length > 0 && plain("ul.details", details.map((line) => plain("li", line))),
    plain("div.remedy", plain("p.advice", advice), problem.command && command(problem.command)));
}

/** @param {import("./status.js").Status} status @param {Clock} clock */
export function problemsSection({ problems, problemCount, connections }, clock) {
  const names = new Set(connections.map(({ name }) => name));
  const unlisted = problemCount - problems.length;
  return problems.length > 0 && element("section.card", { id: "problems", "aria-labelledby": "problems-title" },
    element("h2.unseen", { id: "problems-title" }, "Problems, worst first"),
    folded("problems", problems, FEW, (problem) => problemRow(problem, names.has(problem.subject), clock)),
    unlisted > 0 && nothing(`Not listed: ${plural(unlisted, "lesser problem")}.`));
}
