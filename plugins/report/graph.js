// A trace's dependency graph: a row for the question's facts, and one for each step.

// `errors` maps a step to the scorers that flag it as the first error.
function drawGraph(nodes, errors) {
  const [ROW, HEIGHT, LEFT, GAP, LETTER] = [58, 24, 84, 14, 7];
  function shape(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  const steps = [...new Set([...nodes.map(([, step]) => step), ...errors.keys()])].sort((a, b) => a - b);
  const ends = steps.map(() => LEFT);
  const boxes = new Map();
  for (const [id, step, text, state, uses] of nodes) {
    const row = steps.indexOf(step);
    const width = 14 + LETTER * text.length;
    // Place a node under its sources if there is room, to keep edges short.
    const above = uses.filter((source) => boxes.has(source)).map((source) => boxes.get(source).middle);
    const x = Math.max(ends[row], above.reduce((a, b) => a + b, 0) / (above.length || 1) - width / 2);
    boxes.set(id, { x, y: 8 + ROW * row, width, middle: x + width / 2, text, state, uses });
    ends[row] = x + width + GAP;
  }

  const size = { width: Math.max(...ends), height: ROW * (steps.length - 1) + HEIGHT + 22 };
  const svg = shape("svg", { class: "graph", role: "img", "aria-label": "Dependency graph", ...size });
  steps.forEach((step, row) => {
    if (errors.has(step)) {
      svg.append(
        shape("rect", { class: "marked", x: 0, y: ROW * row, width: size.width, height: HEIGHT + 20 }),
        shape("text", { class: "scorer", x: 4, y: ROW * row + 38 }, errors.get(step).join(", ")),
      );
    }
    svg.append(shape("text", { x: 4, y: ROW * row + 24 }, step < 0 ? "Question" : `Step ${step + 1}`));
  });
  for (const to of boxes.values()) {
    for (const from of to.uses.map((id) => boxes.get(id)).filter(Boolean)) {
      const [start, end] = [from.y + HEIGHT, to.y];
      const d = from.y === to.y
        ? `M${from.middle},${end + HEIGHT / 2}H${to.middle}`
        : `M${from.middle},${start}C${from.middle},${start + 22} ${to.middle},${end - 22} ${to.middle},${end}`;
      svg.append(shape("path", { d }));
    }
  }
  for (const { x, y, width, middle, text, state } of boxes.values()) {
    const box = shape("rect", { x, y, width, height: HEIGHT, rx: 4 });
    const label = shape("text", { x: middle, y: y + 16, "text-anchor": "middle" }, text);
    svg.append(shape("g", { class: state }, box, label));
  }
  return svg;
}

// The graph in a box that scrolls, with its legend. Once it is on the page, the error is centred.
function graphPanel(trace) {
  const errors = new Map();
  for (const [name, { first }] of Object.entries(trace.verdicts ?? {})) {
    if (first !== null) errors.set(first, [...(errors.get(first) ?? []), name]);
  }
  const box = make("div", "scroll drawing", drawGraph(trace.graph, errors));
  requestAnimationFrame(() => {
    const { x, y } = box.querySelector(".faulty rect, .marked")?.getBBox() ?? {};
    const fault = box.querySelector(".faulty rect")?.getBBox();
    if (y !== undefined) box.scrollTo((fault ? fault.x + fault.width : x) - box.clientWidth + 16, y - box.clientHeight / 2);
  });
  const drawn = trace.graph.map(([, step]) => step + 1).filter(Boolean);
  const part = trace.graph.length >= data.maxNodes &&
    ` The graph is long, so it covers only steps ${Math.min(...drawn)} to ${Math.max(...drawn)}.`;
  const key = (kind, text) => [" ", make("span", "nowrap", make("span", `key ${kind}`), text)];
  const legend = make(
    "p", "faint", "A box quotes a quantity, and a line leads down from each one that it rests on.",
    key("faulty", "wrong or suspect"), key("idle", "never used"), key("marked", "a scorer's first error."), part,
  );
  return make("div", "", legend, box);
}
