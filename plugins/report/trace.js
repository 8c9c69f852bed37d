// One trace, in full. Rich text is a string, or a list of strings and [source, MathML tree] pairs.

const LONG_TRACE = 12;
const LONG_TEXT = 1000;
const MAX_TICKS = 80;
const plain = (rich = "") => (typeof rich === "string" ? rich : rich.map((piece) => (typeof piece === "string" ? piece : piece[0])).join(""));

function drawMath([tag, attributes, ...children]) {
  const element = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.map((child) => (typeof child === "string" ? child : drawMath(child))));
  return element;
}

function drawText(rich = "", tag = "div") {
  const parts = typeof rich === "string" ? [rich] : rich;
  return make(tag, "text", parts.map((piece) => (typeof piece === "string" ? piece : drawMath(piece[1]))));
}

const part = (title, ...body) => make("div", "", make("h4", "", title), ...body);
const foldedPart = (title, ...body) => make("details", "", make("summary", "faint", title), ...body);

const button = (text, onclick) => Object.assign(make("button", "jump", text), { onclick });

function drawStep(trace, text, position, jump) {
  const verdicts = Object.entries(trace.verdicts ?? {});
  const scores = verdicts.filter(([, verdict]) => typeof verdict.scores[position] === "number");
  const firsts = verdicts.filter(([, verdict]) => verdict.first === position);
  const lowest = Math.min(...scores.map(([, verdict]) => verdict.scores[position]));
  const mark = firsts.length ? "first" : !scores.length ? "" : lowest < 0.8 ? "doubtful" : "sound";
  const channel = trace.channels?.[position] ?? "reply";
  const backtracks = trace.backtracks?.includes(position);
  const notes = scores.map(([name, verdict]) => `${name} ${+verdict.scores[position].toFixed(2)}`);
  if (channel.startsWith("tool")) notes.unshift(channel.replace("_", " "));
  else if (verdicts.length && !scores.length) notes.push("unchecked");
  if (backtracks) notes.unshift("backtracks");
  if (trace.label === position) notes.push("labelled as the first error");
  const faults = new Map(verdicts.flatMap(([, verdict]) => verdict.faults).filter(([step]) => step === position).map(([, reason, source]) => [reason, source]));
  const isShown = (reason) => firsts.some(([, verdict]) => verdict.reason === reason);
  const item = make(
    "li", `${mark} ${channel}${backtracks ? " backtrack" : ""}`, drawText(text, "span"), " ", make("span", "faint", notes.join(" · ")),
    firsts.map(([name, verdict]) => make("div", "", make("em", "", `First bad step, by ${name}. ${verdict.reason}`))),
    [...faults].map(([reason, source]) =>
      make("div", "source", !isShown(reason) && make("em", "", `${reason} `), button(`Go to step ${source + 1}, which it contradicts`, () => jump(source)))),
  );
  return Object.assign(item, { value: position + 1, tabIndex: -1 });
}

// Draws some steps as lists. Each run of thinking is collapsed.
function drawRuns(items) {
  const runs = [];
  for (const item of items) {
    const thinking = item.matches(".thinking");
    if (runs.at(-1)?.thinking !== thinking) runs.push({ thinking, list: make("ol", "steps") });
    runs.at(-1).list.append(item);
  }
  return runs.map(({ thinking, list }) => {
    const count = list.children.length;
    return thinking ? foldedPart(`Thinking: ${counted(count)} step${count > 1 ? "s" : ""}`, list) : list;
  });
}

function drawTurn(role, text, ...steps) {
  const title = role[0].toUpperCase() + role.slice(1);
  const isLong = role === "system" && plain(text ?? "").length > LONG_TEXT;
  return make("div", `turn ${role}`, isLong ? foldedPart(title, drawText(text)) : [make("h4", "", title), text && drawText(text), ...steps]);
}

// Draws every step, within its turn if the trace is a conversation. A long trace gets an overview.
function drawSteps(trace) {
  let current = -1;
  const items = (trace.steps ?? []).map((text, i) => drawStep(trace, text, i, jump));
  function jump(i) {
    current = i;
    for (let ancestor = items[i]; (ancestor = ancestor.parentElement.closest("details")); ) ancestor.open = true;
    items[i].scrollIntoView({ block: "center" });
    items[i].focus({ preventScroll: true });
  }
  const errors = Object.entries(trace.verdicts ?? {}).filter(([, verdict]) => verdict.first !== null && items[verdict.first]);
  const needsJump = ([, verdict]) => items.length >= LONG_TRACE || items[verdict.first].matches(".thinking");
  const buttons = errors.filter(needsJump).map(([name, verdict]) =>
    button(`Jump to step ${verdict.first + 1}, flagged by ${name}`, () => jump(verdict.first)));
  if (trace.backtracks?.length) {
    const { backtracks } = trace;
    // The focus stays on the button, so that it can be pressed again.
    const go = (choose) => (event) => {
      jump(choose());
      event.target.focus({ preventScroll: true });
      items.forEach((item, i) => item.classList.toggle("current", i === current));
    };
    buttons.push(
      button("Previous backtrack", go(() => backtracks.findLast((i) => i < current) ?? backtracks.at(-1))),
      button("Next backtrack", go(() => backtracks.find((i) => i > current) ?? backtracks[0])),
    );
  }
  const body = trace.turns?.map(([role, text, steps]) => drawTurn(role, text, ...drawRuns(steps.map((i) => items[i])))) ?? drawRuns(items);
  const controls = make("div", "stepping", items.length >= LONG_TRACE && drawOverview(items, jump), buttons);
  return part(trace.turns ? "Conversation" : "Steps", controls, body);
}

// Each tick stands for a stretch of steps, and its blue part for the share of them that backtrack.
function drawOverview(items, jump) {
  const size = Math.ceil(items.length / MAX_TICKS);
  const ticks = [];
  for (let start = 0; start < items.length; start += size) {
    const stretch = items.slice(start, start + size);
    const having = (selector) => stretch.filter((item) => item.matches(selector));
    const [errors, backtracks] = [having(".first"), having(".backtrack")];
    const kind = errors.length ? "first" : `${stretch[0].matches(".thinking") ? "thinking" : ""}${backtracks.length ? " backtrack" : ""}`;
    const target = items.indexOf(errors[0] ?? backtracks[0] ?? stretch[0]);
    const tick = Object.assign(make("span", kind), { title: `Step ${target + 1}`, onclick: () => jump(target) });
    tick.style.setProperty("--share", backtracks.length / stretch.length);
    ticks.push(tick);
  }
  const strip = make("div", "overview", ticks);
  const summary = `${counted(items.length)} steps, of which ${counted(items.filter((item) => item.matches(".backtrack")).length)} backtrack.`;
  strip.setAttribute("role", "img");
  strip.setAttribute("aria-label", summary);
  const keys = Object.entries({ thinking: "thinking", reply: "reply", backtrack: "backtrack", error: "first error" });
  return make("div", "", strip, make("div", "faint", summary, keys.flatMap(([kind, text]) => [make("span", `key ${kind}`), text])));
}

function drawQuestion(trace) {
  const [before, after] = (trace.around ?? []).map((text) => make("span", "added", drawText(text, "span")));
  return part(trace.source ? "Shifted question" : "Question", make("div", "", before, drawText(trace.question, "span"), after));
}

function drawCalls(calls) {
  const turns = calls.map(([role, text]) => drawTurn(role, text, text === null && make("em", "faint", "This is the graded reply, whose steps are below.")));
  return Object.assign(foldedPart("Every prompt and reply, in order", turns), { open: true });
}

function describeVerdict([name, verdict]) {
  if (verdict.status !== "ok") return `${name} ${verdict.status === "error" ? "failed on" : "could not check"} this trace. ${verdict.reason}`;
  const checked = verdict.scores.filter((score) => score !== null).length;
  const outcome = verdict.first === null ? "found no error" : `flagged step ${verdict.first + 1}`;
  return `${name} ${outcome}${verdict.scores.length ? `, and checked ${checked} of ${verdict.scores.length} steps` : ""}.`;
}

function drawBody(trace, address, system) {
  const [question, answer, correct] = trace.source ?? [];
  const graded = { true: " (right)", false: " (wrong)" }[correct] ?? "";
  const unlisted = trace.choices?.some(([, text]) => !plain(trace.question).includes(plain(text)));
  const golds = [trace.gold ?? "none", ...(trace.golds ?? [])].join(" or ");
  const outcome = `Answer: ${trace.answer ?? "none"}\nGold: ${golds}${trace.how ? `\nGraded by: ${trace.how}` : ""}`;
  const list = (texts) => make("ol", "steps", texts.map((text) => drawText(text, "li")));
  return make(
    "div", "",
    system && drawTurn("system", system),
    !trace.turns && make(
      "div", "pair",
      drawQuestion(trace),
      trace.source && part(`Its source, answered ${answer ?? "with nothing"}${graded}`, drawText(question)),
    ),
    unlisted && part("Choices", trace.choices.map(([label, text]) => make("div", "", `${label}. `, drawText(text, "span")))),
    trace.context && Object.assign(foldedPart("Context", list(trace.context)), { open: !trace.turns && trace.context.map((text) => plain(text)).join().length < LONG_TEXT }),
    trace.calls && drawCalls(trace.calls),
    make(
      "div", "pair", drawSteps(trace),
      (trace.expected || trace.graph) && make(
        "div", "",
        trace.expected && part("Expected steps", list(trace.expected)),
        trace.graph && part("What rests on what", graphPanel(trace)),
      ),
    ),
    (trace.error || trace.gold !== undefined || !trace.turns) && make("p", "text", trace.error ?? outcome),
    Object.entries(trace.verdicts ?? {}).map((entry) => make("div", "faint", describeVerdict(entry))),
    Object.assign(make("a", "faint", "Link to this trace"), { href: address }),
  );
}
