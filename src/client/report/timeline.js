// Draws the attempts on each GPU over time.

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
  // This machine's GPUs come first, in their own order.
  const place = (key) => (data.gpus[key].host ? `${data.gpus[key].host} ${data.gpus[key].label}` : "");
  const keys = Object.keys(data.gpus).sort((a, b) => place(a).localeCompare(place(b), "en", { numeric: true }));
  const byGpu = new Map(keys.map((key) => [key, []]));
  let start = Infinity, end = 0;
  for (const trial of data.trials)
    for (const attempt of trial.attempts)
      for (const key of attempt.gpus) {
        if (!byGpu.has(key)) byGpu.set(key, []);
        byGpu.get(key).push({ ...attempt, trial });
        start = Math.min(start, attempt.from);
        end = Math.max(end, attempt.to);
      }
  const timelines = [...byGpu].filter(([, attempts]) => attempts.length).map(([key, attempts]) => {
    const gpu = data.gpus[key] ?? { label: key, name: "no longer present", capacity: 0 };
    attempts.sort((a, b) => a.from - b.from);
    attempts.forEach((attempt, i) => (attempt.color = i % PALETTE.length));
    const failed = attempts.filter((attempt) => markOf(attempt.outcome)?.[1] === "--failed").length;
    const restarted = attempts.filter((attempt) => attempt.outcome === "restarted").length;
    const caption = `GPU ${gpu.label}${gpu.host ? ` on ${gpu.host}` : ""}, ${gpu.name}: ` +
      `${attempts.length} started` +
      (failed ? `, ${failed} failed` : "") + (restarted ? `, ${restarted} restarted` : "");
    const canvas = addFigure(byId("timeline"), caption);
    return { canvas, gpu, attempts, blocks: stack(attempts, gpu.capacity) };
  });
  byId("memory").hidden = !timelines.length;
  return () => timelines.forEach((timeline) => drawGpuTimeline(timeline, start, end));
}
