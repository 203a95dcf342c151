// Draws the memory and the load of the attempts on each GPU over time, stacked.
const FAILED_MARK = ["✕", "--failed"], RESTARTED_MARK = ["▲", "--restarted"];
const UNMARKED = new Set(["done", "running", "pruned", "cancelled"]);

// Courses change only at this many moments of a chart, which bounds the blocks in a stack.
const MOMENTS = 500;

// An attempt keeps its colour on a GPU for as long as the page is open.
const colors = new Map();

function markOf(outcome) {
  if (["restarted", "preempted", "requeued"].includes(outcome)) return RESTARTED_MARK;
  return UNMARKED.has(outcome) ? null : FAILED_MARK;
}

// Returns a Map from each GPU's key to its attempts in order of their start, each with its `trial`
// and its `course` there. This machine's GPUs come first, in their own order.
function attemptsByGpu(gpus, trials) {
  const place = (key) => (gpus[key].host ? `${gpus[key].host} ${gpus[key].label}` : "");
  const keys = Object.keys(gpus).sort((a, b) => place(a).localeCompare(place(b), "en", { numeric: true }));
  const byGpu = new Map(keys.map((key) => [key, []]));
  for (const trial of trials)
    trial.attempts.forEach(({ from, to, peak, load, outcome, gpus, courses }, number) => gpus.forEach((key, g) => {
      if (!byGpu.has(key)) byGpu.set(key, []);
      byGpu.get(key).push({
        from, to: Math.max(to, from + 1), peak, load, outcome, trial, number, course: courses?.[g], color: null,
      });
    }));
  for (const attempts of byGpu.values()) attempts.sort((a, b) => a.from - b.from);
  return byGpu;
}

// Each new attempt gets the next colour that none of those beside it has.
function assignColors(key, attempts) {
  const earlier = colors.get(key) ?? { next: 0, of: new Map() }, now = { next: earlier.next, of: new Map() };
  let present = [];
  for (const attempt of attempts) {
    const name = `${attempt.trial.id} ${attempt.number}`;
    present = present.filter(({ to }) => to > attempt.from);
    attempt.color = earlier.of.get(name);
    for (let tries = 1; !attempt.color; tries++) {
      const color = PALETTE[now.next++ % PALETTE.length];
      if (tries > PALETTE.length || !present.some((other) => other.color === color)) attempt.color = color;
    }
    now.of.set(name, attempt.color);
    present.push(attempt);
  }
  colors.set(key, now);
}

// Returns [time, attempt, {memory, load}] for each change, and [time, attempt] for each end. An
// attempt without a course has its peak memory and its mean load throughout.
function changesOf(attempts, { start, end }) {
  const changes = [], moment = (end - start) / MOMENTS;
  for (const attempt of attempts) {
    const { from, to, course = [0, attempt.peak / MIB, attempt.load ?? 0] } = attempt;
    let previous = null;
    for (let i = 0; i < course.length; i += 3) {
      const rounded = Math.min(Math.round((from + course[i]) / moment) * moment, to - moment);
      const time = Math.max(i ? rounded : from, from, start);
      const usage = { memory: course[i + 1] * MIB, load: course[i + 2] };
      if (previous?.[0] === time) previous[2].memory = Math.max(previous[2].memory, usage.memory);
      else changes.push((previous = [time, attempt, usage]));
    }
    changes.push([Math.max(to, start + 1), attempt]);
  }
  return changes.sort((a, b) => a[0] - b[0]);
}

// Stacks one measure of the attempts that overlap, with the oldest at the bottom. Values that add up
// to more than the limit cannot have been simultaneous, so those are scaled down to fit.
function stack(changes, measure, limit) {
  const present = new Map(), blocks = [];
  let sum = 0;
  changes.forEach(([time, changed, usage], i) => {
    const layer = present.get(changed) ?? { value: 0 };
    sum += (usage?.[measure] ?? 0) - layer.value;
    layer.value = usage?.[measure];
    if (usage) present.set(changed, layer);
    else present.delete(changed);
    if (changes[i + 1]?.[0] === time) return;
    const squeeze = limit && sum > limit ? limit / sum : 1;
    let base = 0;
    for (const [attempt, each] of present) {
      const top = base + each.value * squeeze;
      if (each.block?.base !== base || each.block.top !== top) {
        if (each.block) each.block.to = time;
        each.block = {
          attempt, from: time, to: attempt.to, base, top, value: each.value, pale: squeeze < 1 && !attempt.course,
          left: 0, right: 0, upper: 0, lower: 0,
        };
        blocks.push(each.block);
      }
      base = top;
    }
  });
  return blocks;
}

// Returns the axis of time, in which `zero` is the origin.
function timeAxis({ start, end, zero }) {
  const [size, unit] = timeUnit(end - start);
  const label = (value) => (value === 0 && zero === end ? "now" : `${brief(value)} ${unit}`);
  return { low: (start - zero) / size, high: (end - zero) / size, label, place: (time) => (time - zero) / size };
}

// Even an attempt that is too short to fill a pixel leaves a trace, but a pixel needs only one.
function visibleBlocks(blocks, at) {
  const slivers = blocks
    .filter(({ attempt }) => at(attempt.from) === at(attempt.to))
    .map((block) => ({ block, x: 2 * block.left, y: block.upper }));
  return blocks.filter(({ left, right }) => left < right).concat(unhidden(slivers, () => 0).map(({ block }) => block));
}

// `up` has the `unit` of its axis, and a way to `format` a value. This gives each block its pixels.
function drawStack(canvas, blocks, span, up) {
  const across = timeAxis(span), { context, x, y } = frame(canvas, across, up);
  const ratio = devicePixelRatio, at = (time) => Math.round(x(across.place(time)) * ratio) / ratio;
  for (const block of blocks) {
    block.left = at(block.from);
    block.right = at(block.to);
    block.upper = y(block.top / up.unit);
    block.lower = y(block.base / up.unit);
  }
  const shown = up.showsZero ? blocks : blocks.filter(({ value }) => value);
  for (const { attempt, pale, left, right, upper, lower } of visibleBlocks(shown, at)) {
    context.fillStyle = attempt.color + (pale ? "a0" : "");
    context.fillRect(left, upper, right - left || 1, Math.max(lower - upper - 0.5, 1));
  }
  explainOnHover(canvas, (px, py) => {
    const block = shown.find((each) => px >= each.left && px <= each.right && py >= each.upper - 1 && py <= each.lower);
    if (!block) return undefined;
    const { trial, outcome, course, peak, from, to } = block.attempt;
    return `${span.describe(trial)}\n${course ? `${up.format(block.value)} at this time\n` : ""}` +
      `${outcome}: ${formatTime(to - from)}, at most ${formatSize(peak)}`;
  });
  return { context, at, y };
}

// A label goes where the attempt's band is tall enough for the label's whole width.
function drawLabel(context, id, band) {
  const width = 7 * id.length + 10, left = band[0].left, right = band[band.length - 1].right;
  for (const part of right - left > width ? [0.5, 0.75, 0.25, 1] : []) {
    const from = left + part * (right - left - width);
    const under = band.filter((block) => block.right > from && block.left < from + width);
    const upper = Math.max(...under.map((block) => block.upper));
    const lower = Math.min(...under.map((block) => block.lower));
    if (lower - upper >= 11) return context.fillText(id, from + width / 2, (upper + lower) / 2 + 1);
  }
}

function drawLabelsAndMarks(context, blocks) {
  const bands = new Map();
  for (const block of blocks.filter(({ attempt, left, right }) => left < right || markOf(attempt.outcome))) {
    if (!bands.has(block.attempt)) bands.set(block.attempt, []);
    bands.get(block.attempt).push(block);
  }
  context.fillStyle = "#fff";
  for (const [{ trial }, band] of bands) drawLabel(context, trial.id, band);
  const inks = new Map([FAILED_MARK, RESTARTED_MARK].map((mark) => [mark, themed(mark[1])]));
  context.font = "bold 14px system-ui, sans-serif";
  context.strokeStyle = themed("--paper");
  context.lineWidth = 4;
  context.lineJoin = "round";
  const marks = [...bands].filter(([{ outcome }]) => markOf(outcome)).map(([{ outcome }, band]) => {
    const { right, upper, lower } = band[band.length - 1];
    return { mark: markOf(outcome), x: right + 4, y: (upper + lower) / 2 };
  });
  for (const { mark, x, y } of unhidden(marks, (dot) => dot.mark === FAILED_MARK)) {
    context.fillStyle = inks.get(mark);
    context.strokeText(mark[0], x, y);
    context.fillText(mark[0], x, y);
  }
}

// `foreign` lists {from, to, bytes} of other programs. Their memory hangs from the top of the chart.
function drawGpu([memory, load], { key, gpu, attempts, foreign = [] }, span) {
  assignColors(key, attempts);
  const changes = changesOf(attempts, span), blocks = stack(changes, "memory", gpu.capacity);
  const high = blocks.reduce((most, { top }) => Math.max(most, top), gpu.capacity) / GIB || 1;
  const { context, at, y } = drawStack(memory, blocks, span, {
    low: 0, high, unit: GIB, label: (value) => `${brief(value)} GiB`, format: formatSize, showsZero: true,
  });
  context.fillStyle = "#7b869a60";
  for (const { from, to, bytes } of foreign) {
    const left = at(Math.max(from, span.start));
    context.fillRect(left, y(high), at(to) - left, y(Math.max(high - bytes / GIB, 0)) - y(high));
  }
  drawLabelsAndMarks(context, blocks);
  if (!load) return;
  const percent = (value) => `${Math.round(value)}%`;
  drawStack(load, stack(changes, "load", 100), span, {
    low: 0, high: 100, unit: 1, label: percent, marks: () => [0, 50, 100],
    format: (value) => `a load of ${percent(value)}`,
  });
}

// Each chart is {key, gpu, attempts, caption}. The span is {start, end, zero, hasLoad, describe}.
function showGpus(parent, charts, span) {
  const canvases = showEach(parent, "div", charts, (pair, { caption, loadCaption = "load" }) =>
    showFigures(pair, span.hasLoad ? [caption, loadCaption] : [caption]));
  charts.forEach((chart, i) => drawGpu(canvases[i], chart, span));
}
