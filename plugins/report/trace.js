// One trace, in full. Rich text is a string, or a list of strings and [source, MathML tree] pairs.

const LONG_TRACE = 12;
const plain = (rich = "") => (typeof rich === "string" ? rich : rich.map((one) => (typeof one === "string" ? one : one[0])).join(""));

function drawMath([tag, attributes, ...children]) {
  const element = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.map((child) => (typeof child === "string" ? child : drawMath(child))));
  return element;
}

function drawText(rich = "", tag = "div") {
  const parts = typeof rich === "string" ? [rich] : rich;
  return make(tag, "text", parts.map((one) => (typeof one === "string" ? one : drawMath(one[1]))));
}

const part = (title, ...body) => make("div", "", make("h4", "", title), ...body);
const foldedPart = (title, ...body) => make("details", "", make("summary", "faint", title), ...body);

function drawStep(trace, text, place) {
  const verdicts = Object.entries(trace.verdicts ?? {});
  const scores = verdicts.filter(([, one]) => typeof one.scores[place] === "number");
  const firsts = verdicts.filter(([, one]) => one.first === place);
  const lowest = Math.min(...scores.map(([, one]) => one.scores[place]));
  const mark = firsts.length ? "first" : !scores.length ? "" : lowest < 0.8 ? "doubtful" : "sound";
  const channel = trace.channels?.[place] ?? "reply";
  const notes = scores.map(([name, one]) => `${name} ${+one.scores[place].toFixed(2)}`);
  if (channel.startsWith("tool")) notes.unshift(channel.replace("_", " "));
  else if (verdicts.length && !scores.length) notes.push("unchecked");
  if (trace.label === place) notes.push("labelled as the first error");
  const item = make(
    "li", `${mark} ${channel}`, drawText(text, "span"), " ", make("span", "faint", notes.join(" · ")),
    firsts.map(([name, one]) => make("div", "", make("em", "", `First bad step, by ${name}. ${one.reason}`))),
  );
  return Object.assign(item, { value: place + 1, tabIndex: -1 });
}

// Every step. Each run of thinking is folded, and a long trace gets an overview.
function drawSteps(trace) {
  const items = (trace.steps ?? []).map((text, at) => drawStep(trace, text, at));
  const thinks = (at) => trace.channels?.[at] === "thinking";
  const runs = [];
  items.forEach((item, at) => {
    if (!at || thinks(at) !== thinks(at - 1)) runs.push({ thinking: thinks(at), list: make("ol", "steps") });
    runs.at(-1).list.append(item);
  });
  function jump(at) {
    for (let one = items[at]; (one = one.parentElement.closest("details")); ) one.open = true;
    items[at].scrollIntoView({ block: "center" });
    items[at].focus({ preventScroll: true });
  }
  const errors = Object.entries(trace.verdicts ?? {}).filter(([, one]) => one.first !== null && items[one.first]);
  const needsJump = ([, one]) => items.length >= LONG_TRACE || thinks(one.first);
  const buttons = errors.filter(needsJump).map(([name, one]) =>
    Object.assign(make("button", "jump", `Jump to step ${one.first + 1}, flagged by ${name}`), { onclick: () => jump(one.first) }));
  const lists = runs.map(({ thinking, list }) => {
    const count = list.children.length;
    return thinking ? foldedPart(`Thinking: ${counted(count)} step${count > 1 ? "s" : ""}`, list) : list;
  });
  return part("Steps", items.length >= LONG_TRACE && drawOverview(trace, items, jump), buttons, lists);
}

function drawOverview(trace, items, jump) {
  const backtracks = new Set(trace.backtracks);
  const ticks = items.map((item, at) => {
    const kind = item.matches(".first") ? "first" : backtracks.has(at) ? "backtrack" : item.matches(".thinking") ? "thinking" : "";
    return Object.assign(make("span", kind), { title: `Step ${at + 1}`, onclick: () => jump(at) });
  });
  const strip = make("div", "overview", ticks);
  const said = `${counted(items.length)} steps, of which ${counted(backtracks.size)} backtrack.`;
  strip.setAttribute("role", "img");
  strip.setAttribute("aria-label", said);
  const keys = Object.entries({ thinking: "thinking", reply: "reply", backtrack: "backtrack", error: "first error" });
  return make("div", "", strip, make("div", "faint", said, keys.flatMap(([kind, text]) => [make("span", `key ${kind}`), text])));
}

function describeVerdict([name, one]) {
  if (one.status !== "ok") return `${name} ${one.status === "error" ? "failed on" : "could not check"} this trace. ${one.reason}`;
  const checked = one.scores.filter((score) => score !== null).length;
  const found = one.first === null ? "found no error" : `flagged step ${one.first + 1}`;
  return `${name} ${found}${one.scores.length ? `, and checked ${checked} of ${one.scores.length} steps` : ""}.`;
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
    trace.context && Object.assign(foldedPart("Context", list(trace.context)), { open: trace.context.map((one) => plain(one)).join().length < 1000 }),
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
    Object.entries(trace.verdicts ?? {}).map((one) => make("div", "faint", describeVerdict(one))),
    Object.assign(make("a", "faint", "Link to this trace"), { href: address }),
  );
}
