// What all the scripts share. The live page shows everything again after each update, so elements
// are changed in place. A selection, the focus and a half-made click then survive.

// A sweep, as client/report/data.c describes it.
let data = null;

const MIB = 2 ** 20, GIB = 2 ** 30;

const byId = (id) => document.getElementById(id);
const brief = (number) => String(Number(number.toPrecision(6)));
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const formatSize = (bytes) => (bytes >= GIB ? `${(bytes / GIB).toFixed(1)} GiB` : `${Math.round(bytes / MIB)} MiB`);

function timeUnit(milliseconds) {
  if (milliseconds >= 72e5) return [36e5, "h"];
  return milliseconds >= 12e4 ? [6e4, "min"] : [1e3, "s"];
}

function formatTime(milliseconds) {
  const [size, unit] = timeUnit(milliseconds);
  return `${(milliseconds / size).toFixed(1)} ${unit}`;
}

// Returns the time of day of a Unix time, with the date unless that is today's.
function formatMoment(seconds) {
  const moment = new Date(seconds * 1000), today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { ...(today ? {} : { dateStyle: "medium" }), timeStyle: "short" });
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
  return element;
}

// Makes a parent have one child with this tag for each item, and has `fill` bring each up to date.
function showEach(parent, tag, items, fill = setText) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  return items.map((item, i) => fill(parent.children[i] ?? parent.appendChild(document.createElement(tag)), item, i));
}

// A column has a `text` for each item. It may have a `link`, a `note` for the pointer, and `warns`.
function showRows(body, columns, items) {
  return showEach(body, "tr", items, (row, item) => {
    showEach(row, "td", columns, (cell, column) => {
      const text = column.text(item), link = column.link?.(item);
      if (link && !cell.firstElementChild) cell.replaceChildren(document.createElement("a"));
      if (link) setText(cell.firstElementChild, text).href = link;
      else if (cell.firstElementChild) cell.textContent = text;
      else setText(cell, text);
      cell.title = column.note?.(item) ?? (text.length > 24 ? text : "");
      cell.className = [column.style, column.warns?.(item) && "failed"].filter(Boolean).join(" ");
    });
    return row;
  });
}

// A setting has no value for the parameters that it averages over.
const pairsOf = (row) => data.params.flatMap((name, i) => (row.params[i] ? `${name}=${row.params[i]}` : []));
const describe = (row) => [row.id ?? [], pairsOf(row)].flat().join(" ");
const numberOf = (row) => row.number ?? Number((row.id ?? row.ids[0]).split(".")[1] ?? 0);
const isMarked = (row) => row.state.startsWith("failed") || Boolean(row.flaw && row.flaw !== "unfinished");
const isNumeric = (text) => /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) && Number.isFinite(Number(text));
