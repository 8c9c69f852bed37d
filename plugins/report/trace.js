// One trace, in full. Rich text is a string, or a list of strings and [source, MathML tree] pairs.

const LONG_TRACE = 12;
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

function drawStep(trace, text, position) {
  const verdicts = Object.entries(trace.verdicts ?? {});
  const scores = verdicts.filter(([, verdict]) => typeof verdict.scores[position] === "number");
  const firsts = verdicts.filter(([, verdict]) => verdict.first === position);
  const lowest = Math.min(...scores.map(([, verdict]) => verdict.scores[position]));
  const mark = firsts.length ? "first" : !scores.length ? "" : lowest < 0.8 ? "doubtful" : "sound";
  const channel = trace.channels?.[position] ?? "reply";
  const notes = scores.map(([name, verdict]) => `${name} ${+verdict.scores[position].toFixed(2)}`);
  if (channel.startsWith("tool")) notes.unshift(channel.replace("_", " "));
  else if (verdicts.length && !scores.length) notes.push("unchecked");
  if (trace.label === position) notes.push("labelled as the first error");
  const item = make(
    "li", `${mark} ${channel}`, drawText(text, "span"), " ", make("span", "faint", notes.join(" · ")),
    firsts.map(([name, verdict]) => make("div", "", make("em", "", `First bad step, by ${name}. ${verdict.reason}`))),
  );
  return Object.assign(item, { value: position + 1, tabIndex: -1 });
}

// Draws every step. Each run of thinking is collapsed, and a long trace gets an overview.
function drawSteps(trace) {
  const items = (trace.steps ?? []).map((text, i) => drawStep(trace, text, i));
  const thinks = (i) => trace.channels?.[i] === "thinking";
  const runs = [];
  items.forEach((item, i) => {
    if (!i || thinks(i) !== thinks(i - 1)) runs.push({ thinking: thinks(i), list: make("ol", "steps") });
    runs.at(-1).list.append(item);
  });
  function jump(i) {
    for (let ancestor = items[i]; (ancestor = ancestor.parentElement.closest("details")); ) ancestor.open = true;
    items[i].scrollIntoView({ block: "center" });
    items[i].focus({ preventScroll: true });
  }
  const errors = Object.entries(trace.verdicts ?? {}).filter(([, verdict]) => verdict.first !== null && items[verdict.first]);
  const needsJump = ([, verdict]) => items.length >= LONG_TRACE || thinks(verdict.first);
  const buttons = errors.filter(needsJump).map(([name, verdict]) =>
    Object.assign(make("button", "jump", `Jump to step ${verdict.first + 1}, flagged by ${name}`), { onclick: () => jump(verdict.first) }));
  const lists = runs.map(({ thinking, list }) => {
    const count = list.children.length;
    return thinking ? foldedPart(`Thinking: ${counted(count)} step${count > 1 ? "s" : ""}`, list) : list;
  });
  return part("Steps", items.length >= LONG_TRACE && drawOverview(trace, items, jump), buttons, lists);
}

function drawOverview(trace, items, jump) {
  const backtracks = new Set(trace.backtracks);
  const ticks = items.map((item, i) => {
    const kind = item.matches(".first") ? "first" : backtracks.has(i) ? "backtrack" : item.matches(".thinking") ? "thinking" : "";
    return Object.assign(make("span", kind), { title: `Step ${i + 1}`, onclick: () => jump(i) });
  });
  const strip = make("div", "overview", ticks);
  const summary = `${counted(items.length)} steps, of which ${counted(backtracks.size)} backtrack.`;
  strip.setAttribute("role", "img");
  strip.setAttribute("aria-label", summary);
  const keys = Object.entries({ thinking: "thinking", reply: "reply", backtrack: "backtrack", error: "first error" });
  return make("div", "", strip, make("div", "faint", summary, keys.flatMap(([kind, text]) => [make("span", `key ${kind}`), text])));
}

function describeVerdict([name, verdict]) {
  if (verdict.status !== "ok") return `${name} ${verdict.status === "error" ? "failed on" : "could not check"} this trace. ${verdict.reason}`;
  const checked = verdict.scores.filter((score) => score !== null).length;
  const outcome = verdict.first === null ? "found no error" : `flagged step ${verdict.first + 1}`;
  return `${name} ${outcome}${verdict.scores.length ? `, and checked ${checked} of ${verdict.scores.length} steps` : ""}.`;
}

function drawBody(trace, address) {
  const [question, answer, correct] = trace.source ?? [];
  const graded = { true: " (right)", false: " (wrong)" }[correct] ?? "";
  const unlisted = trace.choices?.some(([, text]) => !plain(trace.question).includes(plain(text)));
  const golds = [trace.gold ?? "none", ...(trace.golds ?? [])].join(" or ");
  const outcome = `Answer: ${trace.answer ?? "none"}\nGold: ${golds}${trace.how ? `\nGraded by: ${trace.how}` : ""}`;
  const list = (texts) => make("ol", "steps", texts.map((text) => drawText(text, "li")));
  return make(
    "div", "",
    make(
      "div", "pair",
      part(trace.source ? "Shifted question" : "Question", drawText(trace.question)),
      trace.source && part(`Its source, answered ${answer ?? "with nothing"}${graded}`, drawText(question)),
    ),
    unlisted && part("Choices", trace.choices.map(([label, text]) => make("div", "", `${label}. `, drawText(text, "span")))),
    trace.context && Object.assign(foldedPart("Context", list(trace.context)), { open: trace.context.map((text) => plain(text)).join().length < 1000 }),
    trace.calls && part("Tool calls", trace.calls.map(([kind, text]) => make("div", kind, drawText(text)))),
    make(
      "div", "pair", drawSteps(trace),
      (trace.expected || trace.graph) && make(
        "div", "",
        trace.expected && part("Expected steps", list(trace.expected)),
        trace.graph && part("What rests on what", graphPanel(trace)),
      ),
    ),
    make("p", "text", trace.error ?? outcome),
    Object.entries(trace.verdicts ?? {}).map((entry) => make("div", "faint", describeVerdict(entry))),
    Object.assign(make("a", "faint", "Link to this trace"), { href: address }),
  );
}
