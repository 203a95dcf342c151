// What the charts share. They are canvases, because 10,000 trials overload the DOM.
const PALETTE = ["#2e6fdb", "#12a174", "#9356d6", "#e08a00", "#0ba5c7", "#d6479a", "#7a9a01", "#8a6a4f"];
const MARGIN = { left: 52, right: 14, top: 8, bottom: 20 };

const themed = (name) => getComputedStyle(document.body).getPropertyValue(name);

// Gives a parent one figure for each caption, and returns their canvases.
function showFigures(parent, captions) {
  return showEach(parent, "figure", captions, (figure, caption) => {
    if (!figure.firstChild) figure.append(document.createElement("figcaption"), document.createElement("canvas"));
    const [label, canvas] = figure.children;
    setText(label, caption);
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", caption);
    return canvas;
  });
}

// Returns about `count` round values between two bounds.
function ticks(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * count) || 0;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

// An axis is {low, high, label}. It may have its own `marks`, given about how many fit in its pixels.
const marksOf = (axis, count, pixels) => axis.marks?.(count, pixels) ?? ticks(axis.low, axis.high, count);

// Clears a canvas and draws its axes. Returns the context and two scales.
function frame(canvas, across, up) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const scale = ({ low, high }, from, to) => (value) =>
    from + ((value - low) / (high - low)) * (to - from);
  const x = scale(across, MARGIN.left, width - MARGIN.right);
  const y = scale(up, height - MARGIN.bottom, MARGIN.top);

  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  context.textAlign = "right";
  const rule = themed("--rule"), soft = themed("--soft");
  for (const value of marksOf(up, height / 35, height - MARGIN.top - MARGIN.bottom)) {
    context.fillStyle = rule;
    context.fillRect(MARGIN.left, Math.round(y(value)), width - MARGIN.left - MARGIN.right, 1);
    context.fillStyle = soft;
    context.fillText(up.label(value), MARGIN.left - 5, y(value), MARGIN.left - 5);
  }
  context.fillStyle = soft;
  context.textAlign = "center";
  for (const value of marksOf(across, width / 80, width - MARGIN.left - MARGIN.right))
    context.fillText(across.label(value), x(value), height - MARGIN.bottom / 2);
  return { context, x, y };
}

// `find` returns the tooltip for a point of the canvas, or undefined if there is none.
function explainOnHover(canvas, find) {
  const tip = byId("tip");
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onmousemove = (event) => {
    tip.textContent = find(event.offsetX, event.offsetY) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 12, innerHeight - tip.offsetHeight - 4)}px`;
  };
}

// Each dot is {row, x, y}.
function explainDots(canvas, dots) {
  explainOnHover(canvas, (px, py) => {
    const distance = (dot) => Math.hypot(dot.x - px, dot.y - py);
    const nearest = dots.reduce((a, b) => (distance(b) < distance(a) ? b : a)), { row } = nearest;
    if (distance(nearest) <= 12) return `${describe(row)}\n${row.state}: ${formatMean(row, rankedIndex())}`;
  });
}

// Returns those of the dots that no earlier one of the same `kind` hides. Drawing then costs no more
// than the canvas has room for.
function unhidden(dots, kind) {
  const taken = new Set();
  return dots.filter((dot) => {
    const key = (Math.round(dot.x / 2) * 4096 + Math.round(dot.y / 2)) * 2 + kind(dot);
    return !taken.has(key) && taken.add(key);
  });
}

// Returns an axis that covers the values, with `padding` of its length to spare at each end.
function axisOver(values, label, padding = 0) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  if (low > high) return { low: 0, high: 1, label };
  const slack = low === high ? Math.abs(low) / 10 || 1 : (high - low) * padding;
  return { low: low - slack, high: high + slack, label };
}

// Returns the logarithms of round numbers between two logarithms, with no gap under `least`.
function logarithmicTicks(low, high, least) {
  if (high - low < 0.5) return ticks(10 ** low, 10 ** high, (high - low) / least / 1.5).map(Math.log10);
  const [, factors] = [[0.12, [1, 1.5, 2, 3, 5, 7]], [0.3, [1, 2, 5]], [0.47, [1, 3]]].find(([gap]) => gap >= least) ?? [];
  if (!factors) return ticks(low, high, (high - low) / Math.max(least, 1));
  const decades = Array.from({ length: Math.ceil(high - low) + 1 }, (_, i) => Math.floor(low) + i);
  const round = decades.flatMap((decade) => factors.map((factor) => decade + Math.log10(factor)));
  return round.filter((exponent) => exponent >= low && exponent <= high);
}

// Returns an axis for values that are logarithms already. Its labels are all in one notation.
function logarithmicAxis(exponents, padding) {
  const { low, high } = axisOver(exponents, null, padding), scientific = low < -3.5 || high > 5.5;
  const label = (exponent) => {
    const value = Number(brief(10 ** exponent));
    return scientific ? value.toExponential().replace("+", "") : String(value);
  };
  return { low, high, label, marks: (count) => logarithmicTicks(low, high, (0.7 * (high - low)) / count) };
}

// A canvas keeps its pixels and its colours, so it must be drawn again when either should change.
function redrawWith(show) {
  onresize = matchMedia("(prefers-color-scheme: dark)").onchange = show;
}
