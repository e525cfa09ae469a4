// A line chart of one figure over a model's versions. The table of versions holds the same figures as text.

import { h, put, svg } from "./dom.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [200, 62, 16, 12, 40];

export function lineChart(title, ...data) {
  const area = h("div");
  new ResizeObserver(() => area.clientWidth && put(area, plot(area.clientWidth, title, ...data))).observe(area);
  return h("figure", {}, h("figcaption", {}, title), area);
}

function plot(width, title, points, format, leastRange) {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const yTicks = ticks(Math.min(...ys), Math.max(...ys, Math.min(...ys) + leastRange), 0);
  const xTicks = ticks(xs[0], xs.at(-1), 1).filter((x) => x >= xs[0] && x <= xs.at(-1));
  const across = (x) => LEFT + ((width - LEFT - RIGHT) * (x - xs[0])) / (xs.at(-1) - xs[0] || 1);
  const up = (y) => HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * (y - yTicks[0])) / (yTicks.at(-1) - yTicks[0]);
  const label = `${title}: ${format(ys.at(-1))} at version ${xs.at(-1)}`;
  return svg("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": label },
    yTicks.map((y) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: up(y), y2: up(y) }),
      svg("text", { x: LEFT - 8, y: up(y) + 4, "text-anchor": "end" }, format(y)),
    ]),
    xTicks.map((x) => svg("text", { x: across(x), y: HEIGHT - 22, "text-anchor": "middle" }, x)),
    svg("text", { x: (width + LEFT - RIGHT) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, "Version"),
    svg("polyline", { points: points.map(([x, y]) => `${across(x)},${up(y)}`).join(" ") }),
    points.map(([x, y]) =>
      svg("circle", { cx: across(x), cy: up(y), r: points.length > 60 ? 1.5 : 3.5 }, svg("title", {}, `Version ${x}: ${format(y)}`))));
}

function ticks(low, high, leastStep) {
  const rough = Math.max((high - low) / 5, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, at) => (first + at) * step);
}
