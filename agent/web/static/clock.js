// The page's one time zone: the monitor's if its config names one, or else the browser's. Times are milliseconds.
"use strict";

const Clock = (() => {
  const numeric = Object.fromEntries(["year", "month", "day", "hour", "minute", "second"].map((part) => [part, "numeric"]));
  const format = new Intl.DateTimeFormat("en-US", { timeZone: document.documentElement.dataset.zone, hourCycle: "h23", ...numeric });
  const zone = document.documentElement.dataset.zone ?? format.resolvedOptions().timeZone;

  // What a clock in the zone reads at `time`, as if that were UTC; `instant` is the way back.
  function local(time) {
    const on = Object.fromEntries(format.formatToParts(time).map(({ type, value }) => [type, value]));
    return Date.UTC(on.year, on.month - 1, on.day, on.hour, on.minute, on.second, new Date(time).getUTCMilliseconds());
  }
  const offset = (time) => local(time) - time;
  const instant = (reads) => reads - offset(reads - offset(reads));

  function written(time, seconds = time % 60_000 !== 0) {
    const reads = new Date(local(time));
    return `${reads.toUTCString().slice(0, 3)} ${reads.toISOString().slice(0, seconds ? 19 : 16).replace("T", " ")}`;
  }

  // A stored sentence, with its times in the page's zone. The end of a period leaves out a date that is the start's.
  const within = (text) =>
    text
      .replace(/(\d{4}-\d\d-\d\d) [\d:]{5,8} UTC to (?=\d\d:\d\d UTC)/g, "$&$1 ")
      .replace(/(\d{4}-\d\d-\d\d) ([\d:]{5,8}) UTC/g, (_, day, time) => written(Date.parse(`${day}T${time}Z`)));

  function apply(root) {
    for (const time of root.querySelectorAll("time")) {
      const at = Date.parse(time.dateTime);
      if (!Number.isNaN(at)) time.textContent = written(at);
    }
    for (const name of root.querySelectorAll(".zone")) name.textContent = zone;
    for (const field of root.querySelectorAll("input[name=zone]")) field.value = zone;
  }

  apply(document);
  return { apply, instant, local, offset, within, written };
})();
