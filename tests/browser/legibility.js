// What makes a page, or a part of it, hard to read as it is laid out now. Each function gives a list of faults.
window.legibility = (() => {
  const LEAST_TEXT_PX = 11;
  const LEAST_LABEL_PX = 8.5; // in a figure
  const LEAST_CONTRAST = 4.5; // WCAG's level AA
  const LEAST_SENTENCE_PX = 100;

  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const excerpt = (node) => node.textContent.trim().replace(/\s+/g, " ").slice(0, 50);
  const isOnShow = (node) =>
    node.checkVisibility({ visibilityProperty: true, opacityProperty: true }) && node.getBoundingClientRect().width > 1;

  /** The elements that hold text of their own. */
  function texts(root) {
    const holdsText = (node) => [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim());
    return all(root, ":not(:disabled, .visually-hidden, mjx-container *)").filter((node) => holdsText(node) && isOnShow(node));
  }

  function overflow(root, mayScroll) {
    const page = document.documentElement;
    const scrolls = (box) => box.scrollWidth > box.clientWidth + 1 && getComputedStyle(box).overflowX !== "visible";
    const boxes = all(root, "article :is(table, pre, div.math, .cm-scroller, div:has(> table))").filter((box) => !box.matches(mayScroll));
    const isThin = (cell) => cell.textContent.length > 40 && cell.offsetWidth < LEAST_SENTENCE_PX;
    const isCut = (label) => {
      const [inner, outer] = [label, label.closest("svg")].map((each) => each.getBoundingClientRect());
      return inner.left < outer.left - 8 || inner.right > outer.right + 8;
    };
    return [
      ...(page.scrollWidth > page.clientWidth ? ["the page scrolls sideways"] : []),
      ...boxes.filter(scrolls).map((box) => `scrolls sideways: ${excerpt(box)}`),
      ...all(root, "article td").filter(isOnShow).filter(isThin).map((cell) => `a word wide: ${excerpt(cell)}`),
      ...all(root, "svg.tm-picture text").filter(isOnShow).filter(isCut).map((label) => `cut off: ${excerpt(label)}`),
    ];
  }

  function smallText(root) {
    const isSmall = (node) => {
      const { a, b } = node.getScreenCTM?.() ?? { a: 1, b: 0 };
      const least = node instanceof SVGElement ? LEAST_LABEL_PX : LEAST_TEXT_PX;
      return parseFloat(getComputedStyle(node).fontSize) * Math.hypot(a, b) < least;
    };
    return texts(root).filter(isSmall).map((node) => `too small: ${excerpt(node)}`);
  }

  const memoised = (compute, known = new Map()) => (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  /** The luminance that is left by painting each [colour, opacity] of a JSON list in turn, on white. */
  const luminance = memoised((layers) => {
    for (const [fillStyle, globalAlpha] of [["white", 1], ...JSON.parse(layers)]) {
      Object.assign(canvas, { fillStyle, globalAlpha }).fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  });

  // axe-core leaves out the text of figures, since it cannot tell what lies under it. Here those are the shapes before it.
  function faintText(root) {
    const opacity = memoised((node) => (node ? getComputedStyle(node).opacity * opacity(node.parentElement) : 1));
    const backgrounds = memoised((node) => (node ? [...backgrounds(node.parentElement), [getComputedStyle(node).backgroundColor, opacity(node)]] : []));
    const fill = (node) => [getComputedStyle(node).fill, getComputedStyle(node).fillOpacity * opacity(node)];
    const shapes = memoised((figure) =>
      [...figure.querySelectorAll(":is(rect, path, circle, polygon):not(defs *)")]
        .filter((shape) => !/^(none|url)/.test(fill(shape)[0]))
        .map((shape) => ({ shape, box: shape.getBoundingClientRect() })),
    );

    function shapesUnder(label) {
      const { x, y, width, height } = label.getBoundingClientRect();
      const middle = new DOMPoint(x + width / 2, y + height / 2);
      return shapes(label.closest("svg"))
        .filter(({ box }) => box.left <= middle.x && middle.x <= box.right && box.top <= middle.y && middle.y <= box.bottom)
        .map(({ shape }) => shape)
        .filter((shape) => shape.compareDocumentPosition(label) & Node.DOCUMENT_POSITION_FOLLOWING)
        .filter((shape) => shape.isPointInFill(middle.matrixTransform(shape.getScreenCTM().inverse())));
    }

    return texts(root).flatMap((node) => {
      const isLabel = node instanceof SVGElement;
      const under = [...backgrounds(node), ...(isLabel ? shapesUnder(node).map(fill) : [])];
      const ink = isLabel ? fill(node) : [getComputedStyle(node).color, opacity(node)];
      const sides = [under, [...under, ink]].map((layers) => luminance(JSON.stringify(layers)) + 0.05);
      const contrast = Math.max(...sides) / Math.min(...sides);
      return contrast < LEAST_CONTRAST ? [`contrast ${contrast.toFixed(1)}: ${excerpt(node)}`] : [];
    });
  }

  // An editor scrolls with its caret, which axe-core does not count as a way by keyboard.
  async function violations() {
    const options = { runOnly: ["wcag2a", "wcag2aa"], rules: { "color-contrast": { enabled: false } }, resultTypes: ["violations"] };
    const { violations } = await axe.run("body", options);
    return violations
      .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 100)}`))
      .filter((found) => !/^scrollable-region-focusable: .*cm-scroller/.test(found));
  }

  async function faults(root, theme, mayScroll) {
    Object.assign(document.documentElement.dataset, { theme, mode: theme }); // as the theme's button does
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame); // by which tables.js has seen a new width
    return [...overflow(root, mayScroll), ...smallText(root), ...faintText(root)];
  }

  document.head.insertAdjacentHTML("beforeend", "<style>* { transition: none !important; }</style>");
  return { faults, violations };
})();
