// Draws the timeline and the curves. They are canvases, because 10,000 trials overload the DOM.
const data = JSON.parse(document.getElementById("data").textContent);
const GIB = 2 ** 30;
const PALETTE = ["#2e6fdb", "#12a174", "#9356d6", "#e08a00", "#0ba5c7", "#d6479a", "#7a9a01", "#8a6a4f"];
const MOST_CURVES = 300;
const MARGIN = { left: 52, right: 14, top: 8, bottom: 20 };

const byId = (id) => document.getElementById(id);
const themed = (name) => getComputedStyle(document.body).getPropertyValue(name);
const brief = (number) => String(Number(number.toPrecision(6)));
const formatSize = (bytes) =>
  bytes >= GIB ? `${(bytes / GIB).toFixed(1)} GiB` : `${Math.round(bytes / 2 ** 20)} MiB`;

function timeUnit(milliseconds) {
  if (milliseconds >= 72e5) return [36e5, "h"];
  return milliseconds >= 12e4 ? [6e4, "min"] : [1e3, "s"];
}

function formatTime(milliseconds) {
  const [size, unit] = timeUnit(milliseconds);
  return `${(milliseconds / size).toFixed(1)} ${unit}`;
}

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function addFigure(parent, caption) {
  const figure = add(parent, "figure");
  add(figure, "figcaption", caption);
  const canvas = add(figure, "canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", caption);
  return canvas;
}

// Returns about `count` round values between two bounds.
function ticks(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * count) || 0;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

// Clears a canvas and draws its axes, each {low, high, label}. Returns the context and two scales.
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
  for (const value of ticks(up.low, up.high, height / 35)) {
    context.fillStyle = themed("--rule");
    context.fillRect(MARGIN.left, Math.round(y(value)), width - MARGIN.left - MARGIN.right, 1);
    context.fillStyle = themed("--soft");
    context.fillText(up.label(value), MARGIN.left - 5, y(value), MARGIN.left - 5);
  }
  context.textAlign = "center";
  for (const value of ticks(across.low, across.high, width / 80))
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
    tip.style.top = `${event.clientY + 12}px`;
  };
}

const describe = (trial) =>
  [trial.id, ...trial.params.map((value, i) => `${data.params[i]}=${value}`)].join(" ");

// Stacks the attempts that overlap on a GPU, with the oldest at the bottom. Peaks that add up to
// more than the capacity cannot have been simultaneous, so those are scaled down to fit.
function stack(attempts, capacity) {
  const events = attempts.flatMap((attempt) => [
    [attempt.from, 1, attempt],
    [Math.max(attempt.to, attempt.from + 1), 0, attempt],
  ]);
  events.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const present = new Set(), blocks = [];
  let sum = 0;
  for (const [time, starts, changed] of events) {
    present[starts ? "add" : "delete"](changed);
    sum += starts ? changed.peak : -changed.peak;
    const squeeze = capacity && sum > capacity ? capacity / sum : 1;
    let base = 0;
    for (const attempt of present) {
      const top = base + attempt.peak * squeeze;
      if (attempt.last?.base !== base || attempt.last.top !== top) {
        if (attempt.last) attempt.last.to = time;
        attempt.last = { attempt, from: time, to: attempt.to, base, top, squeezed: squeeze < 1 };
        blocks.push(attempt.last);
      }
      base = top;
    }
  }
  return blocks;
}

function markOf(outcome) {
  if (outcome === "restarted") return ["▲", "--restarted"];
  return ["done", "running", "pruned", "cancelled"].includes(outcome) ? null : ["✕", "--failed"];
}

function drawGpuTimeline({ canvas, gpu, attempts, blocks }, start, end) {
  const [size, unit] = timeUnit(end - start);
  const highest = blocks.reduce((most, b) => Math.max(most, b.top), gpu.capacity);
  const { context, x, y } = frame(
    canvas,
    { low: 0, high: Math.max(end - start, 1) / size, label: (value) => `${brief(value)} ${unit}` },
    { low: 0, high: highest / GIB || 1, label: (value) => `${brief(value)} GiB` },
  );
  const at = (time) => x((time - start) / size);
  const box = ({ from, to, base, top }) => [at(from), y(top / GIB), at(to), y(base / GIB)];
  for (const block of blocks) {
    const [left, top, right, bottom] = box(block);
    context.fillStyle = PALETTE[block.attempt.color] + (block.squeezed ? "a0" : "");
    context.fillRect(left, top, Math.max(right - left, 0.5), Math.max(bottom - top - 0.5, 1));
    context.fillStyle = "#fff";
    if (bottom - top >= 11 && right - left > 7 * block.attempt.trial.id.length + 10)
      context.fillText(block.attempt.trial.id, (left + right) / 2, (top + bottom) / 2 + 1);
  }
  const colors = { "--failed": themed("--failed"), "--restarted": themed("--restarted") };
  context.font = "bold 14px system-ui, sans-serif";
  context.strokeStyle = themed("--paper");
  context.lineWidth = 4;
  context.lineJoin = "round";
  for (const attempt of attempts.filter((attempt) => markOf(attempt.outcome))) {
    const [glyph, color] = markOf(attempt.outcome), [, top, right, bottom] = box(attempt.last);
    context.fillStyle = colors[color];
    context.strokeText(glyph, right, (top + bottom) / 2);
    context.fillText(glyph, right, (top + bottom) / 2);
  }
  explainOnHover(canvas, (px, py) => {
    const attempt = blocks.find((block) => {
      const [left, top, right, bottom] = box(block);
      return px >= left && px <= right + 1 && py >= top - 1 && py <= bottom;
    })?.attempt;
    return attempt && `${describe(attempt.trial)}\n${attempt.outcome}: ` +
      `${formatSize(attempt.peak)} for ${formatTime(attempt.to - attempt.from)}`;
  });
}

// Returns a function that draws the timeline.
function makeTimeline() {
  const byGpu = new Map(Object.keys(data.gpus).map((uuid) => [uuid, []]));
  let start = Infinity, end = 0;
  for (const trial of data.trials)
    for (const attempt of trial.attempts)
      for (const uuid of attempt.gpus ?? []) {
        if (!byGpu.has(uuid)) byGpu.set(uuid, []);
        byGpu.get(uuid).push({ ...attempt, trial });
        start = Math.min(start, attempt.from);
        end = Math.max(end, attempt.to);
      }
  const timelines = [...byGpu].filter(([, attempts]) => attempts.length).map(([uuid, attempts]) => {
    const gpu = data.gpus[uuid] ?? { label: uuid, name: "no longer present", capacity: 0 };
    attempts.sort((a, b) => a.from - b.from);
    attempts.forEach((attempt, i) => (attempt.color = i % PALETTE.length));
    const failed = attempts.filter((attempt) => markOf(attempt.outcome)?.[1] === "--failed").length;
    const restarted = attempts.filter((attempt) => attempt.outcome === "restarted").length;
    const caption = `GPU ${gpu.label}, ${gpu.name}: ${attempts.length} started` +
      (failed ? `, ${failed} failed` : "") + (restarted ? `, ${restarted} restarted` : "");
    const canvas = addFigure(byId("timeline"), caption);
    return { canvas, gpu, attempts, blocks: stack(attempts, gpu.capacity) };
  });
  byId("memory").hidden = !timelines.length;
  return () => timelines.forEach((timeline) => drawGpuTimeline(timeline, start, end));
}

// A value that is not finite, or has no logarithm, leaves a gap.
function pointsOf(flat, logarithmic) {
  const points = [];
  for (let i = 0; i < flat.length; i += 2) {
    const value = flat[i + 1] === null ? NaN : logarithmic ? Math.log10(flat[i + 1]) : flat[i + 1];
    points.push(Number.isFinite(value) ? [flat[i], value] : null);
  }
  return points;
}

function axisOver(lines, coordinate, label) {
  let low = Infinity, high = -Infinity;
  for (const { points } of lines)
    for (const point of points.filter(Boolean)) {
      low = Math.min(low, point[coordinate]);
      high = Math.max(high, point[coordinate]);
    }
  if (low > high) return { low: 0, high: 1, label };
  const slack = low === high ? Math.abs(low) / 10 || 1 : 0;
  return { low: low - slack, high: high + slack, label };
}

function drawChart(canvas, index, leaders, others) {
  const logarithmic = byId("logarithmic").checked;
  const lineOf = (trial, color) => ({ trial, color, points: pointsOf(trial.curves[index], logarithmic) });
  const lines = [
    ...others.map((trial) => lineOf(trial, "#98a2b366")),
    ...leaders.map((trial, rank) => lineOf(trial, PALETTE[rank])).reverse(),
  ];
  const label = (value) => (logarithmic ? brief(Number((10 ** value).toPrecision(2))) : brief(value));
  const { context, x, y } = frame(canvas, axisOver(lines, 0, brief), axisOver(lines, 1, label));
  lines.forEach(({ points, color }, i) => {
    context.strokeStyle = context.fillStyle = color;
    context.lineWidth = i < others.length ? 1 : 1.75;
    context.beginPath();
    points.forEach((point, p) => {
      if (!point) return;
      if (!points[p - 1] && !points[p + 1])
        context.fillRect(x(point[0]) - 2, y(point[1]) - 2, 4, 4);
      context[points[p - 1] ? "lineTo" : "moveTo"](x(point[0]), y(point[1]));
    });
    context.stroke();
  });
  explainOnHover(canvas, (px, py) => {
    let text, nearest = 15;
    for (const { trial, points } of lines)
      points.forEach((point, p) => {
        const distance = point ? Math.hypot(x(point[0]) - px, y(point[1]) - py) : Infinity;
        if (distance > nearest) return;
        nearest = distance;
        text = `${describe(trial)}\nstep ${point[0]}: ${trial.curves[index][2 * p + 1]}`;
      });
    return text;
  });
}

// Returns a function that draws the curves. It takes the trials in the table's order.
function makeCurves() {
  const canvases = data.charted.map((name) => addFigure(byId("curves"), name));
  byId("metrics").hidden = !canvases.length;
  return (trials) => {
    const leaders = trials.slice(0, PALETTE.length), rest = trials.slice(PALETTE.length);
    const stride = Math.ceil(rest.length / MOST_CURVES);
    const others = rest.filter((_, i) => i % stride === 0);
    byId("drawn").textContent = `the table's first ${leaders.length} in colour` +
      (stride > 1 ? `, and one in ${stride} of the rest` : "");
    canvases.forEach((canvas, index) => drawChart(canvas, index, leaders, others));
  };
}
