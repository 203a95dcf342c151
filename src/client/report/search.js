// Draws how a search came to its winner: each trial's value, and the best value up to that trial.

// The poorest values of a search would flatten the rest, so the scale covers only this part of them.
const SCALED_PART = 0.75;

// Returns a sweep's rows in the order of their trials, each with its value and the best so far.
function courseOf(batch) {
  const rows = contenders().filter((row) => (row.id ?? row.ids[0]).startsWith(`${batch.id}.`));
  const better = data.ranking.maximize ? Math.max : Math.min;
  let best = null;
  return rows.map((row) => [numberOf(row), row]).sort(([a], [b]) => a - b).map(([number, row], i) => {
    const value = row.flaw ? null : scoreOf(row);
    if (value !== null) best = better(value, best ?? value);
    return { row, count: data.settings ? i + 1 : number, value, best };
  });
}

function drawCourses(canvas, courses) {
  const steps = courses.flat(), { maximize } = data.ranking;
  const values = steps.map((step) => step.value).filter((value) => value !== null);
  values.sort((a, b) => (maximize ? b - a : a - b));
  const up = axisOver(values.slice(0, Math.ceil(SCALED_PART * values.length)), brief, 0.08);
  const across = axisOver(steps.map((step) => step.count), (count) => (Number.isInteger(count) ? count : ""), 0.02);
  const { context, x, y } = frame(canvas, across, up);
  const height = (value) => y(clampScore(up, value));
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
  explainDots(canvas, steps.map(({ row, count, value }) => ({ row, x: x(count), y: height(value) })));
}

// Other sweeps on a search's page get a line for comparison.
function showSearch() {
  const searched = data.batches.some((batch) => batch.search) && scoreOf(contenders()[0]) !== null;
  const courses = searched ? data.batches.map(courseOf) : [], unit = data.settings ? "setting" : "trial";
  const caption = `best ${data.ranking?.metric} so far, by ${unit}; the poorest values are at the edge`;
  for (const canvas of showFigures(byId("search"), courses.flat().length ? [caption] : [])) {
    showEach(canvas.previousSibling, "b", data.batches.length > 1 ? data.batches : [], (key, batch, i) => {
      setText(key, ` ● ${batch.id}`).style.color = PALETTE[i % PALETTE.length];
    });
    drawCourses(canvas, courses);
  }
}
