// Shows the GPUs and the queue from the events of client/live/machine.h.
const MOST_FINISHED = 20, MOST_CHARTED_JOBS = 20000;

// `foreign` has, for each GPU, what other programs have held there since the page was opened.
const machine = { jobs: new Map(), submissions: new Map(), whys: new Map(), foreign: new Map() };

const windowStart = () => machine.now - Number(byId("window").value);
const isRunning = (job) => job.state.startsWith("running");
const inOrder = (a, b) => parseInt(a.id) - parseInt(b.id) || numberOf(a) - numberOf(b);

function noteForeign(key, bytes, now) {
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
  for (const [key, gpu] of Object.entries(machine.gpus)) noteForeign(key, gpu.memory_strangers ?? 0, machine.now * 1000);
}

function captionOf(gpu) {
  const figures = [
    gpu.problem || (gpu.state !== "ok" && gpu.state),
    gpu.memory_used !== null && `${formatSize(gpu.memory_used)}${gpu.memory_total ? ` of ${formatSize(gpu.memory_total)}` : ""} in use`,
    gpu.memory_strangers && `other programs have ${formatSize(gpu.memory_strangers)}`,
    gpu.utilization !== null && `load ${gpu.utilization}%`,
  ];
  return `GPU ${gpu.label}, ${gpu.name}: ${figures.filter(Boolean).join(", ") || "no figures"}`;
}

function showMachineGpus() {
  const start = windowStart() * 1000, end = machine.now * 1000, byGpu = attemptsByGpu(machine.gpus, machine.jobs.values());
  const charts = Object.entries(machine.gpus).map(([key, gpu]) => ({
    key, gpu, caption: captionOf(gpu), foreign: machine.foreign.get(key),
    attempts: byGpu.get(key).filter(({ to }) => to > start),
  }));
  const describeJob = ({ id, name, title }) => [id, name, title.slice(0, 200)].filter(Boolean).join(" ");
  byId("gpus").hidden = !charts.length;
  showGpus(byId("gpu-charts"), charts, { start, end, zero: end, hasLoad: true, describe: describeJob });
}

const sweepLink = ({ id }) => `?id=${parseInt(id)}`;
const column = (name, text, more) => ({ name, text, ...more });
const NAME = column("name", (row) => row.name);
const SUBMISSION = [column("id", (row) => row.id, { link: sweepLink }), NAME, column("command", (row) => row.title)];
const STATE = column("state", (row) => row.state, { warns: (row) => row.state.includes("failed") });
const EXPECTED_END = column("expected end", (row) => (row.expected_end ? formatMoment(row.expected_end) : ""));

const QUEUE_COLUMNS = [
  ...SUBMISSION, STATE, EXPECTED_END,
  column("why it waits", ({ id, waits }) => (waits && machine.whys.has(id) ? describeWait(machine.whys.get(id)) : ""), { style: "prose", note: () => "" }),
];
const RUNNING_COLUMNS = [
  column("id", (job) => job.id, { link: sweepLink }), NAME, column("job", (job) => job.title),
  column("state", (job) => (job.state === "running" ? "" : job.state)),
  column("GPU", (job) => job.gpus),
  column("memory", ({ used, share }) => (used || share ? formatSize(used ?? 0) + (share ? ` of ${formatSize(share)}` : "") : "")),
  column("time", (job) => formatTime(Math.max(machine.now - job.started, 0) * 1000)),
  EXPECTED_END,
  column("metrics", (job) => job.metrics),
  column("", () => "log", { link: (job) => logLink(job.id) }),
];
const FINISHED_COLUMNS = [...SUBMISSION, STATE, column("ended", (row) => (row.ended ? formatMoment(row.ended) : ""))];

// A column in which no row has anything is left out.
function showList(name, allColumns, allRows, most, none) {
  const section = byId(name), rows = allRows.slice(0, most);
  const columns = allColumns.filter(({ text }) => rows.some(text));
  setText(section.querySelector("small"), !rows.length ? none : allRows.length > most ? `the first ${most} of ${allRows.length}` : "");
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
  showEach(byId("notices"), "p", machine.notices, (line, text) => (setText(line, sentence(text)).className = "restarted"));
  showList("queue", QUEUE_COLUMNS, queue.sort(inOrder), PAGE_ROWS, "nothing waits");
  showList("running", RUNNING_COLUMNS, running.sort(inOrder), PAGE_ROWS, "nothing");
  showList("finished", FINISHED_COLUMNS, finished.sort((a, b) => endOf(b) - endOf(a)), MOST_FINISHED, "nothing in the last day");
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
