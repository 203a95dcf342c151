// Opens the page with the winner, and with the ranking metric against each parameter.
const MOST_PARAMETER_CHARTS = 12;
// Numbers that span this ratio, as learning rates do, get a logarithmic axis.
const LOGARITHMIC_RATIO = 30;

const contenders = () => data.settings ?? data.trials;
const rankedIndex = () => data.metrics.indexOf(data.ranking?.metric);
const spreadOf = (row) => row.std?.[rankedIndex()] ?? 0;

function scoreOf(row) {
  const value = row?.metrics[rankedIndex()];
  return typeof value === "number" ? value : null;
}

function formatMean(row, i) {
  const spread = row.std?.[i] ?? null;
  return `${row.metrics[i] ?? ""}${spread === null ? "" : ` ± ${Number(spread.toPrecision(3))}`}`;
}

function describeRanking() {
  const { maximize, last, metric } = data.ranking;
  return `${maximize ? "highest" : "lowest"} ${data.settings ? "mean of the " : ""}` +
    `${last ? "last " : data.settings ? "best " : ""}${metric}`;
}

function showWinner(winner) {
  const { best = {}, metric } = data.ranking;
  const kind = `${data.settings ? "setting" : `trial ${winner.id}`}${data.finished === false ? " so far" : ""}`;
  setText(byId("winner"), `${winner.flaw ? "First" : "Best"} ${kind}: ${metric} ${formatMean(winner, rankedIndex())}`);
  const place = [best.cwd, best.host && `on ${best.host}`, best.gpu_model && `with ${best.gpu_model}`];
  const facts = [
    ["parameters", pairsOf(winner).join(" ")],
    ["trials", winner.ids && best.id && `${winner.state}; the best of them is ${best.id}`],
    ["state", !winner.ids && winner.state !== "done" && winner.state],
    ["command", best.command],
    ["ran in", place.filter(Boolean).join(" ")],
    ["files", best.elsewhere && `${best.folder} on ${best.host}; berth fetch ${best.id} copies them`],
    ["commit", best.git_commit && best.git_commit + (best.git_dirty ? ", with uncommitted changes" : "")],
  ];
  showEach(byId("facts"), "div", facts.filter(([, text]) => text), (fact, [name, text]) => {
    if (!fact.firstChild) fact.append(document.createElement("dt"), document.createElement("dd"));
    setText(fact.firstChild, name);
    const tag = name === "command" ? "code" : "span";
    if (fact.lastChild.firstChild?.localName !== tag) fact.lastChild.replaceChildren(document.createElement(tag));
    setText(fact.lastChild.firstChild, text);
  });
}

// Keeps those of the sorted positions whose labels have room, on an axis of this many pixels.
function spaced(positions, axis, pixels) {
  let free = -Infinity;
  return positions.filter((position) => {
    const centre = ((position - axis.low) / (axis.high - axis.low)) * pixels;
    if (centre < free) return false;
    const half = 3.2 * axis.label(position).length + 3;
    if (centre - half < free) return false;
    free = centre + half;
    return true;
  });
}

// Returns an axis for a parameter's values, whose `place` gives the position of a value.
function parameterAxis(texts) {
  const distinct = [...new Set(texts)];
  let place, label;
  if (distinct.every(isNumeric)) {
    const { low, high } = axisOver(distinct.map(Number));
    const logarithmic = low > 0 && high / low >= LOGARITHMIC_RATIO;
    place = (text) => (logarithmic ? Math.log10(text) : Number(text));
    label = (position) => brief(Number((logarithmic ? 10 ** position : position).toPrecision(logarithmic ? 3 : 6)));
  } else {
    distinct.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    const positions = new Map(distinct.map((text, i) => [text, i]));
    place = (text) => positions.get(text);
    label = (i) => (distinct[i].length > 14 ? `…${distinct[i].slice(-13)}` : distinct[i] || "unset");
  }
  const places = new Map(distinct.map((text) => [text, place(text)]));
  const positions = [...Float64Array.from(places.values()).sort()];
  const axis = axisOver(positions, label, Math.max(0.06, 0.4 / positions.length));
  return { ...axis, place: (text) => places.get(text), marks: (pixels) => spaced(positions, axis, pixels) };
}

// The sound rows set the scale. A flawed row that lies beyond it, or has no value, is at the edge.
function scaleScores() {
  const rows = contenders().filter((row) => scoreOf(row) !== null || ["failed", "diverged"].includes(row.flaw));
  const scored = rows.filter((row) => scoreOf(row) !== null), sound = scored.filter((row) => !row.flaw);
  const ends = (side) => (sound.length ? sound : scored).map((row) => scoreOf(row) + side * spreadOf(row));
  return { rows, scores: rows.map(scoreOf), up: axisOver(ends(-1).concat(ends(1)), brief, 0.1) };
}

function drawParameter(canvas, index, { rows, scores, up }) {
  const across = parameterAxis(rows.map((row) => row.params[index]));
  const { context, x, y } = frame(canvas, across, up);
  const height = (value) => y(Math.max(up.low, Math.min(value, up.high)));
  const worst = data.ranking.maximize ? up.low : up.high;
  const dots = rows.map((row, i) => ({ row, x: x(across.place(row.params[index])), y: height(scores[i] ?? worst) }));
  const failed = themed("--failed");
  for (const dot of unhidden(dots, ({ row }) => isMarked(row)).reverse()) {
    const { row } = dot, wins = row === contenders()[0];
    if (isMarked(row)) {
      context.fillStyle = failed;
      dot.x += 9; // The dots of the same value would hide it.
      context.fillText("✕", dot.x, dot.y);
      continue;
    }
    context.fillStyle = wins ? PALETTE[0] : "#7b869ab0";
    const top = height(scoreOf(row) + spreadOf(row));
    context.fillRect(dot.x - 0.5, top, 1, height(scoreOf(row) - spreadOf(row)) - top);
    context.beginPath();
    context.arc(dot.x, dot.y, wins ? 5 : 3, 0, 2 * Math.PI);
    context.fill();
  }
  explainDots(canvas, dots);
}

function showAnswer() {
  const rows = contenders(), [winner] = rows;
  byId("answer").hidden = scoreOf(winner) === null;
  if (byId("answer").hidden) return;
  showWinner(winner);
  const varying = [...data.params.keys()]
    .filter((i) => rows.some((row) => row.params[i] !== winner.params[i]))
    .slice(0, MOST_PARAMETER_CHARTS);
  byId("legend").hidden = !varying.length || !rows.some(isMarked);
  const scale = scaleScores();
  showFigures(byId("parameters"), varying.map((i) => `${data.ranking.metric} by ${data.params[i]}`))
    .forEach((canvas, i) => drawParameter(canvas, varying[i], scale));
}
