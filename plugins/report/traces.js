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
let latest = 0;
let filtering;

function readAddress() {
  const decode = (text) => {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  };
  const pairs = location.hash.slice(1).split(/&(?=[a-z]+=)/).map((one) => one.match(/^([a-z]+)=(.*)$/s));
  return Object.fromEntries(pairs.filter(Boolean).map(([, key, value]) => [key, decode(value)]));
}

const addressOf = (state) =>
  `#${Object.entries(state).filter(([, value]) => value).map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join("&")}`;

// What the scorers say together: any flag counts, and then any pass.
function viewOf(kind, scorer) {
  const views = scorer ? [kind.views[data.scorers.indexOf(scorer)]] : kind.views;
  return Object.keys(VIEWS).find((view) => views.includes(view));
}

async function drawTrace(entry, open) {
  const { id, kind } = entry;
  const trace = await readTrace(entry);
  const tag = ["rwr", "failed", "wrong", "right"].find((one) => kind.tags.includes(one));
  const outcome = trace.status === "ok" ? TAGS[tag] : trace.status.replace("_", " ");
  const view = viewOf(kind, byId("filter-scorer").value);
  const where = data.cells.length > 1 ? `${data.cells[kind.cell]} · ${id} ` : `${id} `;
  const summary = make(
    "summary", "", outcome && make("span", `badge ${tag}`, outcome), view && make("span", `badge ${view}`, view),
    make("span", "faint", where), plain(trace.question).slice(0, 200),
  );
  const details = make("details", "trace", summary);
  const address = addressOf({ trace: id, cell: data.cells.length > 1 && String(kind.cell) });
  // Most traces are never opened, so a body is built on the first click.
  const fill = () => details.children.length === 1 && details.append(drawBody(trace, address));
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
  const [list, turn] = [byId("trace-list"), latest];
  const start = list.children.length;
  const drawn = await drawPage(start);
  if (turn !== latest || list.children.length !== start) return;
  list.append(...drawn);
  drawn[0]?.firstChild.focus();
  byId("trace-more").hidden = list.children.length === matching.length;
}

async function filterTraces(state) {
  const turn = ++latest;
  const cells = state.cell ? state.cell.split(",").map(Number) : null;
  const fits = (kind) =>
    (!state.show || (Object.hasOwn(VIEWS, state.show) ? viewOf(kind, state.scorer) === state.show : kind.tags.includes(state.show))) &&
    (!cells || cells.includes(kind.cell)) &&
    (!state.cluster || kind.tags.includes(`cluster:${state.cluster}`)) &&
    (!state.factor || kind.factors.includes(state.factor));
  const kinds = new Set(index.kinds.filter(fits));
  let found = index.entries.filter((one) => kinds.has(one.kind) && (!state.trace || one.id === state.trace));
  if (state.text) {
    const text = state.text.toLowerCase();
    for (const entry of found) {
      if (entry.text !== undefined) continue;
      if (entry.place % data.chunkSize === 0) byId("trace-count").textContent = `Searching: ${Math.floor((100 * entry.place) / index.entries.length)}%`;
      await readSearchText(entry);
      if (turn !== latest) return;
    }
    const exact = (one) => one.id === state.text;
    found = [...found.filter(exact), ...found.filter((one) => !exact(one) && one.text.includes(text))];
  }
  matching = found;
  const drawn = await drawPage(0, Boolean(state.trace));
  if (turn !== latest) return;
  const left = data.saved - index.entries.length;
  byId("trace-count").textContent =
    `${counted(found.length)} of ${counted(index.entries.length)} traces` +
    (state.trace ? ` have the id ${state.trace}` : "") +
    (left ? `. Another ${counted(left)} are not in this page, nor in its CSV: reasonlab show DIR [ID] [--csv] has them all.` : "");
  byId("trace-list").replaceChildren(...drawn);
  byId("trace-more").hidden = drawn.length === found.length;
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
    if (control.options && ![...control.options].some((one) => one.value === value)) {
      control.append(new Option(key === "cell" ? value.split(",").map((at) => data.cells[at]).join("; ") : value, value));
      control.parentElement.hidden = false;
    }
    control.value = value;
  }
  await (filtering = filterTraces(state));
  if (Object.keys(state).length) byId("traces").scrollIntoView();
}

function offer(name, options, fewest = 1) {
  const select = byId(`filter-${name}`);
  select.append(new Option(name === "scorer" ? "any" : "all", ""), ...options.map(([value, text]) => new Option(text, value)));
  select.parentElement.hidden = options.length < fewest;
}

async function startBrowser() {
  index = await readIndex();
  const gathered = (key) => [...new Set(index.kinds.flatMap((kind) => kind[key]))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const [tags, views] = [gathered("tags"), gathered("views")];
  const isCluster = (tag) => tag.startsWith("cluster:");
  offer("outcome", [
    ...Object.entries(TAGS).filter(([tag]) => tags.includes(tag)),
    ...Object.entries(VIEWS).filter(([view]) => views.includes(view)),
    ...tags.filter((tag) => !TAGS[tag] && !VIEWS[tag] && !isCluster(tag)).map((tag) => [tag, tag]),
  ]);
  offer("scorer", data.scorers.map((name) => [name, name]), 2);
  offer("cell", [...data.cells.entries()], 2);
  offer("cluster", tags.filter(isCluster).map((tag) => [tag.slice(8), tag.slice(8)]));
  offer("factor", gathered("factors").map((one) => [one, one]), 2);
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
    } else if (address === location.hash) followAddress();
  });
  await followAddress();
}

if (byId("traces")) startBrowser();
