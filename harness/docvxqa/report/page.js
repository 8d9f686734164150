// The explorer. Text goes in through textContent alone, so that a question or an answer stays text.
const data = JSON.parse(document.getElementById("explorer-data").textContent);
const $ = (id) => document.getElementById(id);
const rows = data.questions.flatMap((question) => question.rows);
const sorted = (values) => [...new Set(values)].sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
const learned = rows.filter((row) => row.method === "docvxqa" && row.threshold !== null);
const methods = [...new Set(["docvxqa", ...rows.filter((row) => row.area !== null).map((row) => row.method)])];
const levels = {};
const CONTROLS = ["filter", "first", "second", "area", "threshold", "k", "question"];
const level = (name) => levels[name][$(name).value];
const percent = (share) => `${+(100 * share).toFixed(1)}%`;
const whole = (question) => question.rows.find((row) => row.method === "unmasked-base");
const atArea = (question, method) => question.rows.find((row) => row.method === method && row.area === level("area"));
const said = (row) => row?.prediction.toLowerCase().split(/\s+/).join(" ").trim();
const quoted = (answer) => (answer.trim() ? `“${answer}”` : "no answer");
const staysSilent = (question, row) => said(row) === "" && said(whole(question)) === "";
const changes = (question, row) => row?.survives === 0 && !staysSilent(question, row);
const filters = {
  all: () => true,
  wrong: (question) => whole(question).accuracy < 1,
  lost: (question) => atArea(question, $("first").value)?.accuracy < 1,
  changed: (question) => changes(question, atArea(question, $("first").value)),
  disagree: (question) => said(atArea(question, $("first").value)) !== said(atArea(question, $("second").value)),
};

function whySilent(row) {
  if (row.answer_recall === null) return "";
  if (row.answer_recall < 1) return "The answer is hidden.";
  return row.context_recall < 1 ? "Its label is hidden." : "It declines, though it sees the evidence.";
}

function add(parent, tag, text = "", attributes = {}) {
  const isDrawn = ["svg", "image", "path", "rect"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function draw(parent, question, row, title) {
  const [rowCount, colCount, top, bits] = row.kept.split(" ");
  const picture = data.pictures[question.page];
  const [width, height] = picture.size;
  const svg = add(parent, "svg", "", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  add(svg, "image", "", { href: picture.source, width, height });
  const [across, down] = [width / colCount, (height * (1 - top)) / rowCount];
  let hidden = "";
  for (let patch = 0; patch < rowCount * colCount; patch++) {
    if ((parseInt(bits[patch >> 2], 16) >> (3 - (patch & 3))) & 1) continue;
    hidden += `M${(patch % colCount) * across} ${top * height + Math.floor(patch / colCount) * down}h${across}v${down}h${-across}z`;
  }
  add(svg, "path", "", { d: hidden, fill: "#16324f", opacity: 0.62 });
  for (const [x0, y0, x1, y1] of question.evidence) {
    const box = { x: x0 * width, y: y0 * height, width: (x1 - x0) * width, height: (y1 - y0) * height };
    add(svg, "rect", "", { ...box, fill: "none", stroke: "#d55e00", "stroke-width": 2, "vector-effect": "non-scaling-stroke" });
  }
}

function enlarge(question, row, title) {
  $("large-title").textContent = `${question.question} ${title}: ${quoted(row.prediction)}`;
  $("large-page").replaceChildren();
  draw($("large-page"), question, row, title);
  $("masked").checked = true;
  $("masked").parentNode.hidden = row === whole(question);
  $("large").showModal();
  history.pushState({ ...history.state, enlarged: true }, ""); // so that Back closes it
}

function panel(parent, question, row, method) {
  if (!row) return;
  const title = data.names[method];
  const figure = add(parent, "figure", "", { "data-method": method });
  const caption = add(figure, "figcaption");
  add(caption, "b", title);
  add(caption, "span", quoted(row.prediction), { class: "answer" });
  const fate = row === whole(question) || row.survives === null ? "" : row.survives ? ", survives" : changes(question, row) ? ", changes" : ", as from the whole page";
  add(caption, "span", `${row.accuracy ? "Right" : "Wrong"}, from ${percent(row.pixel_ratio)} of the page${fate}`, { class: "note" });
  if (!row.prediction.trim() && row !== whole(question)) add(caption, "span", whySilent(row), { class: "note" });
  const button = add(figure, "button", "", { title: "Enlarge", type: "button" });
  button.onclick = () => enlarge(question, row, title);
  draw(button, question, row, `${title}. Enlarge`);
}

// A slider offers only what was measured, and one with a single value shows that value alone.
function offer(name, values, text) {
  const wanted = levels[name] ? level(name) : +$(name).dataset.start;
  levels[name] = sorted(values);
  Object.assign($(name), { max: levels[name].length - 1, hidden: levels[name].length < 2 });
  $(name).value = Math.max(0, levels[name].indexOf(wanted));
  $(name).setAttribute("aria-valuetext", ($(`${name}-shown`).textContent = text(level(name))));
}

function show() {
  offer("area", rows.map((row) => row.area).filter((area) => area !== null), percent);
  offer("threshold", learned.map((row) => row.threshold), String);
  const atThreshold = (row) => row.method === "docvxqa" && row.threshold === level("threshold");
  offer("k", learned.filter(atThreshold).map((row) => row.k), (k) => k ?? "no boxes");
  $("first").parentNode.hidden = ["all", "wrong"].includes($("filter").value);
  $("second").parentNode.hidden = $("filter").value !== "disagree";
  const matching = data.questions.filter(filters[$("filter").value]);
  const listed = matching.length ? matching : data.questions;
  $("matches").textContent = matching.length ? `${matching.length} of ${data.questions.length} questions match.` : "No question matches, so all are listed.";
  const question = listed.find(({ key }) => key === $("question").value) ?? listed[0];
  for (const id of ["question", "equal", "boxed"]) $(id).replaceChildren();
  for (const { key, question } of listed) add($("question"), "option", question, { value: key });
  $("question").value = question.key;
  $("asked").textContent = question.question;
  $("gold").textContent = `The right answer is “${question.gold}”. This is the question ${question.key}.`;
  panel($("equal"), question, whole(question), "unmasked-base");
  for (const method of methods) panel($("equal"), question, atArea(question, method), method);
  panel($("boxed"), question, question.rows.find((row) => atThreshold(row) && row.k === level("k")), "docvxqa");
  remember();
}

// A link within the page starts a new entry of the history, which needs the state too.
function remember() {
  history.replaceState(Object.fromEntries(CONTROLS.map((id) => [id, $(id).value])), "");
}

// After Back or a reload. Each control's choices depend on those before it.
function restore(state) {
  show();
  for (const id of state ? CONTROLS : []) {
    $(id).value = state[id];
    show();
  }
}

for (const id of ["first", "second"]) for (const method of methods) add($(id), "option", data.names[method], { value: method });
$("second").selectedIndex = 1;
$("explorer-body").addEventListener("input", show);
$("explorer-body").hidden = false;
restore(history.state);
addEventListener("hashchange", remember);
addEventListener("popstate", () => $("large").close());
$("large").addEventListener("close", () => history.state?.enlarged && history.back());
