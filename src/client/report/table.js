// Shows the tables, one page of rows at a time. The curves follow the order of the trials' table.
const PAGE_ROWS = 100;

// The live page sets these, to link a trial to its log, and to fetch the curves that are drawn.
const hooks = { linkOf: null, curvesChosen: null };

// `sorted` is the name of the column to sort by, and `trials` has those that pass the filter.
const table = { sorted: null, direction: 1, page: 0, columns: [], trials: [] };

const latest = (trial) => trial.attempts[trial.attempts.length - 1];
const numeric = (text) => (isNumeric(text) ? Number(text) : text);
const idKey = (id) => id.split(".").map((part) => part.padStart(12, "0")).join(".");
const metricHeading = (name) => (data.params.includes(name) ? `metric.${name}` : name);
const hasHosts = () => data.trials[0]?.host !== undefined;
const hostHeading = () => ([...data.params, ...data.metrics].includes("host") ? "berth.host" : "host");

// `key` returns the value to sort by, or null if the trial has none.
const trialColumns = () => [
  { name: "id", text: (t) => t.id, key: (t) => idKey(t.id), link: hooks.linkOf },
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
  { name: "state", text: (t) => t.state, key: (t) => t.state, warns: isMarked, note: (t) => t.message },
  ...(hasHosts() ? [{ name: hostHeading(), text: (t) => t.host, key: (t) => t.host || null }] : []),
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

// Numbers come before words, and NaN and gaps come last whichever way the sort runs.
function compare(a, b) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return table.direction * (a < b ? -1 : Number(a > b));
}

// NAME=VALUE must match a cell exactly; any other word may be anywhere in the row.
function matches(trial, word) {
  return table.columns.some(({ name, text }) =>
    word.startsWith(`${name}=`) ? word === `${name}=${text(trial)}` : text(trial).includes(word));
}

function showSettings() {
  byId("settings").hidden = !data.settings;
  if (!data.settings) return;
  const columns = [
    ...data.params.flatMap((name, i) => (data.mean_over.includes(name) ? [] : { name, text: (s) => s.params[i] })),
    ...data.metrics.flatMap((name, i) =>
      data.charted.includes(name) ? { name: metricHeading(name), text: (s) => formatMean(s, i) } : []),
    { name: "count", text: (s) => String(s.count) },
    { name: "state", text: (s) => s.state, warns: isMarked },
    { name: "ids", text: (s) => s.ids.join(" ") },
  ];
  setText(byId("averaged"), `the mean and standard deviation over ${data.mean_over.join(" and ")}` +
    (data.settings.length > PAGE_ROWS ? `; the first ${PAGE_ROWS} of ${data.settings.length}` : ""));
  showEach(byId("setting-heading"), "th", columns.map(({ name }) => name));
  showRows(byId("setting-rows"), columns, data.settings.slice(0, PAGE_ROWS));
}

function showPage() {
  const count = table.trials.length;
  table.page = Math.max(Math.min(table.page, Math.ceil(count / PAGE_ROWS) - 1), 0);
  const first = table.page * PAGE_ROWS, shown = table.trials.slice(first, first + PAGE_ROWS);
  showRows(byId("rows"), table.columns, shown).forEach((row, i) => {
    row.style.setProperty("--key", (data.charted.length && PALETTE[first + i]) || "transparent");
  });
  setText(byId("range"), count ? `${first + 1} to ${first + shown.length} of ${count}` : "none");
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= count;
}

function showHeading(heading, { name }) {
  showEach(heading, "button", [name])[0].onclick = () => {
    table.direction = table.sorted === name ? -table.direction : 1;
    table.sorted = name;
    rearrange();
  };
  if (table.sorted === name) heading.setAttribute("aria-sort", table.direction > 0 ? "ascending" : "descending");
  else heading.removeAttribute("aria-sort");
}

function showTableCurves() {
  const chosen = showCurves(table.trials);
  hooks.curvesChosen?.(chosen);
}

function showTrials() {
  const words = byId("filter").value.split(" ").filter(Boolean);
  table.columns = trialColumns();
  table.trials = data.trials.filter((trial) => words.every((word) => matches(trial, word)));
  const key = table.columns.find(({ name }) => name === table.sorted)?.key;
  const keyed = key && table.trials.map((trial) => [key(trial), trial]);
  if (keyed) table.trials = keyed.sort(([a], [b]) => compare(a, b)).map(([, trial]) => trial);
  showEach(byId("heading"), "th", table.columns, showHeading);
  showPage();
  showTableCurves();
}

function rearrange() {
  table.page = 0;
  showTrials();
}

function turnPage(pages) {
  table.page += pages;
  showPage();
}

byId("filter").oninput = rearrange;
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("logarithmic").onchange = byId("axis").onchange = showTableCurves;
