// Draws the tables, one page of rows at a time, and sets up the whole report.
const PAGE_ROWS = 100;

const latest = (trial) => trial.attempts[trial.attempts.length - 1];
const numeric = (text) => (isNumeric(text) ? Number(text) : text);
const idKey = (id) => id.split(".").map((part) => part.padStart(12, "0")).join(".");
const metricHeading = (name) => (data.params.includes(name) ? `metric.${name}` : name);
const hostHeading = [...data.params, ...data.metrics].includes("host") ? "berth.host" : "host";

// `key` returns the value to sort by, or null if the trial has none.
const columns = [
  { name: "id", text: (t) => t.id, key: (t) => idKey(t.id) },
  ...data.params.map((name, i) => ({
    name,
    text: (t) => t.params[i],
    key: (t) => (t.params[i] ? numeric(t.params[i]) : null),
  })),
  ...data.metrics.map((name, i) => ({
    name: metricHeading(name),
    text: (t) => String(t.metrics[i] ?? ""),
    key: (t) => (typeof t.metrics[i] === "number" ? t.metrics[i] : null),
  })),
  { name: "state", text: (t) => t.state, key: (t) => t.state, warns: isMarked },
  ...("host" in data.trials[0] ? [{ name: hostHeading, text: (t) => t.host, key: (t) => t.host || null }] : []),
  { name: "attempts", text: (t) => String(t.attempts.length), key: (t) => t.attempts.length },
  {
    name: "peak",
    text: (t) => (latest(t)?.peak ? formatSize(latest(t).peak) : ""),
    key: (t) => latest(t)?.peak || null,
  },
  {
    name: "time",
    text: (t) => (latest(t) ? formatTime(latest(t).to - latest(t).from) : ""),
    key: (t) => (latest(t) ? latest(t).to - latest(t).from : null),
  },
];

const view = { column: null, direction: 1, page: 0, trials: data.trials };
const drawAnswer = makeAnswer(), drawSearch = makeSearch(), drawTimeline = makeTimeline(), drawCurves = makeCurves();

// Numbers come before words, and NaN and gaps come last whichever way the sort runs.
function compare(a, b) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return view.direction * (a < b ? -1 : Number(a > b));
}

// NAME=VALUE must match a cell exactly; any other word may be anywhere in the row.
function matches(trial, word) {
  return columns.some(({ name, text }) =>
    word.startsWith(`${name}=`) ? word === `${name}=${text(trial)}` : text(trial).includes(word));
}

function addRow(body, someColumns, item) {
  const row = add(body, "tr");
  for (const column of someColumns) {
    const cell = add(row, "td", column.text(item));
    if (cell.textContent.length > 24) cell.title = cell.textContent;
    if (column.warns?.(item)) cell.className = "failed";
  }
  return row;
}

function drawSettings() {
  const settingColumns = [
    ...data.params.flatMap((name, i) => (data.mean_over.includes(name) ? [] : { name, text: (s) => s.params[i] })),
    ...data.metrics.flatMap((name, i) =>
      data.charted.includes(name) ? { name: metricHeading(name), text: (s) => formatMean(s, i) } : []),
    { name: "count", text: (s) => String(s.count) },
    { name: "state", text: (s) => s.state, warns: isMarked },
    { name: "ids", text: (s) => s.ids.join(" ") },
  ];
  byId("settings").hidden = false;
  byId("averaged").textContent = `the mean and standard deviation over ${data.mean_over.join(" and ")}` +
    (data.settings.length > PAGE_ROWS ? `; the first ${PAGE_ROWS} of ${data.settings.length}` : "");
  for (const { name } of settingColumns) add(byId("setting-heading"), "th", name);
  for (const setting of data.settings.slice(0, PAGE_ROWS)) addRow(byId("setting-rows"), settingColumns, setting);
}

function drawRows() {
  const first = view.page * PAGE_ROWS, count = view.trials.length;
  const shown = view.trials.slice(first, first + PAGE_ROWS);
  byId("rows").replaceChildren();
  shown.forEach((trial, i) => {
    const row = addRow(byId("rows"), columns, trial);
    if (data.charted.length) row.style.setProperty("--key", PALETTE[first + i] ?? "transparent");
  });
  byId("range").textContent = count ? `${first + 1} to ${first + shown.length} of ${count}` : "none";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= count;
}

function arrange() {
  const words = byId("filter").value.split(" ").filter(Boolean);
  view.trials = data.trials.filter((trial) => words.every((word) => matches(trial, word)));
  if (view.column) view.trials.sort((a, b) => compare(view.column.key(a), view.column.key(b)));
  view.page = 0;
  drawRows();
  drawCurves(view.trials);
}

function sortBy(column, heading) {
  view.direction = view.column === column ? -view.direction : 1;
  view.column = column;
  for (const other of byId("heading").children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", view.direction > 0 ? "ascending" : "descending");
  arrange();
}

function turnPage(pages) {
  view.page += pages;
  drawRows();
}

document.title = byId("title").textContent =
  `berth ${data.batches.map(({ id, name }) => id + (name && `: ${name}`)).join(", ")}`;
for (const command of new Set(data.batches.map((batch) => batch.command))) add(byId("commands"), "code", command);
byId("summary").textContent = [
  data.counts,
  data.where.length && `where ${data.where.join(" ")}`,
  data.ranking && `ranked by the ${describeRanking()}`,
  `submitted ${new Date(data.submitted * 1000).toLocaleString()}`,
  data.simulated && "simulated GPUs",
].filter(Boolean).join(" · ");

for (const column of columns) {
  const heading = add(byId("heading"), "th");
  add(heading, "button", column.name).onclick = () => sortBy(column, heading);
}
byId("filter").oninput = arrange;
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("logarithmic").onchange = byId("axis").onchange = () => drawCurves(view.trials);
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  drawAnswer();
  drawSearch();
  drawTimeline();
  drawCurves(view.trials);
};
if (data.settings) drawSettings();
arrange();
drawAnswer();
drawSearch();
drawTimeline();
