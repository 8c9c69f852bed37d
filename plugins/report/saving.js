"use strict";
// Shared helpers, and saving figures. Text only ever enters the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const counted = (count) => count.toLocaleString("en");
const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

function save(name, blob) {
  const link = make("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

// A saved figure is dark on white whatever the page's theme, and a PNG has 384 dots per inch.
async function saveFigure(figure, format) {
  const svg = figure.querySelector("svg").cloneNode(true);
  for (const link of svg.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  svg.style.color = "#1f2329";
  const source = new XMLSerializer().serializeToString(svg);
  const name = `${figure.dataset.name}.${format}`;
  if (format === "svg") return save(name, new Blob([source], { type: "image/svg+xml" }));
  const image = new Image();
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(source)}`;
  await image.decode();
  const canvas = Object.assign(make("canvas"), { width: 4 * image.width, height: 4 * image.height });
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => save(name, blob));
}

for (const button of document.querySelectorAll("figure button")) {
  button.onclick = () => saveFigure(button.closest("figure"), button.dataset.format);
}
