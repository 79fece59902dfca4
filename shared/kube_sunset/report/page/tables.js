// Sorts, searches and pages the tables. Every row stays in the page, so that print has them all.
const ROWS_ADDED = 200;
const collator = new Intl.Collator("en", { numeric: true });

// A row that folds a list of many objects shows those that were searched for.
function narrow(list, words) {
  const items = [...list.children];
  const has = (item) => words.every((word) => item.textContent.toLowerCase().includes(word));
  const found = new Set(items.filter(has));
  for (const item of items) item.hidden = found.size > 0 && !found.has(item);
  if (items.some((item) => item.hidden)) list.parentElement.open = true;
}

function setUpListing(section) {
  const body = section.querySelector("tbody");
  const search = section.querySelector("input");
  const choices = [...section.querySelectorAll("select")];
  const more = section.querySelector(".more button");
  const status = section.querySelector(".more span");
  // A printout says first that rows were left out.
  const printedFilter = Object.assign(body.parentElement.createCaption(), { className: "filter" });
  const columns = [...section.querySelectorAll("th")].map((header) => header.textContent);
  const rows = [...body.rows];
  const lists = body.querySelectorAll("details > ul");
  const texts = new Map();
  let limit = rows.filter((row) => !row.hidden).length;

  function textOf(row) {
    if (!texts.has(row)) {
      const cells = [...row.cells].map((cell) => cell.textContent.trim());
      // The slash finds a pod that is typed as namespace/name.
      texts.set(row, { cells, all: cells.join("/").toLowerCase() });
    }
    return texts.get(row);
  }

  function show() {
    const words = (search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = choices
      .filter((each) => each.value)
      .map(({ dataset, value }) => [columns.indexOf(dataset.column), value]);
    const matches = (row) =>
      chosen.every(([at, value]) => textOf(row).cells[at].split(", ").includes(value)) &&
      words.every((word) => textOf(row).all.includes(word));
    const found = [];
    for (const row of rows) {
      const isFound = matches(row);
      if (isFound) found.push(row);
      row.classList.toggle("unmatched", !isFound);
      row.toggleAttribute("hidden", isFound && found.length > limit);
    }
    for (const list of lists) narrow(list, words);
    const asked = [
      ...chosen.map(([at, value]) => `${columns[at]}: ${value}`),
      ...(words.length ? [`"${search.value.trim()}"`] : []),
    ];
    const count = (items) => items.length.toLocaleString("en");
    more.hidden = found.length <= limit;
    const filter = asked.length
      ? `${count(found)} of ${count(rows)} rows match ${asked.join(", ")}. `
      : "";
    status.textContent = filter + (more.hidden ? "" : `Showing ${limit} of ${count(found)}.`);
    printedFilter.textContent = filter;
    return found;
  }

  function sortBy(header) {
    const at = header.cellIndex;
    const numeric = "value" in rows[0].cells[at].dataset;
    const previous = header.getAttribute("aria-sort");
    const descending = previous ? previous === "ascending" : numeric;
    for (const cell of header.parentElement.cells) cell.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const keyOf = (row) => (numeric ? Number(row.cells[at].dataset.value) : textOf(row).cells[at]);
    const keys = new Map(rows.map((row) => [row, keyOf(row)]));
    const compare = numeric ? (a, b) => a - b : collator.compare;
    rows.sort((a, b) => (descending ? -1 : 1) * compare(keys.get(a), keys.get(b)));
    body.replaceChildren();
    for (const row of rows) body.append(row);
    show();
  }

  // The button may vanish, so the focus moves to where the reader goes on.
  function showMore() {
    const first = limit;
    limit += ROWS_ADDED;
    Object.assign(show()[first], { tabIndex: -1 }).focus();
  }

  for (const button of section.querySelectorAll("th button")) {
    button.addEventListener("click", () => sortBy(button.parentElement));
  }
  for (const control of [search, ...choices]) control?.addEventListener("input", show);
  more.addEventListener("click", showMore);
  show();
  return rows;
}

const rowsOf = Object.fromEntries(
  [...document.querySelectorAll(".listing")].map((section) => [section.id, setUpListing(section)]),
);

// The style unfolds them too, but only in browsers that know ::details-content.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const set = (open) => folded.forEach((details) => (details.open = open));
  set(true);
  addEventListener("afterprint", () => set(false), { once: true });
});
