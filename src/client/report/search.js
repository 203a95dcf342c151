// Draws how a search came to its winner: each trial's value, and the best value up to that trial.

// The poorest values of a search would flatten the rest, so the scale covers only this part of them.
const SCALED_PART = 0.75;

// Returns a sweep's rows in the order of their trials, each with its value and the best so far.
function courseOf(batch) {
  const numberOf = (row) => Number((row.id ?? row.ids[0]).split(".")[1]);
  const rows = contenders.filter((row) => (row.id ?? row.ids[0]).startsWith(`${batch.id}.`));
  const better = data.ranking.maximize ? Math.max : Math.min;
  let best = null;
  return rows.sort((a, b) => numberOf(a) - numberOf(b)).map((row, i) => {
    const value = row.flaw ? null : scoreOf(row);
    if (value !== null) best = better(value, best ?? value);
    return { row, count: data.settings ? i + 1 : numberOf(row), value, best };
  });
}

function drawCourses(canvas, courses) {
  const steps = courses.flat(), { maximize } = data.ranking;
  const values = steps.map((step) => step.value).filter((value) => value !== null);
  values.sort((a, b) => (maximize ? b - a : a - b));
  const up = axisOver(values.slice(0, Math.ceil(SCALED_PART * values.length)), brief, 0.08);
  const across = axisOver(steps.map((step) => step.count), (count) => (Number.isInteger(count) ? count : ""), 0.02);
  const { context, x, y } = frame(canvas, across, up);
  const height = (value) => y(Math.max(up.low, Math.min(value ?? (maximize ? up.low : up.high), up.high)));
  const failed = themed("--failed");
  courses.forEach((course, i) => {
    const color = PALETTE[i % PALETTE.length];
    for (const { row, count, value } of course) {
      context.fillStyle = isMarked(row) ? failed : `${color}70`;
      context.beginPath();
      if (isMarked(row)) context.fillText("✕", x(count), height(null));
      else if (value !== null) context.arc(x(count), height(value), 2.5, 0, 2 * Math.PI);
      context.fill();
    }
    context.beginPath();
    course.filter((step) => step.best !== null).forEach(({ count, best }, j, shown) => {
      context.lineTo(x(count), height(shown[Math.max(j - 1, 0)].best));
      context.lineTo(x(count), height(best));
    });
    context.strokeStyle = color;
    context.lineWidth = 2;
    context.stroke();
  });
  explainOnHover(canvas, (px, py) => {
    const distance = (step) => Math.hypot(x(step.count) - px, height(step.value) - py);
    const nearest = steps.reduce((a, b) => (distance(b) < distance(a) ? b : a)), { row } = nearest;
    if (distance(nearest) <= 12) return `${describe(row)}\n${row.state}: ${formatMean(row, ranked)}`;
  });
}

// Returns a function that draws the chart. Other sweeps on a search's page get a line for comparison.
function makeSearch() {
  if (!data.batches.some((batch) => batch.search) || scoreOf(contenders[0]) === null) return () => {};
  const courses = data.batches.map(courseOf), unit = data.settings ? "setting" : "trial";
  if (!courses.flat().length) return () => {};
  const canvas = addFigure(byId("search"), `best ${data.ranking.metric} so far, by ${unit}; the poorest values are at the edge`);
  for (const [i, batch] of data.batches.length > 1 ? data.batches.entries() : [])
    add(canvas.previousSibling, "b", ` ● ${batch.id}`).style.color = PALETTE[i % PALETTE.length];
  return () => drawCourses(canvas, courses);
}
