// Shows the end of a job's log at the foot of the page, while the address ends in #log=ID.
const FIRST_LOG_BYTES = 64 * 1024, MOST_LOG_BYTES = 4 * MIB, LOG_MILLISECONDS = 1000;

// What is being asked for, as cli/view/job.h describes it, or null while the log is closed.
let logQuery = null;

const logLink = (id) => `#log=${encodeURIComponent(id)}`;

// The lines stay as they are while the user has scrolled back or selected some.
function isBeingRead(lines) {
  const selection = getSelection(), atEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 8;
  return !atEnd || (!selection.isCollapsed && lines.contains(selection.anchorNode));
}

function showLog(query, { state, command, message, attempts, logged, size, lines }) {
  const box = byId("log-lines"), menu = byId("log-attempt"), fresh = query.size === undefined;
  const paused = !fresh && isBeingRead(box);
  setText(byId("log-state"), state + (paused && lines ? "; scroll to the end for new lines" : ""));
  setText(byId("log-command"), command).title = command;
  setText(byId("log-message"), message);
  showEach(menu, "option", Array.from({ length: attempts + 1 }, (_, i) => (i ? `attempt ${i}` : "latest attempt")));
  menu.hidden = attempts < 2;
  byId("log-more").hidden = size <= query.bytes || query.bytes >= MOST_LOG_BYTES;
  if (paused) return;
  // A new attempt's log may happen to have the old one's size.
  query.size = query.attempts === undefined || query.attempts === attempts ? size : undefined;
  query.attempts = attempts;
  if (!attempts) setText(box, "The job has not started.");
  else if (!size) setText(box, logged ? "No output." : "The job was run in a terminal, so it has no log.");
  if (!size || !lines) return;
  const fromEnd = fresh ? box.scrollHeight - box.scrollTop : 0;
  box.textContent = lines.join("\n");
  box.scrollTop = box.scrollHeight - fromEnd;
}

async function pollLog(query) {
  logQuery = query;
  while (logQuery === query) {
    const { id, attempt, bytes, size } = query, known = size === undefined ? {} : { size };
    try {
      const answer = document.hidden ? null : await ask("log", { id, attempt, bytes, ...known });
      if (answer && logQuery === query) showLog(query, answer);
    } catch (error) {
      if (logQuery === query) setText(byId("log-state"), error.message);
    }
    await new Promise((resolve) => setTimeout(resolve, LOG_MILLISECONDS));
  }
}

function openLog() {
  const id = new URLSearchParams(location.hash.slice(1)).get("log");
  logQuery = null;
  byId("log").hidden = !id;
  for (const part of ["state", "command", "message", "lines", "attempt"]) byId(`log-${part}`).replaceChildren();
  if (!id) return;
  setText(byId("log-title"), `Log of ${id}`);
  pollLog({ id, attempt: 0, bytes: FIRST_LOG_BYTES });
}

function closeLog() {
  history.replaceState(null, "", location.pathname + location.search);
  openLog();
}

onhashchange = openLog;
onkeydown = ({ key }) => key === "Escape" && closeLog();
byId("log-close").onclick = closeLog;
byId("log-more").onclick = () =>
  pollLog({ ...logQuery, bytes: Math.min(8 * logQuery.bytes, MOST_LOG_BYTES), size: undefined });
byId("log-attempt").onchange = ({ target }) => {
  byId("log-lines").replaceChildren();
  pollLog({ id: logQuery.id, attempt: target.selectedIndex, bytes: FIRST_LOG_BYTES });
};
