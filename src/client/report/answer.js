// Opens the page with the winner, and with the ranking metric against each parameter.
const MOST_PARAMETER_CHARTS = 12;
// Numbers that span this ratio, as learning rates do, get a logarithmic axis if their median is
// nearer to the middle of that than of a linear one.
const LOGARITHMIC_RATIO = 30;
const MOST_MARKED_VALUES = 12, MOST_MARKED_DIGITS = 4;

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

// Each of these gives the position of a parameter's text, and makes an axis over such positions.
function numericScale(texts) {
  const values = Float64Array.from(texts).sort(), low = values[0], high = values.at(-1);
  const median = values[(values.length - 1) >> 1], between = (Math.sqrt(low * high) + (low + high) / 2) / 2;
  if (low > 0 && high / low >= LOGARITHMIC_RATIO && median < between) return { place: Math.log10, over: logarithmicAxis };
  return { place: Number, over: (positions, padding) => axisOver(positions, brief, padding) };
}

function nominalScale(texts) {
  texts.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const indexes = new Map(texts.map((text, i) => [text, i]));
  const label = (i) => (texts[i].length > 14 ? `…${texts[i].slice(-13)}` : texts[i] || "unset");
  return { place: (text) => indexes.get(text), over: (positions, padding) => axisOver(positions, label, padding) };
}

// Returns an axis for a parameter's values, whose `place` gives the position of a value. The values
// themselves are its marks, unless they are numbers that are too many or too long, as random ones are.
function parameterAxis(texts) {
  const distinct = [...new Set(texts)], numeric = distinct.every(isNumeric);
  const { place, over } = (numeric ? numericScale : nominalScale)(distinct);
  const places = new Map(distinct.map((text) => [text, place(text)]));
  const positions = [...Float64Array.from(places.values()).sort()];
  const axis = over(positions, Math.max(0.06, 0.4 / positions.length));
  const isShort = (text) => Number(text) === Number(Number(text).toPrecision(MOST_MARKED_DIGITS));
  if (!numeric || (distinct.length <= MOST_MARKED_VALUES && distinct.every(isShort)))
    axis.marks = (count, pixels) => spaced(positions, axis, pixels);
  return { ...axis, place: (text) => places.get(text) };
}

// A score that is beyond the axis goes to its edge, and a missing one to the poorest edge.
function clampScore({ low, high }, score) {
  return Math.max(low, Math.min(score ?? (data.ranking.maximize ? low : high), high));
}

// The sound rows set the scale.
function scaleScores() {
  const rows = contenders().filter((row) => scoreOf(row) !== null || ["failed", "diverged"].includes(row.flaw));
  const scored = rows.filter((row) => scoreOf(row) !== null), sound = scored.filter((row) => !row.flaw);
  const ends = (side) => (sound.length ? sound : scored).map((row) => scoreOf(row) + side * spreadOf(row));
  return { rows, scores: rows.map(scoreOf), up: axisOver(ends(-1).concat(ends(1)), brief, 0.1) };
}

function drawParameter(canvas, index, { rows, scores, up }) {
  const across = parameterAxis(rows.map((row) => row.params[index]));
  const { context, x, y } = frame(canvas, across, up);
  const height = (value) => y(clampScore(up, value));
  const dots = rows.map((row, i) => ({ row, x: x(across.place(row.params[index])), y: height(scores[i]) }));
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
