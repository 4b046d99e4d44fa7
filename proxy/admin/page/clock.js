// Says when. Time that has passed always ends in "ago", and time that is left always begins with "in". Once Postern
// stops answering neither is true any longer, so both become times of day.

import { element } from "./dom.js";
import { span } from "./format.js";

const DAY_MS = 86_400_000;

/** @param {Intl.DateTimeFormatOptions} options */
const format = (options) => new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit", ...options });
const toMinute = format({});
const toSecond = format({ second: "2-digit" });
const withDate = format({ day: "numeric", month: "short" });
const withZone = format({ second: "2-digit", timeZoneName: "short" });

/** @param {number} moment */
export const minuteOf = (moment) => toMinute.format(moment);

/** @param {number} moment */
export const secondOf = (moment) => toSecond.format(moment);

/** @param {string} kind @param {number} moment @param {string} text */
function time(kind, moment, text) {
  const utc = new Date(moment).toISOString().replace(/\.\d+/, "");
  return element(`time.${kind}`, { datetime: utc, title: utc }, text);
}

export class Clock {
  /** @param {string} now Postern's own time, since the browser's may be wrong. @param {boolean} isLive */
  constructor(now, isLive) {
    this.now = Date.parse(now);
    this.isLive = isLive;
  }

  /** The time of the report, with the zone that all times are in. */
  stamp() {
    return time("fixed", this.now, withZone.format(this.now));
  }

  /** @param {number} aheadMs Negative for the past. */
  at(aheadMs) {
    const moment = this.now + aheadMs;
    return time("fixed", moment, (Math.abs(aheadMs) < DAY_MS / 2 ? toSecond : withDate).format(moment));
  }

  /** @param {number} ms */
  ago(ms) {
    if (!this.isLive) return ["at ", this.at(-ms)];
    return time("passed", this.now - ms, ms < 1000 ? "just now" : `${span(ms)} ago`);
  }

  /** @param {number} ms */
  ahead(ms) {
    if (!this.isLive) return ["was set for ", this.at(ms)];
    return time("left", this.now + ms, ms ? `in ${span(Math.ceil(ms / 1000) * 1000)}` : "due now");
  }

  /** When something began that still lasts. @param {import("./status.js").Lasting} lasting */
  since({ since, forMs }) {
    if (since === null || forMs === null) return null;
    return ["since ", this.at(Date.parse(since) - this.now), this.isLive && [", ", this.ago(forMs)]];
  }
}
