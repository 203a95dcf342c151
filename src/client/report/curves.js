// Draws each metric's curves against the step, or against another counter such as the epoch.
const MOST_CURVES = 300;

const lastStep = (flat) => flat[flat.length - 2];

// Returns a function from a trial's steps to its values of a counter, or null if the counter falls.
// An epoch is reached at the last step that reports it, and the steps between are spread evenly.
function counterScale(flat) {
  const knots = [];
  for (let i = 0; i < flat.length; i += 2) {
    const previous = knots[knots.length - 1]?.[1];
    if (flat[i + 1] === null || flat[i + 1] < previous) return null;
    if (flat[i + 1] === previous) knots.pop();
    knots.push([flat[i], flat[i + 1]]);
  }
  if (knots.length < 2) return knots.length ? () => knots[0][1] : null;
  return (step) => {
    const after = knots.findIndex(([at]) => at >= step);
    const next = after < 0 ? knots.length - 1 : Math.max(after, 1);
    const [[from, low], [to, high]] = [knots[next - 1], knots[next]];
    return low + ((step - from) / (to - from)) * (high - low);
  };
}

// Returns that function for a metric, or null if its steps are not those of the counter. Where a job
// reports no step, each metric is numbered alone, so the two must have been reported equally often.
function scaleFor(trial, index, counter) {
  const curve = trial.curves[index], counts = trial.counters[counter];
  const shared = data.step || Math.abs(lastStep(curve) - lastStep(counts)) <= 1;
  return shared ? counterScale(counts) : null;
}

// A value that is not finite, or has no logarithm, leaves a gap.
function pointsOf(flat, scale, logarithmic) {
  const points = [];
  for (let i = 0; i < flat.length; i += 2) {
    const value = flat[i + 1] === null ? NaN : logarithmic ? Math.log10(flat[i + 1]) : flat[i + 1];
    points.push(Number.isFinite(value) ? [scale(flat[i]), value] : null);
  }
  return points;
}

// Returns the name of the axis, and gives each line its points. All the lines use the same axis.
function placeLines(lines, index) {
  const counter = Number(byId("axis").value), logarithmic = byId("logarithmic").checked;
  const scales = counter < 0 ? [null] : lines.map(({ trial }) => scaleFor(trial, index, counter));
  const counted = scales.every(Boolean);
  lines.forEach((line, i) => {
    line.points = pointsOf(line.trial.curves[index], counted ? scales[i] : (step) => step, logarithmic);
  });
  return counted ? data.counters[counter] : data.step ?? "step";
}

function drawChart(canvas, index, leaders, others) {
  const lines = [
    ...others.map((trial) => ({ trial, color: "#98a2b366", width: 1 })),
    ...leaders.map((trial, rank) => ({ trial, color: PALETTE[rank], width: 1.75 })).reverse(),
  ].filter(({ trial }) => trial.curves?.[index].length);
  const axis = placeLines(lines, index);
  setText(canvas.previousSibling, `${data.charted[index]} by ${axis}`);
  // A trial on its way to infinity would flatten the rest, so it may run off the chart.
  const sound = lines.filter(({ trial }) => !trial.flaw);
  const values = (some, coordinate) =>
    some.flatMap(({ points }) => points.filter(Boolean).map((point) => point[coordinate]));
  const heights = values(sound.length ? sound : lines, 1);
  const up = byId("logarithmic").checked ? logarithmicAxis(heights) : axisOver(heights, brief);
  const { context, x, y } = frame(canvas, axisOver(values(lines, 0), brief), up);
  context.rect(0, 0, canvas.clientWidth, canvas.clientHeight - MARGIN.bottom + 2);
  context.clip();
  const height = (value) => Math.max(-1e4, Math.min(y(value), 1e4));
  for (const { points, color, width } of lines) {
    context.strokeStyle = context.fillStyle = color;
    context.lineWidth = width;
    context.beginPath();
    points.forEach((point, p) => {
      if (!point) return;
      if (!points[p - 1] && !points[p + 1])
        context.fillRect(x(point[0]) - 2, height(point[1]) - 2, 4, 4);
      context[points[p - 1] ? "lineTo" : "moveTo"](x(point[0]), height(point[1]));
    });
    context.stroke();
  }
  explainOnHover(canvas, (px, py) => {
    let text, nearest = 15;
    for (const { trial, points } of lines)
      points.forEach((point, p) => {
        const distance = point ? Math.hypot(x(point[0]) - px, y(point[1]) - py) : Infinity;
        if (distance > nearest) return;
        nearest = distance;
        text = `${describe(trial)}\n${axis} ${brief(point[0])}: ${trial.curves[index][2 * p + 1]}`;
      });
    return text;
  });
}

// The menu offers the step, and each counter that never falls.
function offerAxes(trials) {
  const counters = data.counters.map((name, c) => [name, c]).filter(([, c]) => {
    const curves = trials.map((trial) => trial.counters?.[c] ?? []).filter((flat) => flat.length);
    return curves.length && curves.every(counterScale);
  });
  const axes = data.step || !counters.length ? [[data.step ?? "step", -1], ...counters] : counters;
  showEach(byId("axis"), "option", axes, (option, [name, value]) => (setText(option, name).value = value));
  byId("axis").parentNode.hidden = axes.length < 2;
}

// Takes the trials in the table's order. A trial's number decides whether it is in the sample of the
// rest, so that the sample hardly changes when the order does.
function chooseCurves(trials) {
  const leaders = trials.slice(0, PALETTE.length);
  const rest = trials.slice(PALETTE.length).filter((trial) => trial.attempts.length);
  const stride = Math.ceil(rest.length / MOST_CURVES), golden = (Math.sqrt(5) - 1) / 2;
  const others = stride > 1 ? rest.filter((trial) => (numberOf(trial) * golden) % 1 < 1 / stride) : rest;
  return { leaders, others: others.slice(0, MOST_CURVES), stride };
}

// Returns the trials that it chose, some of which the live page may have to fetch the curves of.
function showCurves(trials) {
  const { leaders, others, stride } = chooseCurves(trials), chosen = [...leaders, ...others];
  byId("metrics").hidden = !data.charted.length;
  offerAxes(chosen);
  setText(byId("drawn"), `the table's first ${leaders.length} in colour` +
    (stride > 1 ? `, and about one in ${stride} of the rest` : ""));
  showFigures(byId("curves"), data.charted).forEach((canvas, index) => drawChart(canvas, index, leaders, others));
  return chosen;
}
