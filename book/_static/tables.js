// A table that its place is too narrow for becomes a list: each row wraps, and each cell carries its column's label.
// This holds for every table, whether the page came with it or an explorer, a cell or the playground has just drawn it.
(() => {
  "use strict";

  // In less room than this, a sentence runs to a word or two a line. A shorter one can bear a narrower column.
  const SENTENCE_CHARACTERS = 30;
  const leastWidthPx = (characters) => (characters > SENTENCE_CHARACTERS ? Math.min(150, 2.5 * characters) : 0);

  const article = document.querySelector("article.bd-article");
  if (!article) return; // the search page
  const fittedTo = new WeakMap();
  const cells = (table) => [...table.querySelectorAll("td")];
  const room = (table) => table.parentElement.getBoundingClientRect().width;
  const isSqueezed = (cell) => cell.offsetWidth < leastWidthPx(cell.textContent.length);
  const isCramped = (table) => table.scrollWidth > room(table) + 1 || cells(table).some(isSqueezed);

  function stack(table) {
    const labels = [...table.querySelectorAll("thead th")].map((head) => head.textContent.trim());
    for (const cell of cells(table)) {
      cell.dataset.label = labels[cell.cellIndex] ?? "";
      cell.toggleAttribute("data-blank", /^[-–]?$/.test(cell.textContent.trim()));
    }
    table.dataset.stacked = "";
  }

  function columnWidths(table) {
    const widths = [];
    for (const cell of cells(table)) widths[cell.cellIndex] = Math.max(widths[cell.cellIndex] ?? 0, cell.offsetWidth + 1);
    return widths;
  }

  /** With these from `columnWidths`, every row wraps at the same places. */
  function align(table, widths) {
    for (const cell of cells(table)) cell.style.flexBasis = widths ? `${widths[cell.cellIndex]}px` : "";
  }

  // All are measured together, so that the page is laid out only a few times.
  function fitTables() {
    const tables = [...article.querySelectorAll("table")].filter((table) => fittedTo.get(table) !== room(table));
    for (const table of tables.filter((each) => "stacked" in each.dataset)) {
      delete table.dataset.stacked;
      align(table, null);
    }
    const cramped = tables.filter(isCramped);
    cramped.forEach(stack);
    cramped.map(columnWidths).forEach((widths, index) => align(cramped[index], widths));
    for (const table of tables) fittedTo.set(table, room(table));
  }

  const bringsTable = ({ addedNodes }) => [...addedNodes].some((node) => node.matches?.("table, :has(table)"));
  new MutationObserver((changes) => changes.some(bringsTable) && fitTables()).observe(article, { childList: true, subtree: true });
  new ResizeObserver(() => requestAnimationFrame(fitTables)).observe(article);
  fitTables();
})();
