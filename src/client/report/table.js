// Draws the table, one page of rows at a time, and sets up the whole report.
const PAGE_ROWS = 100;

const latest = (trial) => trial.attempts[trial.attempts.length - 1];
const numeric = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text);

// `key` returns the value to sort by, or null if the trial has none.
const columns = [
  { name: "id", text: (t) => t.id, key: (t) => Number(t.id.split(".").pop()) },
  ...data.params.map((name, i) => ({
    name,
    text: (t) => t.params[i],
    key: (t) => (t.params[i] ? numeric(t.params[i]) : null),
  })),
  ...data.metrics.map((name, i) => ({
    name,
    text: (t) => String(t.metrics[i] ?? ""),
    key: (t) => (typeof t.metrics[i] === "number" ? t.metrics[i] : null),
  })),
  { name: "state", text: (t) => t.state, key: (t) => t.state, warns: (t) => t.state.startsWith("failed") },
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
const drawTimeline = makeTimeline(), drawCurves = makeCurves();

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

function drawRows() {
  const first = view.page * PAGE_ROWS, count = view.trials.length;
  const shown = view.trials.slice(first, first + PAGE_ROWS);
  byId("rows").replaceChildren();
  shown.forEach((trial, i) => {
    const row = add(byId("rows"), "tr");
    if (data.charted.length) row.style.setProperty("--key", PALETTE[first + i] ?? "transparent");
    for (const column of columns) {
      const cell = add(row, "td", column.text(trial));
      if (cell.textContent.length > 24) cell.title = cell.textContent;
      if (column.warns?.(trial)) cell.className = "failed";
    }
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

document.title = byId("title").textContent = `berth ${data.id}${data.name && `: ${data.name}`}`;
byId("command").textContent = data.command;
byId("summary").textContent = [
  data.counts || data.trials[0].state,
  data.ranking,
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
byId("logarithmic").onchange = () => drawCurves(view.trials);
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  drawTimeline();
  drawCurves(view.trials);
};
arrange();
drawTimeline();
