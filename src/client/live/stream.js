// Talks to `berth view`. cli/view/routes.h lists what it answers.

// Drawing takes at most this part of the time, however large the sweep or slow the computer.
const DRAWING_PART = 0.2;

const GONE = "Not connected. If 'berth view' has ended, run it again for a new address.";

function showStatus(text, style = "") {
  setText(byId("status"), text).className = style;
  document.body.classList.toggle("stale", style === "failed");
}

// Returns this page's address with some of its options changed. Null removes one.
function addressWith(options, changes) {
  const kept = [...options].filter(([name]) => !(name in changes));
  const pairsFor = ([name, values]) => [values ?? []].flat().map((value) => [name, value]);
  const added = Object.entries(changes).flatMap(pairsFor);
  return `?${[...kept, ...added].map((pair) => pair.filter(Boolean).map(encodeURIComponent).join("=")).join("&")}`;
}

async function ask(path, options) {
  const response = await fetch(`${path}?${new URLSearchParams(options)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Returns a function that has `show` called soon, and once for any number of calls until then.
function paced(show) {
  let timer = null, allowedAt = 0;
  return () => {
    timer ??= setTimeout(() => {
      const started = performance.now();
      timer = null;
      show();
      allowedAt = started + (performance.now() - started) / DRAWING_PART;
    }, allowedAt - performance.now());
  };
}

// Hands each event of the stream at `address()` to `take`. Returns a function that starts it again.
// A browser allows only six connections to a server, so a page that is out of sight gives up its own.
function follow(address, take) {
  let source = null;
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    let failure = null;
    source = new EventSource(address());
    source.onerror = () => showStatus(failure ?? GONE, "failed");
    source.onmessage = (message) => {
      const update = JSON.parse(message.data);
      failure = update.error && sentence(update.error);
      showStatus(failure ?? "live", failure ? "failed" : "live");
      if (update.refused) source.close();
      if (!failure) take(update);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  return connect;
}
