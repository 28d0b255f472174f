// Draws one series over a range of time as SVG. Times are milliseconds. Colours are the stylesheet's.
"use strict";

const Plot = (() => {
  const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;
  const STEPS = [
    ...[1, 2, 5, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
    ...[1, 3, 6, 12].map((n) => n * HOUR),
    ...[1, 2, 7, 14].map((n) => n * DAY),
    ...[1, 3, 6, 12, 24, 60, 120, 1200].map((n) => n * MONTH),
  ].sort((a, b) => a - b);
  const FIRST_MONDAY = 4 * DAY;
  // Pixels: the margins, the room that a label needs, and the least width at which a mark is still seen.
  const LEFT = 50, RIGHT = 6, TOP = 10, BOTTOM = 28, TIME_LABEL = 80, VALUE_LABEL = 44, LEAST_MARK = 4, STRIP = 5;

  function element(parent, name, attributes = {}, text = "") {
    const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    if (text) made.textContent = text;
    return made;
  }

  function number(value) {
    const size = Math.abs(value);
    if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(3);
    return value.toLocaleString("en", size >= 1e5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 6 });
  }

  const named = (incident) => (incident.minor ? "minor anomaly" : `${incident.severity} incident`);

  const exact = (value) => (/e/.test(value) ? String(value) : value.toLocaleString("en", { maximumSignificantDigits: 15 }));

  // Ticks fall on round times of the page's clock. Those up to an hour apart stay evenly spaced when it is put back.
  function timeTicks(from, to, most) {
    const step = STEPS.find((size) => (to - from) / size <= most) ?? STEPS.at(-1), ticks = [];
    const label = (reads, parts) => new Date(reads).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
    const first = Clock.local(from), instant = step <= HOUR ? (reads) => reads - Clock.offset(from) : Clock.instant;
    if (step >= MONTH) {
      const months = Math.round(step / MONTH);
      for (let at = Math.floor(first / step - 1) * months, reads; instant((reads = Date.UTC(1970, at))) <= to; at += months) {
        if (reads >= first) ticks.push([instant(reads), label(reads, at % 12 ? { month: "short" } : { year: "numeric" })]);
      }
      return ticks;
    }
    const origin = step >= 7 * DAY ? FIRST_MONDAY : 0, day = { weekday: "short", day: "numeric", month: "short" };
    for (let reads = Math.ceil((first - origin) / step) * step + origin, time; (time = instant(reads)) <= to; reads += step) {
      const shown = Clock.local(time);
      ticks.push([time, shown % DAY ? Clock.written(time, step < MINUTE).split(" ")[2] : label(shown, day).replace(",", "")]);
    }
    return ticks;
  }

  function valueTicks(low, high, most) {
    const rough = high / most - low / most, power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].map((n) => n * power).find((size) => size >= rough), first = Math.ceil(low / step);
    const values = Array.from({ length: most + 1 }, (_, i) => (first + i) * step + 0).filter((value) => value <= high);
    const size = Math.max(-low, high), digits = Math.floor(Math.log10(size)) - Math.floor(Math.log10(step)) + 1;
    const notation = size >= 1e15 || size < 1e-3 ? "scientific" : size >= 1e4 && digits < 5 ? "compact" : "standard";
    const style = { notation, maximumSignificantDigits: Math.min(Math.max(digits, 1), 17) };
    return values.map((value) => [value, value.toLocaleString("en", style)]);
  }

  // The first row at or after `time`.
  function rowAt(times, time) {
    let low = 0, high = times.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (times[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function extent(data, first, end) {
    let low = Infinity, high = -Infinity;
    for (let row = first; row < end; row++) {
      low = Math.min(low, data.values[row], data.low[row] ?? Infinity);
      high = Math.max(high, data.values[row], data.high[row] ?? -Infinity);
    }
    if (low > high) return [0, 1];
    const margin = Math.max(high / 20 - low / 20, Math.abs(high) * (high > low ? 1e-13 : 0.05)) || 1;
    return [Math.max(low - margin, -Number.MAX_VALUE), Math.min(high + margin, Number.MAX_VALUE)];
  }

  // Unbroken runs of the rows from `first` up to `end` that are `wanted`.
  function runs(data, first, end, wanted) {
    const found = [];
    for (let row = first; row < end; row++) {
      if (!wanted(row)) continue;
      if (found.at(-1)?.at(-1) === row - 1 && !data.breaks.has(row)) found.at(-1).push(row);
      else found.push([row]);
    }
    return found;
  }

  function drawAxes(svg, view, ticks) {
    const { x, y, left, right, bottom } = view;
    for (const [value, label] of ticks) {
      element(svg, "line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) });
      element(svg, "text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, label);
    }
    element(svg, "line", { class: "grid", x1: left, x2: right, y1: bottom, y2: bottom });
    for (const [time, label] of timeTicks(view.from, view.to, (right - left) / TIME_LABEL)) {
      const anchor = x(time) > right - 18 ? "end" : "middle";
      element(svg, "line", { class: "grid", x1: x(time), x2: x(time), y1: bottom, y2: bottom + STRIP + 4 });
      element(svg, "text", { x: x(time), y: bottom + 22, "text-anchor": anchor }, label);
    }
  }

  function drawMarks(svg, view, data, incidentsAt) {
    const across = ({ from, to }) => {
      const x = Math.max(view.x(from) - LEAST_MARK / 2, view.left - LEAST_MARK / 2);
      return { x, width: Math.min(view.x(to), view.right) + LEAST_MARK / 2 - x };
    };
    const visible = (mark) => mark.from <= view.to && mark.to >= view.from;
    for (const period of data.periods.filter(visible)) {
      const strip = element(svg, "rect", { class: period.state, ...across(period), y: view.bottom + 1, height: STRIP });
      element(strip, "title", {}, Clock.within(period.reason));
    }
    for (const incident of data.incidents.filter(visible)) {
      const box = across(incident), group = element(svg, "g", { class: incident.minor ? "minor" : incident.severity });
      element(group, "rect", { class: "incident", ...box, y: TOP, height: view.bottom - TOP });
      const link = element(group, "a", { href: incidentsAt + incident.id, tabindex: -1 });
      element(link, "rect", { class: "flag", ...box, y: TOP - STRIP, height: STRIP });
      element(link, "title", {}, `Go to this ${named(incident)}`);
    }
  }

  function drawReadings(svg, view, data) {
    // One row beyond each edge, so that the line runs up to it; the inner picture clips them.
    const first = Math.max(view.first - 1, 0), end = Math.min(view.end + 1, data.times.length);
    const box = { x: view.left, y: 0, width: view.right - view.left + 3, height: view.bottom };
    const inner = element(svg, "svg", { ...box, viewBox: Object.values(box).join(" "), "pointer-events": "none" });
    const path = (rows, column) => rows.map((row) => `${view.x(data.times[row]).toFixed(1)},${view.y(column[row]).toFixed(1)}`).join(" ");
    const bands = runs(data, first, end, (row) => data.low[row] !== null), lines = runs(data, first, end, () => true);
    const outline = (rows) => `M${path(rows, data.high)} ${path([...rows].reverse(), data.low)}Z`;
    const spacing = box.width / (end - first), dotted = spacing > 14 ? lines : lines.filter((rows) => rows.length === 1);
    element(inner, "path", { class: "band", d: bands.map(outline).join("") });
    element(inner, "path", { class: spacing < 1.2 ? "value dense" : "value", d: lines.map((rows) => `M${path(rows, data.values)}`).join("") });
    element(inner, "path", { class: "dots", d: dotted.flat().map((row) => `M${path([row], data.values)}h0`).join("") });
  }

  // Replaces what is in `holder`, and returns the view: the visible rows, and the scales both ways.
  function draw(holder, data, from, to, incidentsAt, whyEmpty) {
    const width = holder.clientWidth, bottom = holder.clientHeight - BOTTOM, right = width - RIGHT;
    const first = rowAt(data.times, from), end = rowAt(data.times, to + 0.5), [low, high] = extent(data, first, end);
    const ticks = first < end ? valueTicks(low, high, Math.max(Math.ceil((bottom - TOP) / VALUE_LABEL), 4)) : [];
    const left = Math.max(LEFT, ...ticks.map(([, label]) => label.length * 7 + 10));
    const view = {
      from, to, first, end, left, right, bottom, top: TOP,
      x: (time) => left + ((time - from) / (to - from)) * (right - left),
      y: (value) => bottom - ((value / 2 - low / 2) / (high / 2 - low / 2)) * (bottom - TOP),
      time: (x) => from + Math.min(Math.max((x - left) / (right - left), 0), 1) * (to - from),
    };
    holder.replaceChildren();
    view.svg = element(holder, "svg", { viewBox: `0 0 ${width} ${holder.clientHeight}`, "aria-hidden": true });
    drawAxes(view.svg, view, ticks);
    drawMarks(view.svg, view, data, incidentsAt);
    if (first < end) drawReadings(view.svg, view, data);
    else element(view.svg, "text", { x: (left + right) / 2, y: bottom / 2, "text-anchor": "middle" }, whyEmpty);
    return view;
  }

  return { DAY, HOUR, SECOND, draw, element, exact, named, number, rowAt };
})();
