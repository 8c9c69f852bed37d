// Sorting tables by a column, and folding long ones.

const ROWS_SHOWN = 10;

function enhanceTable(table) {
  const body = table.tBodies[0];
  if (body.rows.length < 3) return;
  const unfold = make("button", "", "");
  let folded = body.rows.length > ROWS_SHOWN + 2;
  function fold() {
    [...body.rows].forEach((row, i) => (row.hidden = folded && i >= ROWS_SHOWN));
    unfold.textContent = folded ? `Show all ${counted(body.rows.length)} rows` : `Show ${ROWS_SHOWN} rows`;
    unfold.setAttribute("aria-expanded", !folded);
  }
  if (folded) table.parentElement.after(unfold);
  unfold.onclick = () => {
    folded = !folded;
    fold();
  };
  fold();

  const headers = [...table.tHead.rows[0].cells];
  table.tHead.className = "sortable";
  headers.forEach((header, column) => {
    header.replaceChildren(make("button", "", header.textContent));
    header.firstChild.onclick = () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const text = (row) => row.cells[column].textContent.trim();
      // "<0.001" is a number just below 0.001.
      const number = (row) => parseFloat(text(row).replace(/^<|,/g, "")) * (text(row).startsWith("<") ? 0.999 : 1);
      // Rows without a number come last either way.
      const order = (a, b) =>
        isNaN(number(a)) - isNaN(number(b)) ||
        sign * (number(a) - number(b) || text(a).localeCompare(text(b), "en", { numeric: true }));
      body.append(...[...body.rows].sort(order));
      fold();
    };
  });
}

document.querySelectorAll("table").forEach(enhanceTable);
