"use strict";
// The user's text only ever goes into textContent.
const page = JSON.parse(document.getElementById("content").textContent);
const KEY = `usvm:${page.id}`;
const NONE = "None of these";
const byId = (id) => document.getElementById(id);

function element(tag, className, text, parent) {
  const made = Object.assign(document.createElement(tag), { className, textContent: text });
  parent.append(made);
  return made;
}

function button(text, parent, action) {
  return Object.assign(element("button", "", text, parent), { type: "button", onclick: action });
}

// Answers, by "row 3" or "kind 1". A row's own answer comes before its kind's.

let answers = {};
let isStored = true;

function stored(key) {
  return JSON.parse(localStorage.getItem(key)) ?? {};
}

function answerOf(row) {
  return answers[`row ${row}`] ?? answers[`kind ${page.cards[row].kind}`];
}

function withStorage(use) {
  try {
    use();
  } catch {
    if (isStored) element("p", "notice", "This browser cannot keep your answers. Save before you leave.", byId("notices"));
    isStored = false;
  }
}

function load() {
  if (isStored) withStorage(() => { answers = stored(KEY).answers ?? {}; });
}

// The answered lines are kept too, for a later page that takes this one's place before they are saved.
function store(isSaved) {
  const unsaved = isSaved ? null : csv((row) => answerOf(row) !== undefined);
  withStorage(() => localStorage.setItem(KEY, JSON.stringify({ answers, place: location.pathname, unsaved })));
}

function offerEarlierAnswers() {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith("usvm:") && key !== KEY)) {
    const earlier = stored(key);
    if (earlier.place !== location.pathname || !earlier.unsaved || !Object.keys(earlier.answers).length) continue;
    const notice = element("p", "notice", "An earlier page with this file name has answers that were not saved. ", byId("notices"));
    button("Save those", notice, () => {
      download(earlier.unsaved, `earlier-${page.file}`);
      localStorage.setItem(key, JSON.stringify({ ...earlier, unsaved: null }));
      notice.remove();
    });
  }
}

// The sheet.

function cell(label) {
  const isFormula = /^\s*[-+=@]/.test(label) && !Number.isFinite(Number(label));
  return `"${isFormula ? "'" : ""}${label.replaceAll('"', '""')}"`;
}

function csv(isWanted) {
  const [header, ...lines] = page.lines;
  const filled = lines.flatMap((cells, row) => {
    const isShown = row < page.cards.length;
    if (isWanted && !(isShown && isWanted(row))) return [];
    const answer = isShown ? answerOf(row) : undefined;
    return [cells.map((own, column) => (column === page.column && answer !== undefined ? cell(answer) : own))];
  });
  const text = [header, ...filled].map((cells) => `${cells.join(",")}\n`).join("");
  return /[^\x00-\x7f]/.test(text) ? `\ufeff${text}` : text; // Excel needs the byte-order mark
}

function download(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function save() {
  download(csv(), page.file);
  store(true);
}

// The list: each kind's heading, and its rows.

const items = [];
let current = 0;

function addItem(key, row, guess, isKind, fill) {
  const place = items.length;
  const node = element("section", isKind ? "item kind" : "item", "", byId("items"));
  node.tabIndex = -1;
  node.onclick = (event) => event.target.closest("button") || select(place);
  fill(node);
  const actions = element("div", "actions", "", node);
  const choices = [[isKind ? `All: ${NONE}` : NONE, page.stranger]];
  if (guess) choices.unshift([`${isKind ? "All" : "Guess"}: ${guess}`, guess]);
  for (const [text, label] of choices) button(text, actions, () => answer(place, label)).tabIndex = -1;
  items.push({ key, row, guess, node, badge: element("span", "answer", "", actions) });
}

function addKind(number) {
  const kind = page.kinds[number];
  addItem(`kind ${number}`, null, kind.guess, true, (node) => {
    element("h2", "", kind.title, node).dir = "auto";
    element("div", "remark", kind.remark, node);
  });
}

function addRow(card, row) {
  addItem(`row ${row}`, row, card.guess, false, (node) => {
    if (card.image) Object.assign(element("img", "", "", node), { src: card.image, alt: "", loading: "lazy" });
    if (card.text) element("div", "text", card.text, node).dir = "auto";
    const fields = element("div", "fields", "", node);
    for (const [name, value] of card.fields) element("b", "", value, element("span", "", `${name}: `, fields));
    if (card.remark) element("div", "remark", card.remark, node);
  });
}

function select(place) {
  items[current].node.classList.remove("current");
  current = Math.max(0, Math.min(place, items.length - 1));
  items[current].node.classList.add("current");
  items[current].node.focus({ preventScroll: true });
  items[current].node.scrollIntoView({ block: "nearest" });
}

// After a kind comes the next kind.
function next(place) {
  const kind = items.findIndex((item, other) => other > place && item.row === null);
  return items[place].row === null && kind > 0 ? kind : place + 1;
}

function answer(place, label) {
  load(); // another tab may have added some
  if (label === undefined) delete answers[items[place].key];
  else answers[items[place].key] = label;
  store(false);
  refresh();
  select(label === undefined ? place : next(place));
}

let classes = [];

function showClasses() {
  const names = [...new Set([...page.classes, ...classes, ...Object.values(answers)])].filter((name) => name !== page.stranger);
  if (byId("classes").children.length && names.join("\n") === classes.join("\n")) return;
  classes = names;
  byId("classes").replaceChildren();
  byId("names").replaceChildren(...classes.map((name) => new Option(name)));
  [page.stranger, ...classes].forEach((label, number) => {
    const own = button("", byId("classes"), () => answer(current, label));
    if (number < 10) element("kbd", "", number, own);
    own.append(number ? label : NONE);
  });
}

function refresh() {
  for (const { key, row, badge } of items) {
    const own = row === null ? answers[key] : answerOf(row);
    const label = own ?? page.given[row] ?? "";
    const text = label === page.stranger ? NONE : label;
    if (badge.textContent !== text) badge.textContent = text;
    badge.classList.toggle("given", own === undefined);
  }
  const count = page.cards.filter((_, row) => answerOf(row) !== undefined).length;
  byId("progress").textContent = `${count} of ${page.cards.length} answered`;
  showClasses();
}

function onKey(event) {
  const key = event.key;
  const label = key === "0" ? page.stranger : classes[Number(key) - 1];
  if ((event.ctrlKey || event.metaKey) && key.toLowerCase() === "s") save();
  else if (event.ctrlKey || event.metaKey || event.altKey) return;
  else if (key === "Escape") select(current);
  else if (event.target === byId("name") || (key === "Enter" && event.target.closest("button"))) return;
  else if (["ArrowDown", "ArrowRight", "j"].includes(key)) select(current + 1);
  else if (["ArrowUp", "ArrowLeft", "k"].includes(key)) select(current - 1);
  else if (key === "/") byId("name").focus();
  else if (key === "Backspace" || key === "Delete") answer(current, undefined);
  else if (key === "Enter" && items[current].guess) answer(current, items[current].guess);
  else if (label !== undefined) answer(current, label);
  else return;
  event.preventDefault();
}

function onName(event) {
  event.preventDefault();
  const typed = byId("name").value.trim().replace(/\s+/g, " ");
  byId("name").value = "";
  const known = [page.stranger, ...classes];
  const words = (name) => name.toLowerCase().replace(/[\s_-]+/g, " ");
  const isNone = words(typed) === words(NONE);
  const same = known.includes(typed) ? typed : known.find((name) => words(name) === words(isNone ? page.stranger : typed));
  if (typed) answer(current, same ?? typed);
}

byId("items").classList.toggle("pictures", page.cards.some((card) => card.image));
page.cards.forEach((card, row) => {
  if (card.kind !== null && card.kind !== page.cards[row - 1]?.kind) addKind(card.kind);
  addRow(card, row);
});
load();
withStorage(offerEarlierAnswers);
refresh();
select(items.findIndex(({ key, row }) => (row === null ? answers[key] : answerOf(row)) === undefined));
if (!current) document.querySelector("main").scrollTop = 0;

byId("save").onclick = save;
byId("clear").onclick = () => answer(current, undefined);
byId("naming").onsubmit = onName;
addEventListener("keydown", onKey);
addEventListener("storage", () => { load(); refresh(); });
addEventListener("beforeunload", (event) => isStored || event.preventDefault());
