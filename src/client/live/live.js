// The live page's script, which the server puts together from these files.
"use strict";
{{drawing.js}}
{{stream.js}}
{{log.js}}
{{follow.js}}
{{machine.js}}
const asked = new URLSearchParams(location.search);
if (asked.has("log")) history.replaceState(null, "", addressWith(asked, { log: null }) + logLink(asked.get("log")));
if (asked.has("id")) followSweep(new URLSearchParams(location.search));
else followMachine();
openLog();
