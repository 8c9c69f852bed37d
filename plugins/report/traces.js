// The trace browser. A trace's body is built when it is opened.

const OUTCOMES = {
  wrong: "wrong",
  right: "right",
  rwr: "right for wrong reasons",
  flagged: "with a flagged step",
  failed: "failed calls",
};
const PAGE = 25;
let matching = [];

function drawStep(trace, text, place) {
  const verdicts = Object.entries(trace.verdicts);
  const scores = verdicts.filter(([, one]) => typeof one.scores[place] === "number");
  const firsts = verdicts.filter(([, one]) => one.first === place);
  const lowest = Math.min(...scores.map(([, one]) => one.scores[place]));
  const mark = firsts.length ? "first" : !scores.length ? "" : lowest < 0.8 ? "doubtful" : "sound";
  const notes = scores.map(([name, one]) => `${name} ${+one.scores[place].toFixed(2)}`);
  if (verdicts.length && !scores.length) notes.push("unchecked");
  if (trace.label === place) notes.push("labelled as the first error");
  return make(
    "li", mark,
    make("span", "text", text), " ", make("span", "faint", notes.join(" · ")),
    ...firsts.map(([name, one]) => make("div", "", make("em", "", `First bad step, by ${name}. ${one.reason}`))),
  );
}

function drawBody(trace) {
  const part = (title, body) => make("div", "", make("h4", "", title), body);
  const { source } = trace;
  const graded = { true: " (right)", false: " (wrong)" }[source?.correct] ?? "";
  const before = source && `Its source, answered ${source.answer ?? "with nothing"}${graded}`;
  return make(
    "div", "",
    make(
      "div", "pair",
      part(source ? "Shifted question" : "Question", make("div", "text", trace.question)),
      source ? part(before, make("div", "text", source.question)) : null,
    ),
    make(
      "div", "pair",
      part("Steps", make("ol", "steps", ...trace.steps.map((text, at) => drawStep(trace, text, at)))),
      trace.graph && part("What rests on what", make("div", "scroll", drawGraph(trace.graph))),
    ),
    make("p", "text", trace.error ?? `Answer: ${trace.answer ?? "none"}\nGold: ${trace.gold ?? "none"}`),
  );
}

function drawTrace(trace) {
  const tag = ["rwr", "failed", "wrong", "right", "flagged"].find((one) => trace.tags.includes(one));
  const outcome = trace.status === "ok" ? OUTCOMES[tag] ?? "no gold" : trace.status.replace("_", " ");
  const where = data.cells.length > 1 ? `${data.cells[trace.cell]} · ${trace.id} ` : `${trace.id} `;
  const summary = make(
    "summary", "",
    make("span", `badge ${tag}`, outcome), make("span", "faint", where), trace.question.slice(0, 200),
  );
  const details = make("details", "trace", summary);
  details.addEventListener("toggle", () => details.append(drawBody(trace)), { once: true });
  return details;
}

function showMore() {
  const list = byId("trace-list");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(drawTrace));
  byId("trace-more").hidden = list.children.length === matching.length;
}

function filterTraces() {
  const [outcome, cell, cluster, text] = ["outcome", "cell", "cluster", "text"].map(
    (name) => byId(`filter-${name}`).value,
  );
  const holds = (trace) => [trace.id, trace.question, ...trace.steps].join("\n").toLowerCase();
  matching = data.traces.filter((trace) =>
    (!outcome || trace.tags.includes(outcome)) &&
    (!cell || trace.cell === Number(cell)) &&
    (!cluster || trace.cluster === Number(cluster)) &&
    (!text || holds(trace).includes(text.toLowerCase())));
  byId("trace-count").textContent = `${matching.length} of ${data.traces.length} traces`;
  byId("trace-list").replaceChildren();
  showMore();
}

function saveTraces() {
  // An apostrophe keeps a spreadsheet from taking text for a formula.
  const cell = (value) => `"${String(value ?? "").replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const rows = matching.map((t) =>
    [data.cells[t.cell], t.id, t.tags.join(" "), t.question, t.steps.join("\n"), t.answer, t.gold]);
  const lines = [["cell", "id", "outcome", "question", "steps", "answer", "gold"], ...rows];
  const text = lines.map((row) => row.map(cell).join(",") + "\n").join("");
  save("traces.csv", new Blob(["\ufeff", text], { type: "text/csv" }));
}

function offer(name, options) {
  const select = byId(`filter-${name}`);
  select.append(new Option("all", ""), ...options.map(([value, text]) => new Option(text, value)));
  select.parentElement.hidden = options.length < (name === "cell" ? 2 : 1);
}

if (data.traces.length) {
  const present = (tag) => data.traces.some((trace) => trace.tags.includes(tag));
  const clusters = [...new Set(data.traces.map((trace) => trace.cluster))].filter(Boolean);
  offer("outcome", Object.entries(OUTCOMES).filter(([tag]) => present(tag)));
  offer("cell", [...data.cells.entries()]);
  offer("cluster", clusters.sort((a, b) => a - b).map((one) => [one, one]));
  byId("traces").oninput = filterTraces;
  byId("trace-more").onclick = showMore;
  byId("traces-csv").onclick = saveTraces;
  filterTraces();
}
