// Shows the GPUs and the queue from the events of client/live/machine.h.
const MOST_FINISHED = 20, MOST_CHARTED_JOBS = 20000, LEAST_PART_SHOWN = 0.2;

// `foreign` has, for each GPU, what other programs have held there since the page was opened.
const machine = { jobs: new Map(), submissions: new Map(), whys: new Map(), foreign: new Map() };

const windowStart = () => machine.now - Number(byId("window").value);
const isRunning = (job) => job.state.startsWith("running");
const inOrder = (a, b) => parseInt(a.id) - parseInt(b.id) || numberOf(a) - numberOf(b);

function noteForeign(key, bytes) {
  const now = machine.now * 1000;
  const stretches = (machine.foreign.get(key) ?? []).filter(({ to }) => to > windowStart() * 1000);
  const last = stretches[stretches.length - 1], continues = last && now - last.to < 5000;
  if (continues) last.to = now;
  if (!continues || last.bytes !== bytes) stretches.push({ from: now, to: now, bytes });
  machine.foreign.set(key, stretches);
}

function mergeMachine({ whole, jobs, submissions, whys, ...rest }) {
  Object.assign(machine, rest);
  for (const [name, rows] of Object.entries({ jobs, submissions, whys })) {
    if (whole) machine[name].clear();
    for (const [id, row] of Object.entries(rows)) row ? machine[name].set(id, row) : machine[name].delete(id);
  }
  const start = windowStart() * 1000;
  for (const [id, job] of machine.jobs) {
    const wanted = machine.jobs.size <= MOST_CHARTED_JOBS && job.attempts.some(({ to }) => to > start);
    if (!wanted && !isRunning(job)) machine.jobs.delete(id);
  }
  for (const [key, gpu] of Object.entries(machine.gpus)) noteForeign(key, gpu.memory_strangers ?? 0);
}

function captionOf(gpu) {
  const total = gpu.memory_total ? ` of ${formatSize(gpu.memory_total)}` : "";
  const figures = [
    gpu.problem || (gpu.state !== "ok" && gpu.state),
    gpu.memory_used !== null && `${formatSize(gpu.memory_used)}${total} in use`,
    gpu.memory_strangers && `${formatSize(gpu.memory_strangers)} by others`,
  ];
  return `GPU ${gpu.label}, ${gpu.name}: ${figures.filter(Boolean).join(", ") || "no figures"}`;
}

// While there is little to show, the charts cover only a part of the window.
function showMachineGpus() {
  const end = machine.now * 1000, whole = end - windowStart() * 1000;
  const byGpu = attemptsByGpu(machine.gpus, machine.jobs.values());
  const charts = Object.entries(machine.gpus).map(([key, gpu]) => ({
    key,
    gpu,
    caption: captionOf(gpu),
    loadCaption: `load${gpu.utilization === null ? " unknown" : `, now ${gpu.utilization}%`}`,
    foreign: machine.foreign.get(key),
    attempts: byGpu.get(key).filter(({ to }) => to > end - whole),
  }));
  const first = Math.min(...charts.map(({ attempts }) => attempts[0]?.from ?? end), end - whole * LEAST_PART_SHOWN);
  const span = { start: Math.max(first, end - whole), end, zero: end, hasLoad: true };
  const describeJob = ({ id, name, title }) => [id, name, title].filter(Boolean).join(" ").slice(0, 300);
  byId("gpus").hidden = !charts.length;
  showGpus(byId("gpu-charts"), charts, { ...span, describe: describeJob });
}

const sweepLink = ({ id }) => `?id=${parseInt(id)}`;
const column = (name, text, more) => ({ name, text, ...more });
const moment = (seconds) => (seconds ? formatMoment(seconds) : "");
const ID_AND_NAME = [
  column("id", (row) => row.id, { link: sweepLink }),
  column("name", (row) => row.name, { style: "narrow" }),
];
const SUBMISSION = [
  ...ID_AND_NAME,
  column("command", (row) => row.title),
  column("state", (row) => row.state, { warns: (row) => row.state.includes("failed") }),
];
// A job that waits does not change when its forecast does, so the answer to "why" is more recent.
const EXPECTED_END = column("expected end", (row) => moment(((row.waits && machine.whys.get(row.id)) || row).expected_end));

const whyOf = ({ id, waits }) => (waits && machine.whys.has(id) ? describeWait(machine.whys.get(id)) : "");
const memoryOf = ({ used, share }) =>
  share ? `${formatSize(used ?? 0)} of ${formatSize(share)}` : used ? formatSize(used) : "";

const QUEUE_COLUMNS = [...SUBMISSION, EXPECTED_END, column("why it waits", whyOf, { style: "prose", note: () => "" })];
const FINISHED_COLUMNS = [...SUBMISSION, column("ended", (row) => moment(row.ended))];
const RUNNING_COLUMNS = [
  ...ID_AND_NAME,
  column("job", (job) => job.title, { style: "narrow" }),
  column("", () => "log", { link: (job) => logLink(job.id) }),
  column("state", (job) => (job.state === "running" ? "" : job.state)),
  column("GPU", (job) => job.gpus),
  column("memory", memoryOf),
  column("time", (job) => formatTime(Math.max(machine.now - job.started, 0) * 1000)),
  EXPECTED_END,
  column("metrics", (job) => job.metrics),
];

// A column in which no row has anything is left out.
function showList(name, allColumns, allRows, most, none) {
  const section = byId(name), rows = allRows.slice(0, most);
  const columns = allColumns.filter(({ text }) => rows.some(text));
  const cut = allRows.length > most ? `the first ${most} of ${allRows.length}` : "";
  setText(section.querySelector("small"), rows.length ? cut : none);
  showEach(section.querySelector("thead tr"), "th", columns.map((each) => each.name));
  showRows(section.querySelector("tbody"), columns, rows);
}

function showMachine() {
  const submissions = [...machine.submissions.values()], running = [...machine.jobs.values()].filter(isRunning);
  const queue = submissions.filter((row) => !row.finished && (row.waits || !machine.jobs.has(row.id)));
  const finished = submissions.filter((row) => row.finished), count = Object.keys(machine.gpus).length;
  const endOf = (row) => row.ended ?? row.submitted;
  byId("machine").hidden = false;
  setText(byId("totals"), [
    `${count || "no"}${machine.simulated ? " simulated" : ""} GPU${count === 1 ? "" : "s"}`,
    `${running.length} job${running.length === 1 ? "" : "s"} running`,
  ].join(" · "));
  showEach(byId("notices"), "p", machine.notices.map(sentence));
  showList("queue", QUEUE_COLUMNS, queue.sort(inOrder), PAGE_ROWS, "nothing waits");
  showList("running", RUNNING_COLUMNS, running.sort(inOrder), PAGE_ROWS, "nothing");
  finished.sort((a, b) => endOf(b) - endOf(a));
  showList("finished", FINISHED_COLUMNS, finished, MOST_FINISHED, "nothing in the last day");
  showMachineGpus();
  redrawWith(showMachine);
}

function followMachine() {
  const show = paced(showMachine);
  byId("home").hidden = true;
  byId("window").onchange = follow(() => `machine?window=${byId("window").value}`, (update) => {
    mergeMachine(update);
    show();
  });
}
