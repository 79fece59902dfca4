// Sorts, searches and pages the tables. Their rows are in the page, so it reads without a script.
const ROWS_ADDED = 200;
const ROWS_PRINTED = 300;
const collator = new Intl.Collator("en", { numeric: true });

function setUpListing(section) {
  const body = section.querySelector("tbody");
  const search = section.querySelector("input");
  const more = section.querySelector(".more button");
  const rows = [...body.rows];
  const searchable = new Map(rows.map((row) => [row, row.textContent.toLowerCase()]));
  let limit = rows.filter((row) => !row.hidden).length;

  function show(count = limit) {
    const words = (search?.value ?? "").toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => searchable.get(row).includes(word)));
    const shown = found.slice(0, count);
    for (const row of shown) row.hidden = false;
    body.replaceChildren(...shown);
    more.hidden = shown.length === found.length;
    section.querySelector(".more span").textContent = !found.length
      ? "Nothing matches."
      : shown.length < rows.length
        ? `Showing ${shown.length} of ${found.length.toLocaleString("en")}.`
        : "";
  }

  function sortBy(header) {
    const numeric = "value" in rows[0].cells[header.cellIndex].dataset;
    const previous = header.getAttribute("aria-sort");
    const descending = previous ? previous === "ascending" : numeric;
    for (const cell of header.parentElement.cells) cell.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const cellOf = (row) => row.cells[header.cellIndex];
    const keyOf = (cell) => (numeric ? Number(cell.dataset.value) : cell.textContent.trim());
    const keys = new Map(rows.map((row) => [row, keyOf(cellOf(row))]));
    const compare = numeric ? (a, b) => a - b : collator.compare;
    rows.sort((a, b) => (descending ? -1 : 1) * compare(keys.get(a), keys.get(b)));
    show();
  }

  for (const button of section.querySelectorAll("th button")) {
    button.addEventListener("click", () => sortBy(button.parentElement));
  }
  search?.addEventListener("input", () => show());
  more.addEventListener("click", () => show((limit += ROWS_ADDED)));
  addEventListener("beforeprint", () => {
    show(Math.max(limit, ROWS_PRINTED));
    for (const details of body.querySelectorAll(".long details")) details.open = true;
  });
  addEventListener("afterprint", () => show());
  show();
  return rows;
}

const rowsOf = Object.fromEntries(
  [...document.querySelectorAll(".listing")].map((section) => [section.id, setUpListing(section)]),
);
