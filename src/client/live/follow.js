// Keeps `data` up to date from the events of client/live/sweep.h, and shows it as the report does.

// The rows by their keys, and the trials whose curves must be fetched again before they are current.
const known = { trials: new Map(), settings: new Map(), outdated: new Set() };

// The server says where each row stands, so that the order is the one that `berth results` gives.
const byRank = (a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || a.number - b.number;

// A row is changed in place. The list is then nearly in order, which makes sorting it quick.
function mergeRows(list, byKey, rows, keyOf) {
  for (const row of rows) {
    const earlier = byKey.get(keyOf(row));
    row.number = numberOf(row);
    if (!earlier) list.push(row);
    byKey.set(keyOf(row), earlier ? Object.assign(earlier, { message: undefined }, row) : row);
  }
  if (rows.length) list.sort(byRank);
}

function mergeUpdate({ layout, trials, settings, gpus, ...rest }) {
  if (layout) {
    data = { ...layout, trials: [], settings: settings && [], gpus: {} };
    Object.values(known).forEach((collection) => collection.clear());
  }
  Object.assign(data, rest);
  Object.assign(data.gpus, gpus);
  mergeRows(data.trials, known.trials, trials, (trial) => trial.id);
  mergeRows(data.settings, known.settings, settings ?? [], (setting) => JSON.stringify(setting.params));
  for (const trial of trials) if (trial.attempts.length) known.outdated.add(trial.id);
  // The server sums up its warnings only at the end, but this one may be a reason to stop the sweep.
  const noted = !data.finished && data.trials.find((trial) => trial.message && trial.state.startsWith("done"));
  if (noted) data.warnings.push(`${noted.id}: ${noted.message}`);
}

// Returns a function that runs a task, unless that is running. It then runs once more afterwards.
function oneAtATime(task) {
  let busy = false, next = null;
  return async (...values) => {
    next = values;
    while (!busy && next) {
      [busy, values, next] = [true, next, null];
      await task(...values).catch(() => {}); // The stream reports a server that has gone.
      busy = false;
    }
  };
}

const fetchCurves = oneAtATime(async (chosen) => {
  const { charted, counters } = data, trials = chosen.filter((trial) => known.outdated.delete(trial.id));
  if (!trials.length || !charted.length) return;
  const options = [...trials.map(({ id }) => ["id", id]), ...[...charted, ...counters].map((name) => ["metric", name])];
  const answer = await ask("curves", options).catch((error) => {
    for (const { id } of trials) known.outdated.add(id);
    throw error;
  });
  answer.forEach((curves, i) => {
    Object.assign(trials[i], { curves: curves.slice(0, charted.length), counters: curves.slice(charted.length) });
  });
  showCurves(table.trials);
});

// A winner that runs may yet move to another GPU or machine.
const fetchOrigin = oneAtATime(async () => {
  const { ranking, settings, trials } = data, ids = settings?.[0]?.ids;
  const best = ids ? trials.find((trial) => ids.includes(trial.id)) : trials[0];
  if (!ranking || scoreOf(best) === null || (ranking.best?.id === best.id && ranking.best.state === best.state)) return;
  if (ranking.best?.id !== best.id) delete ranking.best;
  ranking.best = { ...(await ask("origin", { id: best.id })), state: best.state };
  if (!byId("answer").hidden && scoreOf(contenders()[0]) !== null) showWinner(contenders()[0]);
});

function showRankingMenu(options) {
  const { ranking } = data, names = data.metrics.filter((name) => name !== data.step && !data.counters.includes(name));
  const choices = names.flatMap((name) => [{ min: name }, { max: name }]);
  const chosen = choices.findIndex((choice) => ranking && choice[ranking.maximize ? "max" : "min"] === ranking.metric);
  if (chosen < 0) choices.unshift({});
  const menu = byId("ranking"), label = ({ min, max }) => (min ? `lowest ${min}` : max ? `highest ${max}` : "nothing");
  showEach(menu, "option", choices.map(label));
  if (document.activeElement !== menu) menu.selectedIndex = Math.max(chosen, 0);
  menu.onchange = () => {
    const changes = { min: null, max: null, "mean-over": data.mean_over, ...choices[menu.selectedIndex] };
    location.assign(addressWith(options, changes) + location.hash);
  };
  byId("choice").hidden = !names.length;
}

const describeWait = ({ why, expected_start: start }) =>
  why + (start ? ` (expected to start at ${formatMoment(start)})` : "");

function followSweep(options) {
  Object.assign(hooks, { linkOf: (trial) => logLink(trial.id), curvesChosen: fetchCurves });
  const show = paced(() => {
    byId("sweep").hidden = false;
    fetchOrigin();
    showRankingMenu(options);
    setText(byId("why"), data.why ? sentence(describeWait(data)) : "");
    showSweep();
  });
  let previous = null;
  follow(() => `sweep${addressWith(options, {})}`, (update) => {
    const quiet = update.layout || update.trials.length ? null : JSON.stringify(update);
    if (quiet && quiet === previous) return;
    previous = quiet;
    mergeUpdate(update);
    show();
  });
}
