// The trace browser. Its filters live in the address, so a view can be reloaded and sent.

const TAGS = {
  wrong: "wrong",
  right: "right",
  rwr: "right for wrong reasons",
  flawed: "with a low mean step score",
  guessed: "graded by a guess",
  failed: "failed",
};
const VIEWS = { flagged: "with a flagged step", passed: "checked, and passed", unchecked: "unchecked" };
const FILTERS = { show: "outcome", scorer: "scorer", cell: "cell", cluster: "cluster", factor: "factor", text: "text" };
const PAGE = 25;
let index;
let matching = [];
let latestRequest = 0;
let filtering;

function readAddress() {
  const decode = (text) => {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  };
  const pairs = location.hash.slice(1).split(/&(?=[a-z]+=)/).map((pair) => pair.match(/^([a-z]+)=(.*)$/s));
  return Object.fromEntries(pairs.filter(Boolean).map(([, key, value]) => [key, decode(value)]));
}

const addressOf = (state) =>
  `#${Object.entries(state).filter(([, value]) => value).map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join("&")}`;

// Combines the scorers' verdicts: flagged if any flags the trace, else passed if any passes it.
function viewOf(kind, scorer) {
  const views = scorer ? [kind.views[data.scorers.indexOf(scorer)]] : kind.views;
  return Object.keys(VIEWS).find((view) => views.includes(view));
}

// With several scorers, each has its own version of the tags that rest on step scores.
const SCORED_TAGS = ["flawed", "rwr"];
const hasTag = (kind, tag, scorer) => kind.tags.includes(scorer && data.scorers.length > 1 && SCORED_TAGS.includes(tag) ? `${tag}:${scorer}` : tag);

function moveFocus(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

async function drawTrace(entry, open) {
  const { id, kind } = entry;
  const trace = await readTrace(entry);
  const scorer = byId("filter-scorer").value;
  const tag = ["rwr", "failed", "wrong", "right"].find((name) => hasTag(kind, name, scorer));
  const outcome = trace.status === "ok" ? TAGS[tag] : trace.status.replace("_", " ");
  const view = viewOf(kind, scorer);
  const cell = data.cells.length > 1 ? data.cells[kind.cell] : "";
  const model = modelOf(entry, trace);
  const where = [!cell.includes(model) && model, cell, id].filter(Boolean).join(" · ");
  const summary = make(
    "summary", "", outcome && make("span", `badge ${tag}`, outcome), view && make("span", `badge ${view}`, view),
    make("span", "faint", `${where} `), make("span", "asked", plain(trace.question).slice(0, 200)),
  );
  const details = make("details", "trace", summary);
  const address = addressOf({ trace: id, cell: data.cells.length > 1 && String(kind.cell) });
  // Most traces are never opened, so a body is built on the first click.
  const fill = () => details.children.length === 1 && details.append(drawBody(trace, address, data.systems[kind.cell]));
  summary.addEventListener("click", fill);
  details.addEventListener("toggle", fill);
  if (open) fill();
  return Object.assign(details, { open });
}

async function drawPage(start, openFirst = false) {
  const drawn = [];
  for (const entry of matching.slice(start, start + PAGE)) drawn.push(await drawTrace(entry, openFirst && !drawn.length));
  return drawn;
}

async function showMore() {
  const [list, request] = [byId("trace-list"), latestRequest];
  const start = list.children.length;
  const drawn = await drawPage(start);
  if (request !== latestRequest || list.children.length !== start) return;
  list.append(...drawn);
  drawn[0]?.firstChild.focus();
  byId("trace-more").hidden = list.children.length === matching.length;
}

async function filterTraces(state) {
  const request = ++latestRequest;
  const cells = state.cell ? state.cell.split(",").map(Number) : null;
  const fits = (kind) =>
    (!state.show || (Object.hasOwn(VIEWS, state.show) ? viewOf(kind, state.scorer) === state.show : hasTag(kind, state.show, state.scorer))) &&
    (!cells || cells.includes(kind.cell)) &&
    (!state.cluster || kind.tags.includes(`cluster:${state.cluster}`)) &&
    (!state.factor || kind.factors.includes(state.factor));
  const kinds = new Set(index.kinds.filter(fits));
  let matches = index.entries.filter((entry) => kinds.has(entry.kind) && (!state.trace || entry.id === state.trace));
  const query = state.text?.trim();
  if (query) {
    const text = query.toLowerCase();
    for (const entry of matches) {
      if (entry.text !== undefined) continue;
      if (entry.place % data.chunkSize === 0) byId("trace-count").textContent = `Searching: ${Math.floor((100 * entry.place) / index.entries.length)}%`;
      await readSearchText(entry);
      if (request !== latestRequest) return;
    }
    const exact = (entry) => entry.id === query;
    matches = [...matches.filter(exact), ...matches.filter((entry) => !exact(entry) && entry.text.includes(text))];
  }
  matching = matches;
  const drawn = await drawPage(0, Boolean(state.trace));
  if (request !== latestRequest) return;
  const left = data.saved - index.entries.length;
  byId("trace-count").textContent =
    `${counted(matches.length)} of ${counted(index.entries.length)} traces` +
    (state.trace ? ` have the id ${state.trace}` : "") +
    (left ? `. Another ${counted(left)} are not in this page, nor in its CSV: reasonlab show DIR [ID] [--csv] has them all.` : "");
  byId("trace-list").replaceChildren(...drawn);
  byId("trace-more").hidden = drawn.length === matches.length;
}

function followControls() {
  const state = Object.fromEntries(Object.entries(FILTERS).map(([key, name]) => [key, byId(`filter-${name}`).value]));
  history.replaceState(null, "", addressOf(state));
  filtering = filterTraces(state);
}

async function followAddress() {
  const state = readAddress();
  if (state.show?.startsWith("cluster:")) Object.assign(state, { cluster: state.show.slice(8), show: "" });
  for (const [key, name] of Object.entries(FILTERS)) {
    const [control, value] = [byId(`filter-${name}`), state[key] ?? ""];
    // A link may name several cells at once, such as the seeds of one condition.
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.append(new Option(key === "cell" ? value.split(",").map((i) => data.cells[i]).join("; ") : value, value));
      control.parentElement.hidden = false;
    }
    control.value = value;
  }
  await (filtering = filterTraces(state));
  if (!Object.keys(state).length) return;
  byId("traces").scrollIntoView();
  const first = byId("trace-list").querySelector("summary");
  if (first) first.focus({ preventScroll: true });
  else moveFocus(byId("trace-count"));
}

function addOptions(name, options, minOptions = 1) {
  const select = byId(`filter-${name}`);
  select.append(new Option(name === "scorer" ? "any" : "all", ""), ...options.map(([value, text]) => new Option(text, value)));
  select.parentElement.hidden = options.length < minOptions;
}

async function startBrowser() {
  index = await readIndex();
  const distinct = (key) => [...new Set(index.kinds.flatMap((kind) => kind[key]))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const [tags, views] = [distinct("tags"), distinct("views")];
  const isCluster = (tag) => tag.startsWith("cluster:");
  addOptions("outcome", [
    ...Object.entries(TAGS).filter(([tag]) => tags.includes(tag)),
    ...Object.entries(VIEWS).filter(([view]) => views.includes(view)),
    ...tags.filter((tag) => !TAGS[tag] && !VIEWS[tag] && !isCluster(tag) && !SCORED_TAGS.includes(tag.split(":")[0])).map((tag) => [tag, tag]),
  ]);
  addOptions("scorer", data.scorers.map((name) => [name, name]), 2);
  addOptions("cell", [...data.cells.entries()], 2);
  addOptions("cluster", tags.filter(isCluster).map((tag) => [tag.slice(8), tag.slice(8)]));
  addOptions("factor", distinct("factors").map((factor) => [factor, factor]), 2);
  byId("filters").oninput = followControls;
  byId("trace-more").onclick = showMore;
  byId("traces-csv").onclick = () => filtering.then(() => saveTraces(matching));
  byId("traces-clear").onclick = () => {
    for (const name of Object.values(FILTERS)) byId(`filter-${name}`).value = "";
    followControls();
  };
  addEventListener("hashchange", followAddress);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    const address = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
    if (link?.closest("nav")) {
      // Going to a section leaves the filters in the address.
      event.preventDefault();
      byId(address.slice(1)).scrollIntoView();
      moveFocus(byId(address.slice(1)));
    } else if (address === location.hash) followAddress();
  });
  await followAddress();
}

if (byId("traces")) startBrowser();
