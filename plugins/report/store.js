// The traces that the page holds: an index of all, and their texts in chunks that unpack on demand.

const MAX_UNPACKED_CHUNKS = 12;
const unpacked = new Map();

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function readIndex() {
  const { ids, codes, kinds } = await unpack("index");
  const described = kinds.map(([cell, tags, views, factors]) => ({ cell, tags, views, factors }));
  return { kinds: described, entries: ids.map((id, place) => ({ id, place, kind: described[codes[place]] })) };
}

async function readTrace({ place }) {
  const chunk = Math.floor(place / data.chunkSize);
  if (!unpacked.has(chunk)) {
    if (unpacked.size >= MAX_UNPACKED_CHUNKS) unpacked.delete(unpacked.keys().next().value);
    unpacked.set(chunk, unpack(`chunk-${chunk}`));
  }
  return (await unpacked.get(chunk))[place % data.chunkSize];
}

const modelOf = (entry, trace) => trace.model ?? data.models[entry.kind.cell];

// Caches the entry's searchable text, so only the first search unpacks the chunks.
async function readSearchText(entry) {
  const trace = await readTrace(entry);
  const told = [...(trace.context ?? []), ...(trace.around ?? []), ...(trace.turns ?? trace.calls ?? []).map(([, text]) => text ?? "")];
  const reasons = Object.values(trace.verdicts ?? {}).flatMap(({ reason, faults }) => [reason, ...faults.map((fault) => fault[1])]);
  const texts = [trace.question, ...(trace.steps ?? []), ...told, ...reasons, trace.answer, trace.gold, trace.error];
  entry.text = [entry.id, modelOf(entry, trace), ...texts.map((text) => plain(text))].join("\n").toLowerCase();
}

function csvLine(values) {
  // An apostrophe keeps a spreadsheet from taking text for a formula. A number needs none.
  const cell = (text) => (/^-?\d+(\.\d+)?$/.test(text) ? text : `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`);
  return `${values.map((value) => cell(String(value ?? ""))).join(",")}\n`;
}

async function saveTraces(entries) {
  const perScorer = ["verdict", "first_error", "reason", "score", "step_scores"];
  const header = ["cell", "id", "outcome", "question", "steps", "answer", "gold"];
  const lines = ["\ufeff", csvLine([...header, ...data.scorers.flatMap((name) => perScorer.map((part) => `${name} ${part}`)), "model"])];
  for (const entry of entries) {
    const { id, kind } = entry;
    const trace = await readTrace(entry);
    const verdicts = data.scorers.flatMap((name, i) => {
      const { first, reason, score, scores } = trace.verdicts?.[name] ?? {};
      return [kind.views[i], first, reason, score, scores && JSON.stringify(scores)];
    });
    const steps = (trace.steps ?? []).map((step) => plain(step)).join("\n");
    lines.push(csvLine([data.cells[kind.cell], id, kind.tags.join(" "), plain(trace.question), steps, trace.answer, trace.gold, ...verdicts, modelOf(entry, trace)]));
  }
  const sample = index.entries.length < data.saved ? `-from-a-sample-of-${index.entries.length}-of-${data.saved}` : "";
  save(`traces${sample}.csv`, new Blob(lines, { type: "text/csv" }));
}
