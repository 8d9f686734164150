// The explorer. Text goes in through textContent alone, so that a question or an answer stays text.
const data = JSON.parse(document.getElementById("explorer-data").textContent);
const $ = (id) => document.getElementById(id);
const rows = data.questions.flatMap((question) => question.rows);
const sorted = (values) => [...new Set(values)].sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
const learned = rows.filter((row) => row.method === "docvxqa" && row.threshold !== null);
const levels = {
  area: sorted(rows.map((row) => row.area).filter((area) => area !== null)),
  threshold: sorted(learned.map((row) => row.threshold)),
  k: sorted(learned.map((row) => row.k)),
};
const methods = [...new Set(["docvxqa", ...rows.filter((row) => row.area !== null).map((row) => row.method)])];
const level = (name) => levels[name][$(name).value];
const percent = (share) => `${+(100 * share).toFixed(1)}%`;
const whole = (question) => question.rows.find((row) => row.method === "unmasked-base");
const atArea = (question, method) => question.rows.find((row) => row.method === method && row.area === level("area"));
const said = (row) => row?.prediction.toLowerCase().split(/\s+/).join(" ").trim();
const filters = {
  all: () => true,
  wrong: (question) => whole(question).anls < 1,
  changed: (question) => !atArea(question, $("first").value)?.survives,
  disagree: (question) => said(atArea(question, $("first").value)) !== said(atArea(question, $("second").value)),
};

function add(parent, tag, text = "", attributes = {}) {
  const isDrawn = ["svg", "image", "path", "rect"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function draw(figure, question, row, title) {
  const [rowCount, colCount, top, bits] = row.kept.split(" ");
  const picture = data.pictures[question.page];
  const [width, height] = picture?.size ?? [170, 220];
  const svg = add(figure, "svg", "", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The mask of ${title}` });
  if (picture) add(svg, "image", "", { href: picture.source, width, height });
  const [across, down] = [width / colCount, (height * (1 - top)) / rowCount];
  let hidden = "";
  for (let patch = 0; patch < rowCount * colCount; patch++) {
    if ((parseInt(bits[patch >> 2], 16) >> (3 - (patch & 3))) & 1) continue;
    hidden += `M${(patch % colCount) * across} ${top * height + Math.floor(patch / colCount) * down}h${across}v${down}h${-across}z`;
  }
  add(svg, "path", "", { d: hidden, fill: "#16324f", opacity: 0.62 });
  for (const [x0, y0, x1, y1] of question.evidence ?? []) {
    const box = { x: x0 * width, y: y0 * height, width: (x1 - x0) * width, height: (y1 - y0) * height };
    add(svg, "rect", "", { ...box, fill: "none", stroke: "#d55e00", "stroke-width": 2, "vector-effect": "non-scaling-stroke" });
  }
}

function panel(parent, question, row, method) {
  const figure = add(parent, "figure", "", { "data-method": method });
  const caption = add(figure, "figcaption");
  add(caption, "b", data.names[method]);
  if (!row) return add(caption, "span", "This combination was not measured.");
  add(caption, "span", `“${row.prediction}”`, { class: "answer" });
  const fate = row.survives === null ? "" : row.survives ? ", survives" : ", changes";
  add(caption, "span", `ANLS ${row.anls.toFixed(2)}, keeps ${percent(row.pixel_ratio)}${fate}`, { class: "note" });
  draw(figure, question, row, data.names[method]);
}

function show() {
  const texts = { area: percent(level("area")), threshold: level("threshold"), k: level("k") ?? "no boxes" };
  for (const [name, text] of Object.entries(texts)) $(name).setAttribute("aria-valuetext", ($(`${name}-shown`).textContent = text));
  $("first").parentNode.hidden = !["changed", "disagree"].includes($("filter").value);
  $("second").parentNode.hidden = $("filter").value !== "disagree";
  const [before, matching] = [$("question").value, data.questions.filter(filters[$("filter").value])];
  $("question").replaceChildren();
  for (const { key, question } of matching) add($("question"), "option", question ? `${key}: ${question}` : key, { value: key });
  const question = matching.find(({ key }) => key === before) ?? matching[0];
  for (const id of ["equal", "boxed"]) $(id).replaceChildren();
  $("asked").textContent = `${matching.length} of ${data.questions.length} questions match.`;
  if (!question) return;
  $("question").value = question.key;
  const gold = question.gold === undefined ? "" : ` The gold answer is “${question.gold}”.`;
  $("asked").textContent += ` From the whole page, the base model answers “${whole(question).prediction}”.${gold}`;
  for (const method of methods) panel($("equal"), question, atArea(question, method), method);
  const fits = (row) => row.method === "docvxqa" && row.threshold === level("threshold") && row.k === level("k");
  panel($("boxed"), question, question.rows.find(fits), "docvxqa");
}

for (const [name, values] of Object.entries(levels)) {
  Object.assign($(name), { max: values.length - 1, value: Math.max(0, values.indexOf(+$(name).dataset.start)) });
}
for (const id of ["first", "second"]) for (const method of methods) add($(id), "option", data.names[method], { value: method });
$("second").selectedIndex = 1;
$("explorer-body").addEventListener("input", show);
$("explorer-body").hidden = false;
show();
