// Shows all of `data`. It may be called again whenever that has changed.

function showHeader() {
  document.title = `berth ${data.batches.map(({ id, name }) => id + (name && `: ${name}`)).join(", ")}`;
  setText(byId("title"), document.title);
  showEach(byId("commands"), "code", [...new Set(data.batches.map((batch) => batch.command))]);
  setText(byId("summary"), [
    data.counts,
    data.expected_end && `expected to end at ${formatMoment(data.expected_end)}`,
    data.where?.length && `where ${data.where.join(" ")}`,
    data.ranking && `ranked by the ${describeRanking()}`,
    `submitted ${new Date(data.submitted * 1000).toLocaleString()}`,
    data.simulated && "simulated GPUs",
  ].filter(Boolean).join(" · "));
  showEach(byId("warnings"), "p", data.warnings, (line, text) => (setText(line, sentence(text)).className = "failed"));
  byId("unranked").hidden = Boolean(data.ranking) || !data.charted.length;
}

// Only the GPUs that the trials ran on have a chart.
function showTimeline() {
  const byGpu = attemptsByGpu(data.gpus, data.trials), used = [...byGpu].filter(([, attempts]) => attempts.length);
  const all = used.flatMap(([, attempts]) => attempts);
  const start = all.reduce((least, { from }) => Math.min(least, from), Infinity);
  const end = all.reduce((most, { to }) => Math.max(most, to), start + 1);
  const count = (attempts, test, word) => {
    const number = attempts.filter(test).length;
    return number ? `, ${number} ${word}` : "";
  };
  const charts = used.map(([key, attempts]) => {
    const gpu = data.gpus[key] ?? { label: key, name: "no longer present", capacity: 0 };
    const caption = `GPU ${gpu.label}${gpu.host ? ` on ${gpu.host}` : ""}, ${gpu.name}: ${attempts.length} started` +
      count(attempts, ({ outcome }) => markOf(outcome) === FAILED_MARK, "failed") +
      count(attempts, ({ outcome }) => markOf(outcome) === RESTARTED_MARK, "restarted");
    return { key, gpu, attempts, caption };
  });
  byId("memory").hidden = !charts.length;
  byId("peaks").hidden = !all.some(({ from, to, peak, course }) => peak && !course && to - from > (end - start) / 100);
  const hasLoad = all.some(({ load, course }) => load !== undefined || course);
  showGpus(byId("timeline"), charts, { start, end, zero: start, hasLoad, describe });
}

// The trials come early, so that the live page's curves are fetched while the rest is drawn.
function showSweep() {
  showHeader();
  showTrials();
  showAnswer();
  showSearch();
  showSettings();
  showTimeline();
  redrawWith(showSweep);
}
