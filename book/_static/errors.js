// The index of errors: a box that narrows the list to what is typed, or to the messages in a pasted log.
(() => {
  "use strict";

  const list = document.querySelector(".tm-messages");
  const plain = (text) => text.toLowerCase().replace(/["'`]/g, "").replace(/\s+/g, " ").trim();
  const rows = [...list.querySelectorAll("li")].map((item) => ({
    item,
    text: plain(item.textContent),
    parts: item.querySelector("code").textContent.split("…").map(plain),
  }));

  function standsIn(text, parts) {
    let place = 0;
    return parts.every((part) => (place = text.indexOf(part, place)) >= 0);
  }

  const box = Object.assign(document.createElement("textarea"), { className: "tm-error-box", rows: 3, spellcheck: false });
  box.ariaLabel = box.placeholder = "Paste your error, or type a few of its words or a code";
  const count = Object.assign(document.createElement("p"), { className: "tm-error-count", role: "status" });
  box.addEventListener("input", () => {
    const asked = plain(box.value);
    const words = asked.split(" ");
    for (const { item, text, parts } of rows) item.hidden = !standsIn(asked, parts) && !words.every((word) => text.includes(word));
    const shown = rows.filter(({ item }) => !item.hidden).length;
    count.textContent = shown ? `${shown} of ${rows.length} entries` : "No known message. tilemodel check reads the kernel itself.";
  });
  list.before(box, count);
  box.dispatchEvent(new Event("input"));
})();
