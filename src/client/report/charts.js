// The timeline and the curves. They are canvases, as ten thousand trials would swamp the DOM.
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

// Round values between two bounds, about `count` of them.
function ticks(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * count) || 0;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

// Clears a canvas and draws its axes, each {low, high, label}. Returns a pen and the two scales.
function frame(canvas, across, up) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const scale = ({ low, high }, from, to) => (value) =>
    from + ((value - low) / (high - low)) * (to - from);
  const x = scale(across, MARGIN.left, width - MARGIN.right);
  const y = scale(up, height - MARGIN.bottom, MARGIN.top);

  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.textAlign = "right";
  for (const value of ticks(up.low, up.high, height / 35)) {
    pen.fillStyle = themed("--rule");
    pen.fillRect(MARGIN.left, Math.round(y(value)), width - MARGIN.left - MARGIN.right, 1);
    pen.fillStyle = themed("--soft");
    pen.fillText(up.label(value), MARGIN.left - 5, y(value), MARGIN.left - 5);
  }
  pen.textAlign = "center";
  for (const value of ticks(across.low, across.high, width / 80))
    pen.fillText(across.label(value), x(value), height - MARGIN.bottom / 2);
  return { pen, x, y };
}

// `find` turns a point of the canvas into text, or into nothing.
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

// Between one start or end and the next, the attempts on a GPU lie on each other, oldest lowest.
// Peaks that together pass the capacity cannot have come at once, so there they are squeezed to fit.
function stack(stays, capacity) {
  const events = stays.flatMap((stay) => [
    [stay.from, 1, stay],
    [Math.max(stay.to, stay.from + 1), 0, stay],
  ]);
  events.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const present = new Set(), blocks = [];
  let sum = 0;
  for (const [time, starts, changed] of events) {
    present[starts ? "add" : "delete"](changed);
    sum += starts ? changed.peak : -changed.peak;
    const squeeze = capacity && sum > capacity ? capacity / sum : 1;
    let base = 0;
    for (const stay of present) {
      const top = base + stay.peak * squeeze;
      if (stay.last?.base !== base || stay.last.top !== top) {
        if (stay.last) stay.last.to = time;
        stay.last = { stay, from: time, to: stay.to, base, top, squeezed: squeeze < 1 };
        blocks.push(stay.last);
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

function drawLane({ canvas, card, stays, blocks }, start, end) {
  const [size, unit] = timeUnit(end - start);
  const highest = blocks.reduce((most, b) => Math.max(most, b.top), card.capacity);
  const { pen, x, y } = frame(
    canvas,
    { low: 0, high: Math.max(end - start, 1) / size, label: (value) => `${brief(value)} ${unit}` },
    { low: 0, high: highest / GIB || 1, label: (value) => `${brief(value)} GiB` },
  );
  const at = (time) => x((time - start) / size);
  const box = ({ from, to, base, top }) => [at(from), y(top / GIB), at(to), y(base / GIB)];
  for (const block of blocks) {
    const [left, top, right, bottom] = box(block);
    pen.fillStyle = PALETTE[block.stay.color] + (block.squeezed ? "a0" : "");
    pen.fillRect(left, top, Math.max(right - left, 0.5), Math.max(bottom - top - 0.5, 1));
    pen.fillStyle = "#fff";
    if (bottom - top >= 11 && right - left > 7 * block.stay.trial.id.length + 10)
      pen.fillText(block.stay.trial.id, (left + right) / 2, (top + bottom) / 2 + 1);
  }
  const colors = { "--failed": themed("--failed"), "--restarted": themed("--restarted") };
  pen.font = "bold 14px system-ui, sans-serif";
  pen.strokeStyle = themed("--paper");
  pen.lineWidth = 4;
  pen.lineJoin = "round";
  for (const stay of stays.filter((stay) => markOf(stay.outcome))) {
    const [glyph, color] = markOf(stay.outcome), [, top, right, bottom] = box(stay.last);
    pen.fillStyle = colors[color];
    pen.strokeText(glyph, right, (top + bottom) / 2);
    pen.fillText(glyph, right, (top + bottom) / 2);
  }
  explainOnHover(canvas, (px, py) => {
    const stay = blocks.find((block) => {
      const [left, top, right, bottom] = box(block);
      return px >= left && px <= right + 1 && py >= top - 1 && py <= bottom;
    })?.stay;
    return stay && `${describe(stay.trial)}\n${stay.outcome}: ` +
      `${formatSize(stay.peak)} for ${formatTime(stay.to - stay.from)}`;
  });
}

// Returns the function that draws it.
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
  const lanes = [...byGpu].filter(([, stays]) => stays.length).map(([uuid, stays]) => {
    const card = data.gpus[uuid] ?? { label: uuid, name: "no longer present", capacity: 0 };
    stays.sort((a, b) => a.from - b.from).forEach((stay, i) => (stay.color = i % PALETTE.length));
    const failed = stays.filter((stay) => markOf(stay.outcome)?.[1] === "--failed").length;
    const restarted = stays.filter((stay) => stay.outcome === "restarted").length;
    const caption = `GPU ${card.label}, ${card.name}: ${stays.length} started` +
      (failed ? `, ${failed} failed` : "") + (restarted ? `, ${restarted} restarted` : "");
    const canvas = addFigure(byId("timeline"), caption);
    return { canvas, card, stays, blocks: stack(stays, card.capacity) };
  });
  byId("memory").hidden = !lanes.length;
  return () => lanes.forEach((lane) => drawLane(lane, start, end));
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
  const { pen, x, y } = frame(canvas, axisOver(lines, 0, brief), axisOver(lines, 1, label));
  lines.forEach(({ points, color }, i) => {
    pen.strokeStyle = pen.fillStyle = color;
    pen.lineWidth = i < others.length ? 1 : 1.75;
    pen.beginPath();
    points.forEach((point, p) => {
      if (!point) return;
      if (!points[p - 1] && !points[p + 1]) pen.fillRect(x(point[0]) - 2, y(point[1]) - 2, 4, 4);
      pen[points[p - 1] ? "lineTo" : "moveTo"](x(point[0]), y(point[1]));
    });
    pen.stroke();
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

// Returns the function that draws them, for trials in the table's order.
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
