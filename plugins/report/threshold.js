// The threshold slider. Its counts cover every trace of the run.

function showThreshold() {
  const { good, bad } = data.thresholds[byId("threshold-score").selectedIndex];
  const cutoff = Number(byId("threshold-slider").value);
  const total = (counts) => counts.reduce((sum, count) => sum + count, 0);
  const [hits, misses] = [total(bad.slice(0, cutoff)), total(bad.slice(cutoff))];
  const [alarms, passes] = [total(good.slice(0, cutoff)), total(good.slice(cutoff))];
  const rates = {
    precision: hits / (hits + alarms),
    recall: hits / (hits + misses),
    f1: (2 * hits) / (2 * hits + alarms + misses),
    accuracy: (hits + passes) / (hits + passes + alarms + misses),
  };
  for (const [name, rate] of Object.entries(rates)) {
    byId(`threshold-${name}`).textContent = isNaN(rate) ? "-" : `${(100 * rate).toFixed(1)}%`;
  }
  byId("threshold-value").textContent = (cutoff / 100).toFixed(2);
  byId("threshold-slider").setAttribute("aria-valuetext", (cutoff / 100).toFixed(2));
  byId("threshold-counts").textContent =
    `${hits} caught, ${misses} missed, ${alarms} false alarms, ${passes} rightly passed. ` +
    `Of these, ${good.at(-1) + bad.at(-1)} have no score.`;
}

if (data.thresholds.length) {
  byId("threshold-score").append(...data.thresholds.map((threshold) => new Option(threshold.name)));
  byId("threshold").oninput = showThreshold;
  showThreshold();
}
