// Additions to the theme, on every page.
(() => {
  "use strict";

  // On a phone the lists of contents are drawers, which would go on covering the place that a tap has led to.
  document.addEventListener("click", ({ target }) => target.closest("a[href]")?.closest("dialog")?.close());

  // A line would break between a flag's hyphens and its name.
  for (const word of document.querySelectorAll("code > .pre")) if (word.textContent.startsWith("-")) word.style.whiteSpace = "nowrap";

  // The theme's arrow beside a part has no name.
  addEventListener("load", () => {
    for (const arrow of document.querySelectorAll("summary:has(> .toctree-toggle)")) arrow.ariaLabel = "Its pages";
  });

  if (typeof Search === "undefined") return;

  // Search lists definitions first: the index's entries (book/tools/definitions.py), in either spelling.
  const respelled = (text) => text.replace(/iz(?=e|ing|ation)/gi, "is");
  const words = (text) => respelled(text.toLowerCase()).match(/[a-z]\w*/g) ?? [];
  const pairs = (list) => new Set(list.slice(1).map((word, index) => `${list[index]} ${word}`));

  // A pasted error has other numbers and names than the book's, so half of the pairs of words are enough.
  function likeness(query, entry) {
    if (query.length && query.join(" ") === entry.join(" ")) return Infinity;
    const [asked, known] = [pairs(query), pairs(entry)];
    const shared = [...asked].filter((pair) => known.has(pair)).length;
    return shared >= Math.max(2, Math.min(asked.size, known.size) / 2) ? shared + shared / known.size : 0;
  }

  function definitions(query) {
    const { indexentries, docnames, titles, filenames } = Search._index;
    return Object.entries(indexentries)
      .map(([entry, places]) => ({ entry, places, score: likeness(words(query), words(entry)) }))
      .filter(({ score }) => score)
      .sort((one, other) => one.score - other.score)
      .flatMap(({ entry, places, score }) =>
        places.map(([page, anchor]) => [docnames[page], titles[page], `#${anchor}`, entry.slice(0, 100), score, filenames[page]]),
      );
  }

  // Sphinx keeps its results with the best last.
  const search = Search._performSearch;
  Search._performSearch = (query, ...terms) => {
    const otherSpelling = respelled(query) === query ? [] : search(...Search._parseQuery(respelled(query)));
    const results = [...otherSpelling, ...search(query, ...terms), ...definitions(query)];
    const place = ([page, , anchor]) => page + anchor;
    return results.filter((result, index) => results.findLastIndex((other) => place(other) === place(result)) === index);
  };
})();
