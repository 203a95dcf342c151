// The scripts that draw a sweep, on the report and on the live page.
{{common.js}}
{{charts.js}}
{{answer.js}}
{{search.js}}
{{curves.js}}
{{timeline.js}}
{{table.js}}
{{sweep.js}}
